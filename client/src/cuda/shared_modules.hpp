#pragma once

#include <memory>
#include <mutex>
#include <unordered_set>

#include "client/src/cuda/loaded.hpp"

namespace kiln::client::cuda {

/// Keeps alive the modules that one client has asked for. All clients in a process share one module
/// for each key and context. Thread-safe.
class SharedModules {
 public:
  /// The artifact's only kernel. `context` must be current.
  Kernel kernel(const Artifact& artifact, const Context& context);

 private:
  std::mutex mutex_;
  std::unordered_set<std::shared_ptr<detail::Access::State<Module>>> held_;
};

}  // namespace kiln::client::cuda
