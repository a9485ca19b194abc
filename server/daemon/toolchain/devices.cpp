#include "server/daemon/toolchain/devices.hpp"

#include "proto/worker/channel.hpp"
#include "server/daemon/process/log.hpp"
#include "server/daemon/toolchain/worker_program.hpp"

namespace kiln::server {

LocalDevices LocalDevices::detect(const DeviceView& view) {
  std::vector<std::string> arguments = {"devices", view.order};
  if (view.visible) arguments.push_back(*view.visible);
  LocalDevices local;
  try {
    const auto found = proto::unpack<orders::DevicesT>(WorkerProgram(arguments).answer());
    local.problem = found.problem;
    for (std::size_t i = 0; i < found.names.size(); ++i) {
      local.devices.push_back({.capability = found.capabilities.at(i),
                               .driver_version = found.driver_version,
                               .name = found.names[i]});
      log::info("GPU ", i, ": ", proto::describe(local.devices.back()));
    }
  } catch (const Error& error) {
    local.problem = error.what();
  }
  if (local.devices.empty()) log::info("No GPU (", local.problem, "); requests must name a target");
  return local;
}

}  // namespace kiln::server
