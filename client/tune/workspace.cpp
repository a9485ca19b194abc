#include "client/tune/workspace.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/text.hpp"
#include "client/cuda/arguments.hpp"

namespace kiln::client::tune {
namespace {

// A copy lies as its original does within a block of this size, so it is as well aligned.
constexpr std::size_t guard_bytes = std::size_t{64} * 1024;
constexpr unsigned char guard_fill = 0xa5;

bool drop_ending(std::string_view& text, std::string_view ending) {
  const bool found = text.ends_with(ending);
  if (found) text.remove_suffix(ending.size());
  return found;
}

std::string entry_of(const std::vector<std::string>& all, std::size_t index) {
  return index < all.size() ? all[index] : "";
}

// A tensor map starts with its array's address, but its format is the driver's own.
bool may_start_tensor_map(std::size_t offset, std::size_t parameter_bytes) {
  return offset % 64 == 0 && parameter_bytes % 64 == 0 && offset + 128 <= parameter_bytes;
}

// What a pointer to void, to bytes, to a struct or to 64-bit integers leads to may be more
// pointers.
bool may_lead_to_pointers(std::string_view type) {
  if (type.starts_with("unsigned ")) type.remove_prefix(std::strlen("unsigned "));
  return !matches_any(type.substr(0, type.find_first_of(" *")),
                      "bool short int float float2 float4 double double2 __half* __nv_*");
}

}  // namespace

// From a type as KernelInfo spells it.
Workspace::Reach Workspace::reach_of(std::string_view type, const detail::Argument& parameter) {
  constexpr std::string_view vectors =
      "dim3 int2 int3 int4 uint2 uint3 uint4 float2 float3 float4 double2 double3 short4 ushort4";
  if (parameter.size < sizeof(void*) || parameter.kind == ValueKind::floating ||
      matches_any(type, vectors))
    return Reach::nothing;
  if (parameter.size > sizeof(void*)) return Reach::fields;
  for (const std::string_view qualifier : {" restrict", " volatile", " const"})
    drop_ending(type, qualifier);
  if (type.ends_with("long")) return Reach::nothing;
  if (type.ends_with(']'))
    type = type.substr(0, type.rfind(" (*)"));
  else if (!drop_ending(type, "*"))
    return parameter.kind == ValueKind::integer ? Reach::unknown : Reach::fields;
  drop_ending(type, " restrict");
  drop_ending(type, " volatile");
  const bool is_const = drop_ending(type, " const");
  if (type.ends_with('*')) return Reach::table;
  return is_const ? Reach::reads : Reach::writes;
}

Workspace::Workspace(Rig& rig, const Problem& problem, const KernelInfo& kernel,
                     const void* const* arguments)
    : rig_(rig) {
  add_words(kernel, arguments);
  add_regions(problem);
  refuse_unnamed_arrays(kernel);
  place_regions();
  move_pointers();
}

Workspace::~Workspace() {
  try {
    for (const Region& region : regions_) {
      if (region.is_saved()) rig_.copy(region.callers, region.pristine, region.bytes);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a fault has ended the context.
  }
}

void Workspace::add_words(const KernelInfo& kernel, const void* const* arguments) {
  constexpr std::size_t word_bytes = sizeof(DeviceAddress);
  for (const detail::Argument& parameter : cuda::parameters_of(kernel)) {
    const std::size_t index = arguments_.size();
    auto& copy = words_of_arguments_.emplace_back((parameter.size / word_bytes) + 1);
    std::memcpy(copy.data(), arguments[index], parameter.size);
    arguments_.push_back(copy.data());
    const std::string type = entry_of(kernel.parameter_types, index);
    const Reach reach = reach_of(type, parameter);
    if (reach == Reach::fields || (reach != Reach::nothing && may_lead_to_pointers(type)))
      may_hide_pointers_ = true;
    for (std::size_t place = 0; place < parameter.size / word_bytes; ++place) {
      words_.push_back({.argument = index,
                        .place = place,
                        .value = copy[place],
                        .reach = reach,
                        .may_be_in_map = may_start_tensor_map(place * word_bytes, parameter.size)});
    }
  }
}

void Workspace::add_regions(const Problem& problem) {
  std::vector<Output> all = problem.outputs;
  if (std::ranges::count(all, 0U, &Output::bytes) == std::ssize(all)) {
    throw Error(ErrorCode::invalid_argument,
                "The problem has no output, so no candidate could be checked. Name the memory "
                "that the kernel writes in `outputs`.");
  }
  all.insert(all.end(), problem.scratch.begin(), problem.scratch.end());
  std::ranges::sort(all, {}, &Output::data);
  for (const Output& output : all) {
    const auto start = std::bit_cast<DeviceAddress>(output.data);
    starts_.push_back(start);
    if (output.bytes == 0) continue;
    if (start + output.bytes < start || !rig_.is_device_memory(start) ||
        !rig_.is_device_memory(start + output.bytes - 1) ||
        start % Rig::size_of(output.type) != 0) {
      throw Error(ErrorCode::invalid_argument,
                  concat("An output of ", output.bytes,
                         " bytes is misaligned, or not all in memory that the GPU has."));
    }
    if (region_of(start) == nullptr) regions_.push_back({.callers = start});
    Region& last = regions_.back();
    last.bytes = std::max<std::size_t>(last.bytes, start + output.bytes - last.callers);
  }
}

const Workspace::Region* Workspace::region_of(DeviceAddress address) const {
  const auto found = std::ranges::find_if(
      regions_, [&](const Region& region) { return address - region.callers < region.bytes; });
  return found != regions_.end() ? &*found : nullptr;
}

void Workspace::refuse_unnamed_arrays(const KernelInfo& kernel) const {
  const auto is_named = [&](DeviceAddress address) {
    return address == 0 || region_of(address) != nullptr ||
           std::ranges::count(starts_, address) > 0;
  };
  for (const Word& word : words_) {
    const bool may_write = word.reach == Reach::writes ||
                           (word.reach == Reach::unknown && rig_.is_device_memory(word.value));
    if (!may_write || is_named(word.value) || may_bound(word)) continue;
    throw Error(
        ErrorCode::invalid_argument,
        concat("Cannot tune ", kernel.name, ": it may write through argument ", word.argument + 1,
               " (", entry_of(kernel.parameter_types, word.argument), ' ',
               entry_of(kernel.parameter_names, word.argument),
               "), which is in neither `outputs` nor `scratch`. Add it to one, or declare it a "
               "pointer to const."));
  }
}

// An integer of a struct, with the padding behind it, can look like an address within an array.
bool Workspace::is_movable(const Word& word) const {
  if (word.reach != Reach::fields) return word.reach != Reach::nothing;
  return !word.may_be_in_map && std::ranges::count(starts_, word.value) > 0;
}

// A pointer to a region's end may bound that region, or start the next array. It is taken for a
// bound if its kind of pointer also points into the region, unless it is the next region's only
// one.
bool Workspace::may_bound(const Word& word) const {
  const Region* ended = region_of(word.value - 1);
  const Region* next = region_of(word.value);
  if (ended == nullptr || ended == next) return false;
  const auto is_in_next = [&](const Word& other) { return region_of(other.value) == next; };
  if (next != nullptr && std::ranges::count_if(words_, is_in_next) == 1) return false;
  return std::ranges::any_of(words_, [&](const Word& other) {
    return other.reach == word.reach && region_of(other.value) == ended;
  });
}

bool Workspace::can_move(const Region& region) const {
  bool is_reached = false;
  for (const Word& word : words_) {
    const bool is_inside = region_of(word.value) == &region;
    const bool is_at_end = word.value == region.callers + region.bytes;
    if (word.reach == Reach::table || (is_inside && !is_movable(word)) ||
        ((is_inside || is_at_end) && may_bound(word)))
      return false;
    is_reached = is_reached || is_inside;
  }
  return is_reached;
}

// If there may be more pointers than the arguments show, a region that is copied is saved too.
void Workspace::place_regions() {
  std::size_t total = 0;
  for (const Region& region : regions_) total += region.bytes + (3 * guard_bytes);
  DeviceAddress next = rig_.allocate_for_candidates(total);
  for (Region& region : regions_) {
    const DeviceAddress copy = next + guard_bytes + ((region.callers - next) % guard_bytes);
    next = copy + region.bytes + guard_bytes;
    if (can_move(region)) {
      region.work = copy;
      region.pristine =
          may_hide_pointers_ ? rig_.allocate(region.bytes + 8) + (copy % 8) : region.callers;
    } else {
      region.work = region.callers;
      region.pristine = copy;
    }
    if (region.is_saved()) rig_.copy(region.pristine, region.callers, region.bytes);
  }
}

void Workspace::move_pointers() {
  for (const Word& word : words_) {
    if (region_of(word.value) != nullptr)
      words_of_arguments_[word.argument][word.place] = work(word.value);
  }
}

DeviceAddress Workspace::work(DeviceAddress address) const {
  const Region& region = *region_of(address);
  return region.work + (address - region.callers);
}

DeviceAddress Workspace::pristine(DeviceAddress address) const {
  const Region& region = *region_of(address);
  return region.pristine + (address - region.callers);
}

void Workspace::reset() const {
  for (const Region& region : regions_) rig_.copy(region.work, region.pristine, region.bytes);
}

std::vector<DeviceAddress> Workspace::guards() const {
  std::vector<DeviceAddress> all;
  for (const Region& region : regions_) {
    if (region.is_in_place()) continue;
    all.push_back(region.work - guard_bytes);
    all.push_back(region.work + region.bytes);
  }
  return all;
}

void Workspace::set_guards() const {
  for (const DeviceAddress guard : guards()) rig_.fill(guard, guard_fill, guard_bytes);
}

bool Workspace::has_broken_guard() const {
  return std::ranges::any_of(guards(), [&](DeviceAddress guard) {
    return rig_.compare({.got = guard, .bytes = guard_bytes, .fill = guard_fill}).count > 0;
  });
}

bool Workspace::adopt_escaped_arrays() {
  bool has_escaped = false;
  for (Region& region : regions_) {
    if (region.is_in_place() || !region.is_saved() ||
        rig_.compare({.got = region.callers, .wanted = region.pristine, .bytes = region.bytes})
                .count == 0)
      continue;
    region.work = region.callers;
    has_escaped = true;
  }
  if (has_escaped) move_pointers();
  return has_escaped;
}

}  // namespace kiln::client::tune
