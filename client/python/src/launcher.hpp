#pragma once

#include <functional>

#include <kiln/kernel.hpp>

#include "client/python/src/arguments.hpp"

namespace kiln::python {

/// A kernel that takes Python's values as its arguments.
class Launcher {
 public:
  /// `layouts` is as in a Signature.
  explicit Launcher(Kernel kernel, nb::object layouts = {});

  /// With no `stream`, it launches on that of the arrays' library.
  void launch(LaunchConfig config, nb::handle arguments, nb::handle stream) const;

  /// Calls `use` with what `launch` would hand the driver. The stream waits for the arrays, and
  /// `use` must wait for its own work there.
  void lend(
      nb::handle arguments, nb::handle stream,
      const std::function<void(const void* const* pointers, std::uintptr_t stream)>& use) const;

  [[nodiscard]] const Kernel& kernel() const { return kernel_; }
  [[nodiscard]] const std::vector<ParameterType>& types() const { return signature_.types; }

 private:
  Kernel kernel_;
  Signature signature_;
};

}  // namespace kiln::python
