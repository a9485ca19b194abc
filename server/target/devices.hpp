#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proto/target.hpp"

namespace kiln::server {

/// The GPUs of the daemon's machine.
struct LocalDevices {
  std::vector<proto::Device> devices;
  std::string problem;  ///< Why there are none.

  /// Asks a short-lived worker, so that the daemon never loads the driver. Blocks for as long as
  /// the driver takes to start. `visible` replaces the daemon's CUDA_VISIBLE_DEVICES.
  static LocalDevices detect(const std::optional<std::string>& visible);
};

}  // namespace kiln::server
