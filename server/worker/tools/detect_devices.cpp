#include "server/worker/tools/detect_devices.hpp"

#include <array>

#include "base/shared_library.hpp"
#include "base/text.hpp"

namespace kiln::server {

orders::DevicesT detect_devices() {
  constexpr int capability_major = 75;  // Values of CUdevice_attribute.
  constexpr int capability_minor = 76;

  int (*init)(unsigned) = nullptr;
  int (*get_version)(int*) = nullptr;
  int (*get_count)(int*) = nullptr;
  int (*get_device)(int*, int) = nullptr;
  int (*get_name)(char*, int, int) = nullptr;
  int (*get_attribute)(int*, int, int) = nullptr;
  int (*get_error_name)(int, const char**) = nullptr;

  orders::DevicesT devices;
  void* driver = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (driver == nullptr || !bind_symbol(driver, "cuInit", init) ||
      !bind_symbol(driver, "cuDriverGetVersion", get_version) ||
      !bind_symbol(driver, "cuDeviceGetCount", get_count) ||
      !bind_symbol(driver, "cuDeviceGet", get_device) ||
      !bind_symbol(driver, "cuDeviceGetName", get_name) ||
      !bind_symbol(driver, "cuDeviceGetAttribute", get_attribute) ||
      !bind_symbol(driver, "cuGetErrorName", get_error_name)) {
    devices.problem = "the NVIDIA driver's libcuda.so.1 is not installed";
    return devices;
  }

  const auto succeeds = [&](int result) {
    const char* name = nullptr;
    if (result == 0) return true;
    get_error_name(result, &name);
    devices.problem = name != nullptr ? concat("the driver reports ", name)
                                      : concat("the driver reports error ", result);
    return false;
  };
  int count = 0;
  get_version(&devices.driver_version);
  if (!succeeds(init(0)) || !succeeds(get_count(&count))) return devices;
  if (count == 0) devices.problem = "the driver lists no device";

  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    int major = 0;
    int minor = 0;
    std::array<char, 256> name{};
    if (succeeds(get_device(&device, ordinal)) &&
        succeeds(get_attribute(&major, capability_major, device)) &&
        succeeds(get_attribute(&minor, capability_minor, device)) &&
        succeeds(get_name(name.data(), name.size() - 1, device))) {
      devices.capabilities.push_back(major * 10 + minor);
      devices.names.emplace_back(name.data());
    }
  }
  return devices;
}

}  // namespace kiln::server
