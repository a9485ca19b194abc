#include "client/tune/outputs.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstring>

#include "base/text.hpp"

namespace kiln::client::tune {
namespace {

constexpr unsigned char moderate_in_every_format = 0x3f;

double usual_tolerance(Output::Type type) {
  constexpr std::array tolerances = {0.0, 4e-3, 2e-2, 1e-4, 1e-10, 0.125, 0.25};
  return tolerances.at(static_cast<std::size_t>(type));
}

// The median. Huge values that stand far above all the smaller ones, as a mask's do, are left out.
double typical_of(std::vector<double> sizes) {
  constexpr double least_mask = 8192;  // The mildest in use is -10,000.
  std::ranges::sort(sizes);
  while (!sizes.empty()) {
    const double median = sizes[(sizes.size() - 1) / 2];
    const auto near = std::ranges::lower_bound(sizes, median / 2);
    if (median < least_mask || near == sizes.begin() || *std::prev(near) > median / 32)
      return median;
    sizes.erase(near, sizes.end());
  }
  return 0;
}

std::string show_real(double value) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.9g", value);
  return text.data();
}

}  // namespace

Outputs::Outputs(Rig& rig, const Problem& problem, const KernelInfo& kernel,
                 const void* const* arguments, std::optional<double> tolerance)
    : rig_(rig), workspace_(rig, problem, kernel, arguments) {
  for (const Output& output : problem.outputs) {
    if (output.bytes == 0) continue;
    const auto address = std::bit_cast<DeviceAddress>(output.data);
    const bool is_real = output.type != Output::Type::bytes;
    compared_.push_back(
        {.number = static_cast<std::size_t>(&output - problem.outputs.data()),
         .callers = address,
         .pristine = workspace_.pristine(address),
         .comparison = {
             .wanted = rig.allocate(output.bytes),
             .bytes = output.bytes,
             .type = output.type,
             .tolerance = tolerance.value_or(usual_tolerance(output.type)),
             .fill = is_real ? moderate_in_every_format : static_cast<unsigned char>(0)}});
  }
}

void Outputs::run_afresh(const Run& run) {
  do {  // NOLINT(*-avoid-do-while)
    workspace_.reset();
    workspace_.set_guards();
    for (Compared& output : compared_) {
      Rig::Comparison& it = output.comparison;
      it.got = workspace_.work(output.callers);
      if (output.starts_filled) rig_.fill(it.got, it.fill, it.bytes);
    }
    run();
  } while (workspace_.adopt_escaped_arrays());
}

void Outputs::expect(std::span<const void* const> values) {
  for (Compared& output : compared_) {
    rig_.copy(output.comparison.wanted, std::bit_cast<DeviceAddress>(values[output.number]),
              output.comparison.bytes);
    measure_scale(output);
  }
  has_right_values_ = has_reference_ = true;
}

// The typical size of what the kernel writes. An output's padding can hold anything.
void Outputs::measure_scale(Compared& output) {
  Rig::Comparison& it = output.comparison;
  if (it.type == Output::Type::bytes) return;
  const std::vector<double> after = rig_.sample(it.wanted, it.bytes, it.type);
  const std::vector<double> before = rig_.sample(output.pristine, it.bytes, it.type);
  const bool has_changed =
      std::memcmp(after.data(), before.data(), after.size() * sizeof(double)) != 0;
  std::vector<double> sizes;
  for (std::size_t i = 0; i < after.size(); ++i) {
    if (std::isfinite(after[i]) && after[i] != 0 && (!has_changed || after[i] != before[i]))
      sizes.push_back(std::abs(after[i]));
  }
  it.scale = typical_of(std::move(sizes));
}

void Outputs::take_result(const Compared& output) const {
  rig_.copy(output.comparison.wanted, output.comparison.got, output.comparison.bytes);
}

Outputs::Verdict Outputs::check(const Run& run) {
  run_afresh(run);
  if (workspace_.has_broken_guard())
    return {.mismatch = "It writes before the start or past the end of an output."};
  for (Compared& output : compared_) {
    if (has_right_values_) {
      if (auto mismatch = find_mismatch(output)) return {.mismatch = std::move(mismatch)};
    } else {
      take_result(output);
      measure_scale(output);
    }
  }
  has_right_values_ = true;
  if (has_passed_) return count_unwritten();
  std::optional<std::string> doubt = find_overwritten(run);
  has_passed_ = !doubt;
  return {.mismatch = std::move(doubt)};
}

// What the first candidate left unwritten may be padding, or it may have been right by luck. A
// candidate that writes the reference's values there settles that.
Outputs::Verdict Outputs::count_unwritten() {
  std::uint64_t unwritten = 0;
  for (const Compared& output : compared_) {
    Rig::Comparison strict = output.comparison;
    if (std::exchange(strict.before, 0) != 0) unwritten += rig_.compare(strict).count;
  }
  const std::string shortfall =
      concat("It leaves ", std::max(unwritten, unwritten_) - std::min(unwritten, unwritten_),
             " elements unwritten that were right already. Another configuration writes them.");
  if (unwritten > unwritten_) return {.mismatch = shortfall};
  if (unwritten < std::exchange(unwritten_, unwritten)) return {.of_those_before = shortfall};
  return {};
}

// An output may hold the right values already, and a candidate that writes too little would then
// pass. If a right candidate gives the same from a filled output, that is how all will start.
// Integers may be indices or locks, so those are filled only if the run has changed nothing at all.
std::optional<std::string> Outputs::find_overwritten(const Run& run) {
  std::vector<std::uint64_t> changed;
  for (const Compared& output : compared_) {
    Rig::Comparison unchanged = output.comparison;
    unchanged.got = output.pristine;
    changed.push_back(rig_.compare(unchanged).count);
  }
  const bool any_changed = std::ranges::max(changed) > 0;

  for (std::size_t i = 0; i < compared_.size(); ++i) {
    Compared& tried = compared_[i];
    Rig::Comparison& it = tried.comparison;
    const bool is_partly_right =
        it.type != Output::Type::bytes && changed[i] < it.bytes / Rig::size_of(it.type);
    if (any_changed && !is_partly_right) continue;
    tried.starts_filled = true;
    run_afresh(run);
    tried.starts_filled = std::ranges::all_of(compared_, [&](const Compared& output) {
      Rig::Comparison again = output.comparison;
      if (&output == &tried) again.before = tried.pristine;
      return rig_.compare(again).count == 0;
    });
    const std::uint64_t unwritten = tried.starts_filled ? rig_.compare(it).count : 0;
    if (unwritten == 0) continue;
    if (!has_reference_) {
      take_result(tried);
    } else if (any_changed) {
      it.before = tried.pristine;
      unwritten_ += unwritten;
    } else {  // With a reference no candidate is trusted, and this one has shown nothing yet.
      for (Compared& output : compared_) output.starts_filled = false;
      return concat("It does not write all of output ", tried.number + 1,
                    ", which held the reference's values before it ran. If that is right, tune on "
                    "an output that holds other values.");
    }
  }
  return std::nullopt;
}

std::optional<std::string> Outputs::find_mismatch(const Compared& output) const {
  const Rig::Comparison& it = output.comparison;
  const auto [count, first] = rig_.compare(it);
  if (count == 0) return std::nullopt;
  const std::size_t size = Rig::size_of(it.type);
  const std::string start =
      concat("Output ", output.number + 1, " is wrong in ", count, " of ", it.bytes / size);
  if (it.type == Output::Type::bytes) return concat(start, " bytes, from byte ", first, ".");
  const auto element = [&](DeviceAddress data) {
    return show_real(rig_.sample(data + (first * size), size, it.type).front());
  };
  return concat(start, " elements. Element ", first, " is ", element(it.got), ", not ",
                element(it.wanted), ".");
}

}  // namespace kiln::client::tune
