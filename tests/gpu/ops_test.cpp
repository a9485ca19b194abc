// Every call of kiln::Ops against the host, on every variant.
//
// CUDA 13 cannot compile for compute_61. Where it is the only toolchain, KILN_TEST_BUNDLE can name
// a bundle that was made elsewhere from the same sources:
//   kiln warm --all --target compute_61 -o FILE

#include <cmath>

#include "tests/gpu/ops_trial.hpp"

namespace kiln::test {
namespace {

using Sizes = std::vector<std::size_t>;

constexpr Exact inf = INFINITY;
constexpr std::size_t millions = 3000017;

// On both sides of each of `limits`, and some primes.
Sizes sizes_around(const Sizes& limits) {
  if (is_sanitized()) return {0, 1, 33, limits.back() + 3};
  Sizes sizes = {0, 1, 2, 1009, 100003};
  for (const std::size_t limit : limits) sizes.insert(sizes.end(), {limit - 1, limit, limit + 1});
  return sizes;
}

// The limits are a vector, a warp, a warp's vectors, a block's stretch, and one and two tiles.
Sizes lengths(const Type* type) {
  const std::size_t kib = 1024 / type->size;
  Sizes sizes = sizes_around({16 / type->size, 32, kib / 2, 32 * kib, 36 * kib, 72 * kib});
  if (!is_sanitized()) sizes.push_back(millions);
  return sizes;
}

// What a thread, some lanes, a warp, a block and clusters of each size hold in their registers.
Sizes row_lengths(const Type* type) {
  const std::size_t thread = type == &f64 ? 8 : 128 / type->size;
  if (is_sanitized()) return sizes_around({1024 * thread});
  Sizes sizes =
      sizes_around({16 / type->size, thread, 4 * thread, 16 * thread, 32 * thread, 512 * thread,
                    1024 * thread, 2048 * thread, 4096 * thread, 8192 * thread});
  // Two-byte rows that fit a warp take half that share.
  if (type->size == 2) std::ranges::copy(sizes_around({32, 512}), std::back_inserter(sizes));
  // Clusters of 5 and 13 blocks, and rows that no team holds.
  sizes.insert(sizes.end(), {786 * thread - 47, 3125 * thread, 1000003});
  return sizes;
}

std::vector<Placement> placements_for(const Problem& problem) {
  std::vector<Placement> placements = {{}, {.in = 3, .out = 2, .extra = 1}};
  const bool is_thorough = !is_sanitized() && problem.in.size() < 200000;
  if (is_thorough) placements.insert(placements.end(), {{.in = 1}, {.out = 1}, {1, 1, 1}});
  if (is_thorough && !problem.extra.empty()) placements.push_back({.extra = 1});
  if (problem.call > Call::max && problem.call != Call::histogram) {
    placements.push_back({.in = 1, .in_place = true});
    if (is_thorough) placements.push_back({.in_place = true});
  }
  return placements;
}

// Rows that each hold one kind of trouble, at the start, in the middle or at the end.
std::vector<Values> with_nan_and_infinities(const Values& plain) {
  std::vector<Values> rows = {Values(plain.size(), -inf), Values(plain.size(), 0), plain};
  rows.back().front() = inf;
  rows.back().back() = -inf;
  for (const Exact special : {Exact{NAN}, inf, -inf}) {
    for (const std::size_t at : {std::size_t{0}, plain.size() / 2, plain.size() - 1})
      rows.emplace_back(plain).at(at) = special;
  }
  rows.emplace_back(plain.size(), -inf).back() = 1;
  return rows;
}

// Uniform values, some of which have no bin.
Values values_for_bins(const Type* type, std::size_t n, std::size_t bins) {
  const auto top = static_cast<std::int64_t>(std::min<Exact>(bins + 2, type->highest()));
  Values values = whole_numbers(n, type == &u8 ? 0 : -2, top);
  Values strays = {type->lowest(), type->highest()};
  // These would fall into bin 0 if they were cut to 32 bits.
  if (type == &i64) strays.insert(strays.end(), {0x1p32L, -0x1p32L});
  for (std::size_t i = 0; i < n; i += 101) values[i] = strays[i % strays.size()];
  return values;
}

// NOLINTNEXTLINE(misc-multiple-inheritance): GoogleTest's way to give a fixture a parameter.
class OpsResults : public GpuTest, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    const bool is_ptx = GetParam().starts_with("compute_");
    SKIP_WITHOUT_GPU(is_ptx ? std::stoi(GetParam().substr(8)) : 50);
    OpsOptions options{.target = is_ptx ? GetParam() : ""};
    if (GetParam() == "fallbacks") {
      options.without = client().kernel("saxpy").artifact().features();
      std::erase(options.without, "fp64");
    }
    const char* const bundle = std::getenv("KILN_TEST_BUNDLE");
    if (GetParam() == "compute_61" && bundle != nullptr) {
      bundled_.emplace(Words{"--bundle", bundle, "--no-compile"});
      ops_.emplace(bundled_client_.emplace(bundled_->client()), options);
      return;
    }
    try {
      ops_.emplace(client(), options);
    } catch (const Error& error) {
      if (GetParam() != "compute_61" || error.code() != ErrorCode::unsupported_target) throw;
      GTEST_SKIP() << "It needs NVRTC 12, or a bundle in KILN_TEST_BUNDLE: " << error.what();
    }
  }

  [[nodiscard]] const Ops& ops() const { return ops_.value(); }  // NOLINT(*-optional-access)

  // Stops at a test's first failure, which thousands of others would bury.
  void expect_right(const Problem& problem, std::vector<Placement> placements = {}) const {
    if (HasFailure()) return;
    if (placements.empty()) placements = placements_for(problem);
    const Answer answer = answer_to(problem);
    for (const Placement& placement : placements) {
      const Trial trial(problem, placement);
      trial.queue(ops());
      ASSERT_TRUE(trial.gave(answer));
    }
  }

  // Small whole numbers add up exactly, so that even one lost element in millions shows.
  void expect_right_sums(Call call) const {
    for (const Type* type : number_types) {
      for (const std::size_t n : lengths(type)) {
        expect_right({call, type, type->is_integer() ? type->random(n) : whole_numbers(n, -3, 4)});
        if (!type->is_integer()) expect_right({call, type, type->random(n)}, {{.in = 1}});
      }
    }
  }

  void expect_right_rows(Call call) const {
    for (const Type* type : row_types) {
      for (const std::size_t columns : row_lengths(type)) {
        Problem problem{call, type, type->random((columns < 40000 ? 3 : 2) * columns), columns};
        if (call == Call::rms_norm) {
          expect_right(problem, {{}});
          problem.extra = type->random(columns, 1);
        }
        expect_right(problem);
      }
      expect_right({call, type, {}, 5});
      if (!is_sanitized()) expect_right({call, type, type->random(std::size_t{70001} * 7), 7});
    }
  }

 private:
  std::optional<Daemon> bundled_;
  std::optional<Client> bundled_client_;
  std::optional<Ops> ops_;
};

TEST_P(OpsResults, SumMatchesTheHost) {
  expect_right_sums(Call::sum);
}

TEST_P(OpsResults, MinAndMaxFindAnExtremeAnywhere) {
  for (const Type* type : number_types) {
    for (const std::size_t n : lengths(type)) {
      for (const Call call : {Call::min, Call::max}) {
        // All on one side of 0, so that a wrong identity shows.
        const int sign = call == Call::min ? 1 : -1;
        expect_right({call, type, type->random(n)}, {{}, {.in = 1, .out = 1}});
        if (n == 0 || n == millions) continue;
        for (const std::size_t at : {std::size_t{0}, n - 1}) {
          Problem problem{call, type, Values(n, 9 * sign)};
          problem.in[at] = 5 * sign;
          expect_right(problem, {{.in = 1}});
        }
      }
    }
  }
}

TEST_P(OpsResults, RunningSumsMatchTheHost) {
  expect_right_sums(Call::inclusive_sum);
  expect_right_sums(Call::exclusive_sum);
}

TEST_P(OpsResults, SelectKeepsTheFlaggedInOrder) {
  for (const Type* type : number_types) {
    for (const std::size_t n : lengths(type)) {
      Problem problem{Call::select_flagged, type, type->random(n), 0, whole_numbers(n, -255, 255)};
      for (Exact& flag : problem.extra) flag = flag < 0 ? 0 : flag;
      expect_right(problem);
      if (n == millions) continue;
      for (const Exact flag : {0, 128}) {
        problem.extra.assign(n, flag);
        expect_right(problem, {{.in = 1}});
      }
    }
  }
}

TEST_P(OpsResults, SelectKeepsWhatPassesEachComparison) {
  for (const Type* type : number_types) {
    // Zero passes, and is also what a tile holds beyond the array.
    for (const std::size_t n : lengths(type))
      expect_right({Call::select_compared, type, type->random(n), 0, {}, Compare::less_equal, 1});

    Values bounds = {type->lowest(), -1, 0, type->highest()};
    if (!type->is_integer()) bounds.push_back(NAN);
    Values in = whole_numbers(10007, -2, 2);
    for (std::size_t i = 0; i < in.size(); i += 7) in[i] = bounds[i % bounds.size()];
    if (is_sanitized()) bounds = {0};
    for (const Compare test : {Compare::less, Compare::equal, Compare::less_equal, Compare::greater,
                               Compare::greater_equal, Compare::not_equal}) {
      for (const Exact bound : bounds)
        expect_right({Call::select_compared, type, in, 0, {}, test, bound}, {{.in = 1}});
    }
  }
}

TEST_P(OpsResults, HistogramCountsOnlyTheValuesThatHaveABin) {
  const Sizes bin_counts =
      is_sanitized() ? Sizes{3, 60000}
                     : Sizes{0, 1, 2, 255, 256, 257, 4097, 65536, 200003, 1000003, 5000011};
  for (const Type* type : {&u8, &i32, &i64}) {
    for (const std::size_t n : lengths(type))
      expect_right({Call::histogram, type, whole_numbers(n, type == &u8 ? 0 : -9, 255), 200});

    for (const std::size_t bins : bin_counts) {
      const std::size_t n = is_sanitized() ? 70001 + bins : std::min(300007 + 3 * bins, millions);
      Problem problem{Call::histogram, type, values_for_bins(type, n, bins), bins};
      expect_right(problem, {{.in = 1, .out = 1}});

      const Exact frequent = std::clamp<Exact>(bins - 1.0L, 0, type->highest());
      for (std::size_t i = 0; i < n; ++i) problem.in[i] = i % 11 < 8 ? frequent : problem.in[i];
      expect_right(problem, {{}});
      problem.in.assign(n, frequent);
      expect_right(problem, {{.in = 3}});
    }
  }
}

TEST_P(OpsResults, SoftmaxMatchesTheHost) {
  expect_right_rows(Call::softmax);
  // Far beyond what exp takes, unless the row's maximum is subtracted first.
  for (const Type* type : {&f32, &f64, &f16}) {
    expect_right({Call::softmax, type, whole_numbers(1009, 2000, 2010), 1009});
    expect_right({Call::softmax, type, whole_numbers(1009, -2010, -2000), 1009});
  }
  // All but the first result are subnormal.
  expect_right({Call::softmax, &f16, {0, -10, -12, -14, -16, -17, -11, -13}, 8});
  expect_right({Call::softmax, &bf16, {0, -88, -89, -90, -91, -92, -88.5, -92.5}, 8});
}

TEST_P(OpsResults, RmsNormMatchesTheHost) {
  expect_right_rows(Call::rms_norm);
  // The squares overflow a half.
  expect_right({Call::rms_norm, &f16, whole_numbers(1009, 1000, 2000), 1009});
}

TEST_P(OpsResults, NormalizeMatchesTheHost) {
  for (const Type* type : {&f32, &f64}) {
    for (const std::size_t n : lengths(type))
      expect_right({Call::normalize, type, type->random(n)});
    expect_right({Call::normalize, type, Values(100, 0x1p-50L)});
  }
}

TEST_P(OpsResults, NanAndInfinitiesSpreadAsInPyTorch) {
  for (const Type* type : row_types) {
    for (const std::size_t n : {1U, 6U, 1009U, 70001U}) {
      Values matrix;
      for (const Values& row : with_nan_and_infinities(whole_numbers(n, -3, 4))) {
        matrix.insert(matrix.end(), row.begin(), row.end());
        if (type->size == 2) continue;
        for (const Call call : {Call::sum, Call::min, Call::max, Call::inclusive_sum,
                                Call::exclusive_sum, Call::normalize}) {
          expect_right({call, type, row}, {{.in = 1}});
        }
      }
      expect_right({Call::softmax, type, matrix, n});
      expect_right({Call::rms_norm, type, matrix, n});
    }
  }
}

TEST_P(OpsResults, FloatingPointResultsRepeatBitForBit) {
  for (const Type* type : {&f32, &f64}) {
    const Values in = type->random(std::size_t{13} * 300007);
    for (const Call call :
         {Call::sum, Call::inclusive_sum, Call::softmax, Call::rms_norm, Call::normalize}) {
      const Problem problem{call, type, in, 300007};
      const Trial trial(problem);
      trial.queue(ops());
      const Bytes first = trial.result();
      for (int run = 0; run < 8; ++run) {
        trial.queue(ops());
        ASSERT_TRUE(trial.result() == first) << problem.describe();
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, OpsResults,
                         ::testing::Values("native", "fallbacks", "compute_75", "compute_61"),
                         [](const auto& variant) { return variant.param; });

}  // namespace
}  // namespace kiln::test
