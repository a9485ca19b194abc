#pragma once

#include <cstdint>
#include <ctime>
#include <mutex>
#include <stop_token>
#include <string>
#include <unordered_map>

#include "base/descriptor.hpp"
#include "server/daemon/store/local/entry.hpp"
#include "server/daemon/store/local/lease.hpp"

namespace kiln::server {

/// Artifacts in a folder, bounded in size. Thread-safe, and several daemons can share a folder.
/// Only `remove` throws: a fault of the disk is a miss, or an entry that is not kept.
///
///   entries/ab/abcd…   one entry, named by its key; its mtime is its last use
///   known/ab/abcd…     the last 8 keys that one kernel was compiled under, the latest first
///   ledger             the total size of both, in decimal; writers hold a flock on it
///   incoming-…         an entry being written, before it is renamed into place
///   leases             who compiles what; see lease.hpp
///   toolchains/        64 bytes for each toolkit; see server/daemon/toolchain/file_digest.hpp
///
/// Readers take no lock. The ledger grows before an entry is published, so a crash can only leave
/// it too high, and each eviction counts afresh. So where there is no flock, or its holder is
/// frozen, writers do without: a race costs only an entry that is not counted until then.
class DiskTier {
 public:
  /// With an empty `folder`, nothing is kept.
  DiskTier(std::string folder, std::uint64_t limit);
  DiskTier(const DiskTier&) = delete;
  DiskTier& operator=(const DiskTier&) = delete;
  ~DiskTier();

  /// Null on a miss.
  ArtifactPtr find(const Digest& key);
  void put(const Digest& key, const Entry& entry);
  [[nodiscard]] bool has(const Digest& key) const;

  /// Reads an entry without counting that as a use.
  [[nodiscard]] std::optional<Entry> peek(const Digest& key) const;

  /// Adds `key` to those known for `kernel`, and gives the earlier ones.
  std::vector<Digest> remember(const Digest& kernel, const Digest& key);

  struct File {
    std::string path;
    Digest name{};
    bool is_entry = false;
    std::uint64_t bytes = 0;
    std::chrono::nanoseconds last_used{};  ///< Since 1970.
  };

  /// All that counts towards the limit, the least recently used first.
  std::vector<File> files();
  void remove(std::span<const File> files);
  void remove(const Digest& key);

  /// See Lease. With no folder, nobody is waited for.
  [[nodiscard]] Lease lease(const Digest& key, const std::stop_token& stop,
                            Deadline deadline) const {
    return {folder_.empty() ? "" : folder_ + "/leases", key, stop, deadline};
  }

  /// Records a use that a faster tier served. It makes no system call; the time reaches the disk
  /// with the next `find`, `put` or `save_uses`.
  void note_use(const Digest& key);
  void save_uses();

  [[nodiscard]] std::uint64_t bytes() const;

 private:
  [[nodiscard]] std::string path_of(const Digest& name, std::string_view shelf = "entries") const;
  void publish(const std::string& path, const std::string& bytes);
  std::uint64_t make_room(std::uint64_t needed);

  std::string folder_;
  std::uint64_t limit_;
  std::mutex writing_;
  bool had_the_lock_ = true;  // At the last write.
  std::mutex uses_mutex_;
  std::unordered_map<Digest, timespec, DigestHash> uses_;
};

}  // namespace kiln::server
