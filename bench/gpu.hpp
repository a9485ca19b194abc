#pragma once

#include <string>

#include "client/cuda/driver.hpp"

namespace kiln::bench {

/// The first GPU, through the driver alone. Making one makes its primary context current.
class Gpu {
 public:
  Gpu();

  [[nodiscard]] std::string name() const;

  /// As Kiln's `native`, so that both compile the same code.
  [[nodiscard]] std::string target() const;

  /// The module stays loaded until the process ends.
  [[nodiscard]] CUfunc_st* load(const std::string& cubin, const std::string& symbol) const;

  /// The driver may put off a load until the kernel's first use. An occupancy query is one.
  void finish_loading(CUfunc_st* function) const;

  [[nodiscard]] const client::cuda::Driver& driver() const { return driver_; }

 private:
  const client::cuda::Driver& driver_;
  int device_ = 0;
};

}  // namespace kiln::bench
