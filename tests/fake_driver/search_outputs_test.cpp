// How a search tells a wrong candidate from a right one, and keeps the caller's data as it was.

#include <algorithm>
#include <bit>
#include <cmath>

#include "tests/fake_driver/searches.hpp"

namespace kiln::test {
namespace {

using fake::Act;

TEST_F(Searches, SeeThroughAnOutputThatIsRightAlready) {
  const Tuner tuner = tuner_of({candidate(9000), candidate(1, Act::idles)});
  std::iota(data.out.begin(), data.out.end(), 1.0F);
  const std::vector<float> before = data.out;
  EXPECT_EQ(data.tune(tuner).config["NS"], 9000);

  // The same with an element that no candidate writes, and for bytes.
  Problem padded = data.problem({"padded"});
  padded.outputs = {{on_device(data.out), data.out.size()}};
  EXPECT_EQ(outcomes_of(data.tune(tuner, padded)), (Words{"timed", "mismatched"}));
  Problem exact = data.problem({"exact"});
  exact.outputs.front().type = Output::Type::bytes;
  EXPECT_SAYS(data.tune(tuner, exact).trials[1].detail, "of 400 bytes, from byte 2.");
  EXPECT_EQ(data.out, before);
}

TEST_F(Searches, TrustNoIdleFirstCandidateWhenTheOutputHoldsTheReference) {
  std::iota(data.out.begin(), data.out.end(), 1.0F);
  const std::vector<float> right = data.out;
  for (float& value : data.out) value = std::nextafter(value, 0.0F);  // As another kernel left it.
  Problem problem = data.problem();
  problem.reference = [&] { return std::vector<const void*>{right.data()}; };
  const Tuner tuner =
      tuner_of({candidate(1, Act::idles), candidate(3000), candidate(2, Act::idles)});
  EXPECT_EQ(outcomes_of(data.tune(tuner, problem)), (Words{"mismatched", "timed", "mismatched"}));
}

TEST_F(Searches, CheckEvenTheFirstCandidateAgainstAReference) {
  const Tuner tuner =
      tuner_of({candidate(10, Act::errs), candidate(9000), candidate(20, Act::errs)});
  std::vector<float> right(data.in.size());
  std::iota(right.begin(), right.end(), 1.0F);
  int calls = 0;
  Problem problem = data.problem();
  problem.reference = [&] {
    ++calls;
    return std::vector<const void*>{right.data()};
  };
  EXPECT_EQ(outcomes_of(data.tune(tuner, problem)), (Words{"mismatched", "timed", "mismatched"}));
  data.tune(tuner, problem);
  EXPECT_EQ(calls, 1);

  problem.key = {"another"};
  right[3] = NAN;
  EXPECT_ERROR(data.tune(tuner, problem), invalid_launch,
               "No configuration of k.cu:candidate for another", "NS=9000 ACT=0: Output 1",
               "is 4, not nan");
}

TEST_F(Searches, LeaveAnUpdatedArrayAsItWasWhereverItsPointerLies) {
  const std::vector configs = {candidate(9000), candidate(3000), candidate(1, Act::idles)};
  float* const both = on_device(data.out);
  EXPECT_EQ(tuner_of(configs).tune(data.problem(), both, both, data.n).config["NS"], 3000);
  EXPECT_EQ(data.out, CandidateData().out);

  struct {
    const float* in;
    float* out;
    int n;
  } const arguments{both, both, data.n};
  Request request = own_request();
  request.kernels = {"indirect<${NS}, ${ACT}>"};
  EXPECT_EQ(
      client().autotune(request, space_of(configs)).tune(data.problem(), arguments).config["NS"],
      3000);
  EXPECT_EQ(data.out, CandidateData().out);

  // An exception from the caller's own code puts the data back too.
  const TuneOptions interrupted{
      .progress = [](const TuneProgress&) { throw std::range_error(""); }};
  EXPECT_THROW(
      client().autotune(request, space_of(configs), interrupted).tune(data.problem({2}), arguments),
      std::range_error);
  EXPECT_EQ(data.out, CandidateData().out);
  EXPECT_TRUE(machine().allocations.empty());
}

TEST_F(Searches, GuardAnOutputBesideAStructAVectorOrAnUnseenScratchArray) {
  const std::vector configs = {candidate(9000), candidate(1, Act::overruns), candidate(3000)};
  const auto expect_guarded = [&](const Tuned& tuned) {
    EXPECT_EQ(outcomes_of(tuned), (Words{"timed", "mismatched", "timed"}));
    EXPECT_EQ(data.out, CandidateData().out);
  };
  const struct {
    const float* in;
    float* out;
    int n;
  } arguments{on_device(data.in), on_device(data.out), data.n};
  Request request = own_request();
  request.kernels = {"indirect<${NS}, ${ACT}>"};
  expect_guarded(client().autotune(request, space_of(configs)).tune(data.problem(), arguments));

  const struct {
    int x, y;
  } shape = {1, 2};
  expect_guarded(tuner_of("candidate", "(const float*, float*, int, int2)", configs)
                     .tune(data.problem(), arguments.in, arguments.out, data.n, shape));

  std::vector<float> unseen(10);
  Problem problem = data.problem();
  problem.scratch = {{on_device(unseen), unseen.size()}};
  expect_guarded(data.tune(tuner_of(configs), problem));
}

TEST_F(Searches, FollowAnOutputThatIsWrittenThroughATableThoughItIsAnArgumentToo) {
  const auto out = fake::on_device(data.out.data());
  const auto expect_followed = [&](const std::string& table) {
    const std::vector<float> before = data.out;
    const Tuner tuner = tuner_of("tabled", "(const float*, float*, int, " + table + ")",
                                 {candidate(9000), candidate(1, Act::idles), candidate(3000)});
    const Tuned& tuned =
        tuner.tune(data.problem(), on_device(data.in), out, data.n, fake::on_device(&out));
    EXPECT_EQ(outcomes_of(tuned), (Words{"timed", "mismatched", "timed"})) << table;
    EXPECT_EQ(data.out, before) << table;
    EXPECT_TRUE(machine().allocations.empty());
  };
  for (const char* table : {"const long*", "const void*", "const struct Row*"})
    expect_followed(table);
  std::iota(data.out.begin(), data.out.end(), 1.0F);
  expect_followed("float* const*");
}

TEST_F(Searches, ChangeNoIntegerOfAStructThatLooksLikeAnAddress) {
  const auto out = fake::on_device(data.out.data());
  const std::array<std::uint64_t, 4> fields = {fake::on_device(data.in.data()), out, 100, out + 12};
  const Tuner tuner =
      tuner_of("indirect", "(Padded)", {candidate(9000)},
               "struct Padded { const float* in; float* out; long n; unsigned seed; };");
  tuner.tune(data.problem(), fields);
  EXPECT_EQ(machine().last_output, data.out.data()) << "No word has been moved.";
}

TEST_F(Searches, TakeNoOrdinaryConstantForAMask) {
  // Nine results in ten are 1, and the others are zero but for rounding.
  std::vector<float> right(data.in.size(), 1);
  std::ranges::fill(data.in, 0);
  for (std::size_t i = 0; i < 10; ++i) {
    data.in[i] = -1;
    right[i] = 3e-7F;
  }
  Problem problem = data.problem();
  problem.reference = [&] { return std::vector<const void*>{right.data()}; };
  EXPECT_EQ(outcomes_of(data.tune(tuner_of({candidate(9000)}), problem)), Words{"timed"});
}

TEST_F(Searches, KeepAnEndPointerWithItsArrayThoughAnotherArrayStartsThere) {
  std::vector<float> both(200);
  float* const first = on_device(both);
  Problem problem = data.problem();
  problem.outputs = {{first, 100}};
  problem.scratch = {{first + 100, 100}};
  tuner_of("candidate", "(const float*, float*, int, float*, float*)", {candidate(9000)})
      .tune(problem, on_device(data.in), first, data.n, first + 100, first + 100);
  EXPECT_EQ(machine().last_output, both.data()) << "A copy would end somewhere else.";
}

TEST_F(Searches, JudgeTheUnmaskedElementsOfAnOutputByTheirOwnSize) {
  for (std::size_t i = 0; i < 90; ++i) data.in[i] += -1e6F;
  const Tuner tuner =
      tuner_of({candidate(9000), candidate(1, Act::errs), candidate(3000, Act::rounds)});
  EXPECT_EQ(outcomes_of(data.tune(tuner)), (Words{"timed", "mismatched", "timed"}));
}

TEST_F(Searches, DistrustThoseThatLeaveARightTailUnwrittenOnceAnotherWritesIt) {
  std::vector<float> right(data.in.size());
  std::iota(right.begin(), right.end(), 1.0F);
  std::copy(right.begin() + 90, right.end(), data.out.begin() + 90);
  Problem problem = data.problem();
  problem.reference = [&] { return std::vector<const void*>{right.data()}; };
  const Tuner tuner =
      tuner_of({candidate(1, Act::stops_short), candidate(9000), candidate(2, Act::stops_short)});
  const Tuned& tuned = data.tune(tuner, problem);
  EXPECT_EQ(outcomes_of(tuned), (Words{"mismatched", "timed", "mismatched"}));
  EXPECT_SAYS(tuned.trials[0].detail, "leaves 10 elements unwritten");

  // The same if the tail is an output of its own.
  Problem apart = problem;
  apart.key = {"apart"};
  apart.outputs = {{on_device(data.out), 90}, {on_device(data.out) + 90, 10}};
  apart.scratch = problem.outputs;
  apart.reference = [&] { return std::vector<const void*>{right.data(), &right[90]}; };
  EXPECT_EQ(data.tune(tuner, apart).config["NS"], 9000);

  // If none writes it, it is padding.
  const Tuner padded =
      tuner_of({candidate(9000, Act::stops_short), candidate(2, Act::stops_short)});
  EXPECT_EQ(data.tune(padded, problem).config["NS"], 2);
}

TEST_F(Searches, RefuseAProblemThatCouldLoseDataOrCheckNothing) {
  const Tuner tuner = tuner_of({candidate(1)});
  Problem problem = data.problem();
  problem.outputs = {{on_device(data.in), data.n}};
  EXPECT_ERROR(data.tune(tuner, problem), invalid_argument, "argument 2 (float* out)", "`outputs`");
  problem.outputs = {{data.out.data(), data.n}};
  EXPECT_ERROR(data.tune(tuner, problem), invalid_argument, "not all in memory that the GPU has");
  problem.outputs = {{on_device(data.out), -1}};
  EXPECT_ERROR(data.tune(tuner, problem), invalid_argument, "not all in memory that the GPU has");
  problem.outputs.clear();
  EXPECT_ERROR(data.tune(tuner, problem), invalid_argument, "no output");
  EXPECT_ERROR(data.tune(tuner, {}), invalid_argument, "no `grid`");
  EXPECT_ERROR(tuner.tune(data.problem(), on_device(data.in), on_device(data.out), 1.0F),
               invalid_launch, "argument 3 is floating point");
  machine().failures["cuMemAlloc_v2"] = CUDA_ERROR_OUT_OF_MEMORY;
  EXPECT_ERROR(data.tune(tuner), driver, "for tuning", "OUT_OF_MEMORY");
  EXPECT_TRUE(machine().runs.empty());
  machine().failures.clear();
  EXPECT_TRUE(data.tune(tuner).searched_here);
}

}  // namespace
}  // namespace kiln::test
