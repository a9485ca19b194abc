#include "proto/values/target.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.hpp"

namespace kiln::proto {
namespace {

constexpr int first_exact_capability = 90;
constexpr int first_family_capability = 100;

// CUDA 12.9 calls Thor sm_101 and CUDA 13 calls it sm_110; it is in no family with sm_100.
int family_of(int capability) {
  return capability == 101 ? 11 : capability / 10;
}

// Tegra's chips share no cubin with each other, nor with desktop GPUs.
bool is_tegra(int capability) {
  return std::ranges::count(std::array{53, 62, 72, 87, 88, 101, 110}, capability) > 0;
}

}  // namespace

Target Target::parse(std::string_view name) {
  const auto refuse = [&](std::string_view why) {
    return Error(ErrorCode::invalid_argument, concat("'", name, "' is not a target: ", why));
  };
  constexpr std::string_view forms = "write native, or a name like sm_86, sm_90a or compute_75.";

  Target target;
  if (name.starts_with("compute_")) {
    target.format = Format::ptx;
  } else if (!name.starts_with("sm_")) {
    throw refuse(forms);
  }

  const std::string_view rest = name.substr(name.find('_') + 1);
  const auto parsed = std::from_chars(rest.begin(), rest.end(), target.capability);
  const std::string_view suffix(parsed.ptr, rest.end());
  if (suffix == "a") target.scope = Scope::exact;
  if (suffix == "f") target.scope = Scope::family;
  if (target.capability < 10 || target.capability > 999 || target.name() != name) {
    throw refuse(forms);
  }

  if (!target.exists()) throw refuse("the suffix a starts at sm_90a, and f at sm_100f.");
  return target;
}

Target Target::native(int capability) {
  return {.capability = capability,
          .scope = capability >= first_exact_capability ? Scope::exact : Scope::plain};
}

std::string Target::name() const {
  std::string text = concat(format == Format::ptx ? "compute_" : "sm_", capability);
  if (scope == Scope::exact) text += 'a';
  if (scope == Scope::family) text += 'f';
  return text;
}

bool Target::exists() const {
  return scope == Scope::plain ||
         capability >= (scope == Scope::exact ? first_exact_capability : first_family_capability);
}

bool Target::runs_on(int device_capability) const {
  if (scope == Scope::exact) return device_capability == capability;
  if (device_capability < capability) return false;
  if (scope == Scope::plain && format == Format::ptx) return true;
  if (scope == Scope::plain && (is_tegra(capability) || is_tegra(device_capability)))
    return capability == device_capability || (capability == 101 && device_capability == 110);
  return family_of(device_capability) == family_of(capability);
}

std::string describe(const Device& device) {
  return concat(device.name, " (sm_", device.capability, ")");
}

void require_runs_on(const Target& target, const Device& device) {
  if (target.runs_on(device.capability)) return;
  throw Error(ErrorCode::unsupported_target,
              concat("Code for ", target.name(), " cannot run on ", describe(device),
                     ". Leave the target out, and Kiln picks the one for this device."));
}

// A driver loads cubins from any release of its own major version, but no PTX newer than itself.
bool driver_loads(const Device& device, int version, Format format) {
  return format == Format::ptx ? version <= device.driver_version
                               : version / 1000 <= device.driver_version / 1000;
}

std::string driver_too_old(const Device& device, int version, const Target& target) {
  return concat("The driver of ", describe(device), " supports CUDA ",
                cuda_version_name(device.driver_version), " and cannot load ", target.name(),
                " code from NVRTC ", cuda_version_name(version), ".");
}

std::string cuda_version_name(int version) {
  return concat(version / 1000, ".", version % 1000 / 10);
}

int parse_cuda_version(std::string_view name) {
  std::uint8_t major = 0;  // A number that does not fit is left as 0.
  std::uint8_t minor = 0;
  const char* dot = std::from_chars(name.begin(), name.end(), major).ptr;
  if (dot != name.end()) std::from_chars(dot + 1, name.end(), minor);
  return major * 1000 + minor * 10;
}

}  // namespace kiln::proto
