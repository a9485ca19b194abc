#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "base/descriptor.hpp"
#include "server/daemon/key/hasher.hpp"

namespace kiln::server {

/// The source packs of recent tasks, so that headers are written once for any number of main files.
/// Thread-safe.
class PackCache {
 public:
  struct Pack {
    Descriptor file;
    Digest digest{};  ///< Of all the entries but the main file.
    std::size_t bytes = 0;
  };

  /// Throws Error if the pack cannot be made.
  std::shared_ptr<const Pack> pack_for(const proto::SourceSet& sources);

  void clear();

 private:
  std::mutex mutex_;
  std::list<std::shared_ptr<const Pack>> packs_;  // The most recently used first.
};

}  // namespace kiln::server
