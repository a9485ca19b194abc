#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proto/values/target.hpp"

namespace kiln::server {

/// A caller's CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER. Where one is unset, the daemon's holds.
struct DeviceView {
  std::optional<std::string> visible = {};
  std::string order = {};

  auto operator<=>(const DeviceView&) const = default;
};

/// The GPUs of the daemon's machine.
struct LocalDevices {
  std::vector<proto::Device> devices;
  std::string problem;  ///< Why there are none.

  /// Asks a short-lived worker, so that the daemon never loads the driver. Blocks for as long as
  /// the driver takes to start.
  static LocalDevices detect(const DeviceView& view);
};

}  // namespace kiln::server
