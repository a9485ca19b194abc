#include "proto/values/features.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.hpp"

namespace kiln::proto {
namespace {

constexpr auto table = std::to_array<Feature>({
    {"fp64", "double precision", 13},
    {"fp16", "half-precision arithmetic", 53},
    {"fp64_atomics", "atomic addition of doubles", 60, 0, "fp64"},
    {"grid_sync", "grid-wide synchronisation", 60},
    {"dp4a", "8-bit dot products", 61},
    {"warp_match", "warp match instructions", 70},
    {"nanosleep", "nanosleep", 70},
    {"warp_reduce", "warp reduce instructions", 80},
    {"async_copy", "asynchronous copies to shared memory", 80},
    {"bf16", "bfloat16 arithmetic", 80},
    {"mbarrier", "shared-memory barriers", 80},
    {"fp8", "8-bit floating-point conversions", 89},
    {"clusters", "thread-block clusters", 90},
    {"tma", "the tensor memory accelerator", 90, 0, "mbarrier clusters"},
    {"dependent_launch", "programmatic dependent launch", 90},
    {"wgmma", "wgmma warp-group matrix instructions", 90, 90},
    {"tcgen05", "tcgen05 tensor-core instructions", 100, 110, "mbarrier"},
});

std::uint64_t bit_of(const Feature& feature) {
  return std::uint64_t{1} << static_cast<unsigned>(&feature - table.data());
}

}  // namespace

bool Feature::is_on(const Target& target) const {
  if (target.capability < from) return false;
  return suffixed_until == 0 ||
         (target.scope != Target::Scope::plain && target.capability <= suffixed_until);
}

std::string Feature::macro() const {
  std::string text = "KILN_HAS_";
  for (const char letter : name) text += static_cast<char>(std::toupper(letter));
  return text;
}

std::string Feature::targets() const {
  if (suffixed_until == 0) return concat("sm_", from, " or newer");
  if (suffixed_until == from) return concat("sm_", from, "a only");
  return concat("sm_", from, "a to sm_", suffixed_until, "a, or their f targets");
}

std::span<const Feature> all_features() {
  return table;
}

const Feature& feature_named(std::string_view name) {
  const auto* found = std::ranges::find(table, name, &Feature::name);
  if (found != table.end()) return *found;

  std::vector<std::string> names;
  names.reserve(table.size());
  for (const Feature& feature : table) names.emplace_back(feature.name);
  throw Error(ErrorCode::invalid_argument,
              concat("There is no feature named '", name, "'.", did_you_mean(name, names),
                     " The features are ", join(names, ", "), "."));
}

FeatureSet FeatureSet::of(const Target& target, std::span<const std::string> without) {
  std::uint64_t off = 0;
  for (const std::string& name : without) off |= bit_of(feature_named(name));

  FeatureSet set;
  const auto is_off = [&](const std::string& name) { return !set.has(feature_named(name)); };
  for (const Feature& feature : table) {
    if (!feature.is_on(target) || (off & bit_of(feature)) != 0) continue;
    if (off != 0 && std::ranges::any_of(split(feature.needs, ' '), is_off)) continue;
    set.bits_ |= bit_of(feature);
  }
  return set;
}

bool FeatureSet::has(const Feature& feature) const {
  return (bits_ & bit_of(feature)) != 0;
}

std::vector<std::string> FeatureSet::turned_off(const Target& target) const {
  FeatureSet off = of(target);
  off.bits_ &= ~bits_;
  return off.names();
}

std::vector<std::string> FeatureSet::names() const {
  std::vector<std::string> names;
  for (const Feature& feature : table) {
    if (has(feature)) names.emplace_back(feature.name);
  }
  return names;
}

}  // namespace kiln::proto
