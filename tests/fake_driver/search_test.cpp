// One process's search: what it chooses, what it skips, and what it leaves behind.

#include <algorithm>
#include <bit>
#include <cmath>

#include "tests/fake_driver/searches.hpp"

namespace kiln::test {
namespace {

using fake::Act;
using namespace std::chrono_literals;

TEST_F(Searches, ChooseTheFastestAndLaunchItWithItsShape) {
  const Space space{.parameters = {{"NS", {9000, 3000, 6000}}, {"ACT", {0}}, {"WIDE", {0, 1}}},
                    .restrictions = {"WIDE == (NS == 3000)"},
                    .block = "WIDE ? 128 : 32, 2",
                    .cluster = "1 + WIDE",
                    .shared_bytes = "NS / 3"};
  const Tuner tuner = client().autotune(own_request(), space);
  Problem problem = data.problem({bucket(1000), "float"});
  problem.grid = [](const Config& config) { return Dim3(config["NS"] / 100, 2); };
  problem.stream = std::bit_cast<CUstream>(std::uintptr_t{7});
  tuner.launch(problem, on_device(data.in), on_device(data.out), data.n);

  const CUlaunchConfig& launch = machine().last_launch.config;
  EXPECT_EQ(Dim3(launch.gridDimX, launch.gridDimY), Dim3(30, 2));
  EXPECT_EQ(Dim3(launch.blockDimX, launch.blockDimY), Dim3(128, 2));
  EXPECT_EQ(launch.attrs[0].value.clusterDim.x, 2);
  EXPECT_EQ(launch.sharedMemBytes, 1000);
  EXPECT_EQ(launch.hStream, problem.stream);
  EXPECT_EQ(data.out[99], 100);

  const Tuned& tuned = *tuner.loaded({1024, "float"});
  EXPECT_EQ(to_string(tuned.config), "NS=3000 ACT=0 WIDE=1");
  EXPECT_NEAR(tuned.microseconds, 3, 1e-3);
  EXPECT_EQ(tuned.trials.size(), 3);
  EXPECT_TRUE(tuned.searched_here);
  EXPECT_EQ(machine().loaded_modules(), 1);
  EXPECT_TRUE(machine().allocations.empty());
  EXPECT_EQ(machine().events, 0);

  machine().calls.clear();
  tuner.launch(problem, on_device(data.in), on_device(data.out), data.n);
  EXPECT_EQ(machine().count("cuLaunchKernelEx"), 1);
  EXPECT_EQ(machine().count("cuModuleLoadData"), 0);
}

TEST_F(Searches, DropTheSlowEarlyAndMeasureTheLeadersAgain) {
  const Tuner tuner = tuner_of({candidate(8000), candidate(50'000),
                                candidate(14'000, Act::flatters), candidate(90'000'000)});
  const Tuned& tuned = data.tune(tuner);
  EXPECT_EQ(tuned.config["NS"], 8000);
  EXPECT_EQ(tuned.trials[1].runs, 2);
  EXPECT_NEAR(tuned.trials[2].microseconds, 14, 1e-2);
  EXPECT_EQ(machine().runs.at("_Z9candidateILi90000000ELi0EEvPKfPfi"), 1);
  int runs = 0;
  for (const auto& [symbol, count] : machine().runs) runs += count;
  EXPECT_EQ(machine().flushes, runs);

  machine().flushes = 0;
  EXPECT_TRUE(data.tune(tuner_of({candidate(8000)}, {.cold_cache = false})).searched_here);
  EXPECT_EQ(machine().flushes, 0);
}

TEST_F(Searches, GiveATieToTheEarlierCandidate) {
  std::vector<Config> equals;
  equals.reserve(14);
  for (int i = 0; i < 14; ++i) equals.push_back(candidate(100'014 - i));
  EXPECT_EQ(data.tune(tuner_of(equals)).config["NS"], 100'014);
  // One percent is within the noise of these, and beyond that of steady ones.
  EXPECT_EQ(
      data.tune(tuner_of({candidate(101'000, Act::jitters), candidate(100'000, Act::jitters)}))
          .config["NS"],
      101'000);
  EXPECT_EQ(data.tune(tuner_of({candidate(101'000), candidate(100'000)})).config["NS"], 100'000);
}

TEST_F(Searches, SkipAndReportWhatFailsToCompileLaunchOrMatch) {
  Space space = space_of({candidate("nonsense"), candidate(2), candidate(9000),
                          candidate(3, Act::errs), candidate(4, Act::idles),
                          candidate(5, Act::overruns), candidate(8000, Act::rounds)});
  space.block = "NS == 2 ? 2048 : 64";
  Request request = own_request();
  request.compiler = "nvrtc";
  const Tuner tuner = client().autotune(request, space);
  const Tuned& tuned = data.tune(tuner);
  EXPECT_EQ(tuned.config["NS"], 8000);
  ASSERT_EQ(outcomes_of(tuned), (Words{"compile_failed", "launch_failed", "timed", "mismatched",
                                       "mismatched", "mismatched", "timed"}));
  EXPECT_SAYS(tuned.trials[0].detail, "nonsense");
  EXPECT_SAYS(tuned.trials[1].detail, "a block of 2048");
  EXPECT_SAYS(tuned.trials[3].detail, "wrong in 1 of 100 elements", "Element 99 is 101, not 100.");
  EXPECT_SAYS(tuned.trials[4].detail, "wrong in 100 of 100", "is -7, not 1.");
  EXPECT_SAYS(tuned.trials[5].detail, "past the end");
  EXPECT_EQ(data.out, CandidateData().out);
  EXPECT_EQ(tuner.first().config["NS"], 2);

  const std::vector near = {candidate(9000), candidate(3, Act::errs), candidate(4, Act::rounds)};
  EXPECT_EQ(data.tune(tuner_of(near, {.tolerance = 0.02})).config["NS"], 3);
  EXPECT_EQ(data.tune(tuner_of(near, {.tolerance = 0})).config["NS"], 9000);
}

TEST_F(Searches, LeaveAKeyOpenAfterAnEmptyBatch) {
  const Tuner tuner = tuner_of({candidate(9000), candidate(3000)});
  const auto launch = [&](const Problem& problem) {
    tuner.launch(problem, on_device(data.in), on_device(data.out), data.n);
  };
  Problem empty = data.problem();
  empty.grid = [](const Config& /*config*/) { return 0; };
  launch(empty);
  empty.grid = [](const Config& /*config*/) { return Dim3(); };
  EXPECT_ERROR(launch(empty), invalid_launch, "leaves them all out");
  empty = data.problem();
  empty.outputs.front().bytes = 0;
  launch(empty);
  EXPECT_TRUE(machine().runs.empty());
  EXPECT_EQ(tuner.find({}), nullptr);

  launch(data.problem());
  EXPECT_EQ(data.out[99], 100);
}

TEST_F(Searches, NeverStartDuringACaptureWhereAStoredDecisionWorks) {
  Problem problem = data.problem();
  problem.stream = std::bit_cast<CUstream>(std::uintptr_t{7});
  use_device(0);
  machine().capture = 1;
  EXPECT_ERROR(data.tune(tuner_of({candidate(5)}), problem), invalid_launch, "being captured");
  EXPECT_EQ(machine().count("cuLaunchKernelEx"), 0);

  machine().capture = 0;
  data.tune(tuner_of({candidate(5)}), problem);
  machine().capture = 2;
  tuner_of({candidate(5)}).launch(problem, on_device(data.in), on_device(data.out), data.n);
  EXPECT_EQ(machine().graphs.at(2).launches, 1);
}

TEST_F(Searches, GetPastAFaultAndAHangInTheNextRun) {
  const std::vector configs = {candidate(1, Act::faults), candidate(9000),
                               candidate(2, Act::hangs)};
  const auto tune = [&](std::vector<Value> key) {
    install({90});
    return outcomes_of(
        data.tune(tuner_of(configs, {.run_limit = 200ms}), data.problem(std::move(key))));
  };
  EXPECT_ERROR(tune({1}), driver, "NS=1 ACT=5 faulted", "ILLEGAL_ADDRESS", "Run the program again");
  EXPECT_ERROR(tune({1}), deadline_exceeded, "NS=2 ACT=6 hung", "200 ms");
  EXPECT_EQ(machine().count("cuMemFree_v2"), 0) << "It would wait for ever.";
  EXPECT_EQ(tune({1}), (Words{"faulted", "timed", "hung"}));
  EXPECT_EQ(tune({2}), (Words{"faulted", "timed", "hung"}));
  EXPECT_EQ(data.out, CandidateData().out);
}

TEST_F(Searches, StopAtTheirBudgetOnceOneCandidateWorks) {
  Space space{.parameters = {{"NS", {}}, {"ACT", {0}}}, .block = "NS == 1 ? 2048 : 64"};
  for (int i = 1; i <= 3000; ++i) space.parameters.front().values.emplace_back(i);
  std::vector<TuneProgress> seen;
  const TuneOptions options{.budget = 0s,
                            .progress = [&](const TuneProgress& now) { seen.push_back(now); }};
  const Tuner tuner = client().autotune(own_request(), space, options);
  EXPECT_EQ(outcomes_of(data.tune(tuner, data.problem({5}))), (Words{"launch_failed", "timed"}));
  EXPECT_EQ(seen.front().stage, TuneProgress::Stage::searching);
  EXPECT_SAYS(to_string(seen.back()), "Tuned k.cu:candidate for 5: 2/3000 in ",
              " s, 1 skipped, 0.002 us with NS=2 ACT=0");
}

TEST_F(Searches, CoverMacrosFlagsAndCompilersAndLeaveOutWhatCannotRun) {
  Request request = own_request();
  request.source = Source::text(candidate_source + R"(
#if defined(__CUDACC_RTC__) && defined(EXTRA)
constexpr int time = BASE / 2;
#else
constexpr int time = BASE;
#endif)");
  request.kernels = {"candidate<time, 0>"};
  request.flags = {"${FLAG}"};
  request.compiler = "${COMPILER}";
  request.without = {"clusters"};
  const Space space{
      .parameters = {{"BASE", {8000, 10, 20, 30}},
                     {"FLAG", {"", "-DEXTRA"}},
                     {"COMPILER", {"nvrtc", "auto"}}},
      .restrictions = {"BASE != 10 || KILN_HAS_CLUSTERS", "(FLAG == '') == (COMPILER == 'nvrtc')"},
      .block = "64",
      .cluster = "BASE == 20 ? 2 : 1"};
  Problem problem = data.problem();
  problem.grid = [](const Config& config) {
    const Dim3 nothing = to_string(config).ends_with("nvrtc") ? Dim3() : Dim3(0);
    return config["BASE"] == 30 ? nothing : 2;
  };
  const Tuner tuner = client().autotune(request, space);
  const Tuned& tuned = data.tune(tuner, problem);
  EXPECT_EQ(to_string(tuned.config), "BASE=8000 FLAG=-DEXTRA COMPILER=auto");
  EXPECT_NEAR(tuned.microseconds, 4, 1e-3);
  EXPECT_EQ(tuned.trials.size(), 2);
}

TEST_F(Searches, GiveAnErrorInTheSourceOrTheSpaceAtOnce) {
  Request broken = candidate_request(Source::text("syntax error"));
  broken.compiler = "nvrtc";
  EXPECT_ERROR(data.tune(client().autotune(broken, space_of({candidate(1), candidate(2)}))),
               compile_failed, "syntax");
  EXPECT_ERROR(client().autotune(own_request(), {.parameters = {{"NS", {1}}, {"ACTS", {0}}}}),
               invalid_argument, "${ACT} is not a parameter", "Did you mean ACTS?");
  EXPECT_ERROR(client().autotune(own_request()), invalid_argument, "no parameter");
  EXPECT_ERROR(tuner_of({candidate(1)}, {.tolerance = NAN}), invalid_argument, "tolerance");
  EXPECT_ERROR(data.tune(client().autotune({.source = Source::library("saxpy")})), invalid_argument,
               "has no `tune`");
}

}  // namespace
}  // namespace kiln::test
