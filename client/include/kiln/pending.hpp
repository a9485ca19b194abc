#pragma once

#include <memory>

#include <kiln/kernel.hpp>

namespace kiln {

/// A kernel that the daemon may still be compiling. It is cheap to copy, threads can share one, and
/// it may outlive its client. The end of its last copy ends the request, as a timeout would.
class KILN_API Pending {
 public:
  /// Whether `kernel` would return or throw without waiting for the daemon. It loads the kernel
  /// once that has come, and waits only if it must reach a daemon that has restarted.
  [[nodiscard]] bool ready() const;

  /// Waits for the kernel. If the request has failed, every call throws that Error.
  [[nodiscard]] Kernel kernel() const;

 private:
  friend detail::Access;
  class State;
  explicit Pending(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace kiln
