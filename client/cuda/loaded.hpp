#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include <kiln/module.hpp>

#include "client/core/access.hpp"
#include "client/cuda/owned.hpp"

/// One kernel of a loaded module. It lives in the module's state.
struct __attribute__((visibility("hidden"))) kiln::Kernel::State {
  /// Call with the module's mutex held.
  void find_function();

  detail::Access::State<Module>* module = nullptr;
  const KernelInfo* info = nullptr;

  // Set when the kernel is first asked for; loading each one takes the driver some time.
  CUfunc_st* function = nullptr;
  std::vector<detail::Argument> parameters;
  std::uint32_t max_threads = 0;
  std::uint32_t static_shared_bytes = 0;

  // What the function has been opted in to. These only grow, under the module's mutex.
  std::atomic<std::uint32_t> allowed_shared_bytes = 0;
  std::atomic<bool> allows_large_clusters = false;
};

/// Owns a CUmodule.
struct __attribute__((visibility("hidden"))) kiln::Module::State {
  /// Loads in `where`, which must be current.
  State(Artifact code, client::cuda::Context where);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() = default;

  /// False once the context has been destroyed or reset, which takes the module with it.
  [[nodiscard]] bool has_context() const;

  /// Throws Error in a forked child, where the driver cannot be used, and if the context is gone.
  void require_usable() const;

  const client::cuda::Driver& driver;
  const client::cuda::Context context;
  const Artifact artifact;
  const std::uint64_t generation;

  // From the artifact's features, not the device's: they say what the code was built to expect.
  const bool has_clusters;
  const bool has_grid_sync;
  const bool has_dependent_launch;

  std::atomic<bool> gave_function = false;  ///< A caller may hold a CUfunction of it.

  CUmod_st* handle = nullptr;
  std::optional<client::cuda::Owned> owner;
  std::deque<detail::Access::State<Kernel>> kernels;
  std::mutex mutex;
};
