#pragma once

#include <condition_variable>
#include <list>
#include <stop_token>
#include <thread>
#include <unordered_map>
#include <unordered_set>

#include "server/daemon/snapshots/snapshot.hpp"

namespace kiln::server {

/// The snapshots, by their cuts' keys. With their spares they stay within a bound on bytes.
/// Thread-safe.
class SnapshotStore {
 public:
  /// Counts the compiles. 0 is before the first.
  using Time = std::uint64_t;

  /// Says that a compile is on its way to a cut, so that others wait for it and do not race it.
  class Claim {
   public:
    Claim(SnapshotStore& store, const Digest& key) : store_(store), key_(key) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

   private:
    SnapshotStore& store_;
    Digest key_;
  };

  explicit SnapshotStore(std::uint64_t limit);

  /// Notes that a compile has these cuts, and gives when each was last asked for before.
  std::vector<Time> note_asked(std::span<const Digest> keys);

  /// Those with this key, the most recently used first. They differ in their files or macros.
  [[nodiscard]] std::vector<SnapshotPtr> find(const Digest& key) const;

  /// Null if another compile has claimed the cut. It has then waited for that claim to end, or for
  /// `deadline`. Throws Cancelled.
  std::unique_ptr<Claim> claim(const Digest& key, const std::stop_token& stop, Deadline deadline);

  /// Makes room for a snapshot whose cut was last asked for at `asked`, and keeps it. It does not
  /// displace one that has been used since then: in a rotation that does not fit, each newcomer
  /// would push out the one that is needed next.
  void offer(const Digest& key, SnapshotPtr snapshot, Time asked);

  /// Whether `offer` would keep a snapshot of this size.
  [[nodiscard]] bool has_room(std::uint64_t bytes, Time asked) const;

  void note_used(const SnapshotPtr& snapshot);

  /// Gives `snapshot` a spare, if there is room without dropping a snapshot.
  void give_spare(const SnapshotPtr& snapshot);

  /// A cut at which a compile cannot be paused. Its snapshots go, and it gets no more.
  void refuse(const Digest& key);
  [[nodiscard]] bool is_refused(const Digest& key) const;

  /// Notes whether a shortcut has failed or worked. True if it had failed the time before, since
  /// one source's `assert` says little of the next.
  bool note_doubt(const Digest& key, bool has_failed);

  void drop(const SnapshotPtr& snapshot);
  void clear();

  [[nodiscard]] std::uint64_t bytes();
  [[nodiscard]] bool is_off() const { return limit_ == 0; }

 private:
  struct Kept {
    Digest key{};
    SnapshotPtr snapshot;
    Time used = 0;
  };

  [[nodiscard]] std::optional<std::size_t> survivors_beside(std::uint64_t bytes, Time asked) const;
  [[nodiscard]] std::uint64_t bytes_without_spares() const;
  std::uint64_t trim_spares();
  void enforce_limits(const std::stop_token& stop);

  std::uint64_t limit_;
  mutable std::mutex mutex_;
  std::condition_variable_any claim_ended_;
  std::condition_variable_any offered_;
  Time now_ = 0;
  std::list<Kept> kept_;  // The most recently used first.
  std::unordered_map<Digest, Time, DigestHash> asked_;
  std::unordered_set<Digest, DigestHash> refused_;
  std::unordered_set<Digest, DigestHash> doubted_;
  std::unordered_set<Digest, DigestHash> claimed_;
  std::jthread enforcer_;  // Last, so that it ends before what it uses.
};

}  // namespace kiln::server
