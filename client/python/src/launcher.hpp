#pragma once

#include <kiln/kernel.hpp>

#include "client/python/src/arrays.hpp"
#include "client/python/src/types.hpp"

namespace kiln::python {

/// A kernel that takes Python's values as its arguments.
class Launcher {
 public:
  explicit Launcher(Kernel kernel);

  /// With no `stream`, it launches on that of the arrays' library.
  void launch(const LaunchConfig& config, nb::handle arguments, nb::handle stream) const;

  [[nodiscard]] const Kernel& kernel() const { return kernel_; }

 private:
  class Call;

  Kernel kernel_;
  std::vector<ParameterType> types_;
};

}  // namespace kiln::python
