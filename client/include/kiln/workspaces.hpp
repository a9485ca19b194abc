#pragma once

#include <memory>
#include <string>

#include <kiln/kernel.hpp>

namespace kiln {

/// Scratch memory for kernels that leave it ready for their next launch, and that must not share it
/// with work that runs at the same time. Each workspace is one variable of a newly loaded module,
/// so it starts with that variable's initial value. Threads can share one.
class KILN_API Workspaces {
 public:
  /// Of `variable` in the code of `kernel`, and in that kernel's context.
  Workspaces(Kernel kernel, std::string variable);
  Workspaces(Workspaces&& other) noexcept;
  Workspaces& operator=(Workspaces&& other) noexcept;
  ~Workspaces();

  /// Calls `queue(address)`, which queues work on `stream`. No other work uses that workspace until
  /// this work has ended. If the stream is being captured, the graph owns the workspace, and its
  /// instances take turns with it.
  template <class Queue, bool PerThread = detail::null_is_per_thread>
  void use(CUstream_st* stream, Queue queue) const {
    lend(
        detail::stream_meant<PerThread>(stream),
        [](void* function, void* address) { (*static_cast<Queue*>(function))(address); }, &queue);
  }

 private:
  void lend(CUstream_st* stream, void (*call)(void*, void*), void* function) const;

  class State;
  std::unique_ptr<State> state_;
};

}  // namespace kiln
