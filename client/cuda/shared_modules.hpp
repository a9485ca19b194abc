#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "client/cuda/loaded.hpp"

namespace kiln::client::cuda {

/// Keeps the modules that one client has asked for lately, and any older one whose loss a caller
/// could notice. All clients in a process share one module for each key and context. Thread-safe.
class SharedModules {
 public:
  SharedModules() = default;
  SharedModules(const SharedModules&) = delete;
  SharedModules& operator=(const SharedModules&) = delete;
  ~SharedModules() { Owned::release_orphans(); }

  /// The artifact's only kernel. `context` must be current.
  Kernel kernel(const Artifact& artifact, const Context& context);

 private:
  using Loaded = detail::Access::State<Module>;

  /// One reference to a module. This client's kernels share it, so its count tells if any is left.
  using Hold = std::shared_ptr<std::shared_ptr<Loaded>>;

  std::list<Hold> take_surplus();

  std::mutex mutex_;
  std::list<Hold> holds_;  // The most recent first.
  std::unordered_map<const Loaded*, std::list<Hold>::iterator> places_;
};

}  // namespace kiln::client::cuda
