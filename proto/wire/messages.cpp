#include "proto/wire/messages.hpp"

#include "base/text.hpp"
#include "proto/values/limits.hpp"
#include "proto/wire/endpoint.hpp"

namespace kiln::proto {

Hello own_hello() {
  Hello hello;
  hello.oldest_version = protocol_version;
  hello.newest_version = protocol_version;
  hello.release = release();
  return hello;
}

Welcome own_welcome(std::vector<std::string> libraries) {
  Welcome welcome;
  welcome.version = protocol_version;
  welcome.release = release();
  welcome.libraries = std::move(libraries);
  welcome.serves_calls = true;
  welcome.takes_new_texts = true;
  return welcome;
}

void require_linkable_count(std::size_t count) {
  if (count <= limits::linked_inputs) return;
  throw Error(ErrorCode::limit_exceeded,
              concat("The request links ", count, " inputs, and the limit is ",
                     limits::linked_inputs, ". Put objects in an archive."));
}

DevicePlan& add_plan(DevicePlans& plans, const Device& device) {
  DevicePlan& plan = *plans.emplace_back(std::make_unique<DevicePlan>());
  plan.device = std::make_unique<fb::DeviceT>();
  plan.device->capability = device.capability;
  plan.device->driver_version = device.driver_version;
  plan.device->name = device.name;
  return plan;
}

Device device_of(const DevicePlan& plan) {
  return {.capability = plan.device->capability,
          .driver_version = plan.device->driver_version,
          .name = plan.device->name};
}

}  // namespace kiln::proto
