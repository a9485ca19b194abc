#pragma once

#include <variant>

#include "client/cuda/context.hpp"

namespace kiln::client::cuda {

/// Owns a module, an event or memory. It can be destroyed on any thread: during a capture, in a
/// callback of the driver's, in a forked child, and after its context.
class Owned {
 public:
  using Handle = std::variant<CUmod_st*, CUevent_st*, DeviceAddress>;

  Owned(const Context& context, Handle handle);
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned();

  /// Releases the handles whose owners ended in a callback. Called before more memory is taken, it
  /// keeps them from piling up.
  static void release_orphans();

 private:
  struct Resource {
    void release() const;

    CUctx_st* context;
    unsigned long long context_id;
    Handle handle;
  };
  struct Orphans;

  Resource resource_;
  std::uint64_t generation_;
};

/// Marks a scope in which the driver forbids this thread to call it.
class InDriverCallback {
 public:
  InDriverCallback();
  InDriverCallback(const InDriverCallback&) = delete;
  InDriverCallback& operator=(const InDriverCallback&) = delete;
  ~InDriverCallback();
};

}  // namespace kiln::client::cuda
