#pragma once

#include <future>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>

#include "proto/worker/orders_generated.h"
#include "server/daemon/store/local/cached_artifact.hpp"
#include "server/daemon/toolchain/toolchain.hpp"

namespace kiln::server {

/// What a compile takes from this machine besides its toolchain: nvcc, the host compiler and the
/// system's headers. None of them is in the cache key. An artifact that depends on them lists the
/// files and holds a digest, which every hit must give again. Thread-safe; its calls block.
class Host {
 public:
  struct Identity {
    Digest digest{};
    FileVersions versions = {};  ///< Of the files that it covers.
  };

  struct Nvcc {
    orders::NvccT description;  ///< With a `problem`, which says what to install, if there is none.

    /// Of its programs' contents. They are hashed on the side, while the first compile runs.
    std::shared_future<Identity> identity;
  };

  /// `memo_folder`, unless empty, keeps the programs' digests for the next daemon.
  explicit Host(std::string memo_folder) : memo_folder_(std::move(memo_folder)) {}

  /// Looks for the toolchain's nvcc ahead of need. Its programs are not hashed until then.
  void prepare(const Toolchain& toolchain);

  /// The nvcc of the toolchain's version. It is looked for again if a file has changed.
  std::shared_ptr<const Nvcc> nvcc_for(const Toolchain& toolchain);

  /// Makes `artifact` depend on `nvcc`, and on the system's files among `lookups`. Throws
  /// ToolchainChanged unless they are still what the compile saw.
  void bind(proto::Artifact& artifact, const Toolchain& toolchain, const Nvcc& nvcc,
            const orders::LookupsT& lookups);

  /// Whether a fresh compile on this machine would see what the artifact's did.
  bool holds(const CachedArtifact& artifact, const Toolchain& toolchain);

 private:
  struct Found {
    std::shared_ptr<const Nvcc> nvcc;
    std::map<std::string, std::optional<FileStamp>> stamps;  // Of every file that decided it.
    std::future<void> hashing;
    Deadline next_comparison = {};

    [[nodiscard]] bool is_current();
  };

  Found& current(const Toolchain& toolchain);
  Found find_nvcc(const Toolchain& toolchain) const;
  std::vector<std::string> equal_to_another(const orders::LookupsT& lookups);
  std::string digest_of(const Nvcc& nvcc, const Toolchain& toolchain,
                        std::span<const std::string> files);
  Digest digest_of(const std::string& path, const FileStamp& stamp);

  std::string memo_folder_;
  std::mutex nvcc_mutex_;
  std::map<Toolkit, Found> found_;
  std::mutex files_mutex_;
  std::unordered_map<std::string, std::pair<FileVersion, Digest>> files_;
};

}  // namespace kiln::server
