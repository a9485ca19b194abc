#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <kiln/facts.hpp>

namespace kiln::proto {

/// A GPU, and the driver that will load code for it.
struct Device {
  int capability = 0;      ///< 86 for compute capability 8.6.
  int driver_version = 0;  ///< The newest CUDA that the driver supports: 13000 for 13.0.
  std::string name;
};

/// What NVRTC's `-arch` names: `sm_90a`, `compute_75`.
struct Target {
  enum class Scope : std::uint8_t {
    plain,
    family,  ///< The `f` suffix.
    exact,   ///< The `a` suffix.
  };

  int capability = 0;
  Scope scope = Scope::plain;
  Format format = Format::cubin;

  /// Checks the spelling only; whether a toolchain knows the target is another question.
  static Target parse(std::string_view name);

  /// The most specific target of a compute capability.
  static Target native(int capability);

  [[nodiscard]] std::string name() const;

  /// False for a suffix on a capability that predates it, as in `sm_80a`.
  [[nodiscard]] bool exists() const;
  [[nodiscard]] bool runs_on(int device_capability) const;

  bool operator==(const Target&) const = default;
};

/// Whether a request's target is left to the device.
inline bool is_native(std::string_view target) {
  return target.empty() || target == "native";
}

/// "NVIDIA H100 (sm_90)".
std::string describe(const Device& device);

/// Throws Error, naming both, unless code for `target` can be loaded on `device`.
void require_runs_on(const Target& target, const Device& device);

/// Whether `device`'s driver accepts code from the NVRTC of CUDA `version`.
bool driver_loads(const Device& device, int version, Format format);

/// The sentence that says that it does not.
std::string driver_too_old(const Device& device, int version, const Target& target);

/// "13.0" for 13000, and back.
std::string cuda_version_name(int version);
int parse_cuda_version(std::string_view name);

}  // namespace kiln::proto
