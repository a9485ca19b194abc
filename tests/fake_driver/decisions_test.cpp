// One decision for each key: among processes, after deaths, across restarts and in bundles.

#include <sys/prctl.h>

#include <csignal>
#include <filesystem>

#include <nlohmann/json.hpp>

#include "tests/fake_driver/candidates.hpp"
#include "tests/fake_driver/fake_gpu.hpp"
#include "tests/support/tuning_rank.hpp"
#include "tests/support/wire.hpp"

namespace kiln::test {
namespace {

constexpr int dies = static_cast<int>(fake::Act::dies);
constexpr int stops = static_cast<int>(fake::Act::freezes);

Daemon serving(const std::string& bundle) {
  return Daemon({"--bundle", bundle, "--no-compile", "--no-toolkit-search"}, {"KILN_TOOLKIT="});
}

class Decisions : public FakeGpuTest {
 protected:
  // "3000 searched" or "3000 found", from a new tuner.
  std::string decide(const Daemon& by, const Request& request = candidate_request(),
                     const Space& space = usual_space(), std::vector<Value> key = {}) {
    const Tuner tuner = by.client().autotune(request, space);
    const Tuned& tuned = data.tune(tuner, data.problem(std::move(key)));
    return std::to_string(tuned.config["NS"]) + (tuned.searched_here ? " searched" : " found");
  }

  static Space usual_space() {
    return space_of({candidate(9000), candidate(3000), candidate(5000)});
  }

  static nlohmann::json listed(const Daemon& by) {
    return nlohmann::json::parse(by.kiln({"tune", "ls", "--json"}).out).at("decisions");
  }

  CandidateData data;
  TempDir dir;
};

TEST_F(Decisions, AreMadeAgainOnlyWhenAPartOfTheKeyChanges) {
  Daemon own;
  dir.write("extra.h", "");
  Request request = candidate_request(
      Source::file(dir.write("k.cu", "#include \"extra.h\"\n" + candidate_source)));
  EXPECT_EQ(own.client().autotune(request, usual_space()).find({}), nullptr);
  EXPECT_EQ(decide(own, request), "3000 searched");
  own.restart();
  machine().runs.clear();
  EXPECT_EQ(decide(own, request), "3000 found");
  EXPECT_TRUE(machine().runs.empty());
  EXPECT_EQ(own.client().autotune(request, usual_space()).find({})->trials.size(), 3);

  EXPECT_EQ(decide(own, request, usual_space(), {"a", "b"}), "3000 searched");
  EXPECT_EQ(decide(own, request, usual_space(), {"a, b"}), "3000 searched");
  EXPECT_EQ(decide(own, request, space_of({candidate(9000), candidate(5000)})), "5000 searched");
  dir.write("extra.h", "// An edit.\n");
  EXPECT_EQ(decide(own, request), "3000 searched");
  request.prune = false;
  EXPECT_EQ(decide(own, request), "3000 searched");
  request.link = {Source::file(dir.write("more.cu", "__device__ int more() { return 1; }"))};
  EXPECT_EQ(decide(own, request), "3000 searched");
  EXPECT_EQ(decide(own, request), "3000 found");
  dir.write("more.cu", "__device__ int more() { return 2; }");
  EXPECT_EQ(decide(own, request), "3000 searched");
  request.link.clear();
  request.target = "sm_80";
  install({80, 86, 80});
  for (const auto& [device, expected] :
       {std::pair(0, "3000 searched"), {1, "3000 searched"}, {2, "3000 found"}}) {
    use_device(device);
    EXPECT_EQ(decide(own, request), expected);
  }
}

TEST_F(Decisions, FollowAnEditOfAHeaderThatOnlyTheWinnerReads) {
  const Daemon own({"--record", dir.path("app.rec")});
  dir.write("1.h", "constexpr int time = 5000;");
  dir.write("2.h", "constexpr int time = 3000;");
  const Request request{
      .source = Source::file(dir.write(
          "k.cu",
          "#define TEXT(x) #x\n#define NAME(x) TEXT(x.h)\n#include NAME(NS)\n" + candidate_source)),
      .kernels = {"candidate<time, 0>"}};
  const Space space{.parameters = {{"NS", {1, 2}}}, .block = "64"};
  EXPECT_EQ(decide(own, request, space), "2 searched");
  EXPECT_EQ(decide(own, request, space), "2 found");
  dir.write("2.h", "constexpr int time = 70000;");
  EXPECT_EQ(decide(own, request, space), "1 searched");
  EXPECT_EQ(decide(own, request, space), "1 found");
  ASSERT_EQ(
      own.kiln({"warm", "--replay", dir.path("app.rec"), "-o", dir.path("app.bundle")}).status, 0);
  EXPECT_EQ(decide(serving(dir.path("app.bundle")), request, space), "1 found");
  dir.write("2.h", "#error It is broken.");
  EXPECT_EQ(decide(own, request, space), "1 searched");
}

TEST_F(Decisions, AreNotStoredForSourcesThatChangedDuringTheSearch) {
  const Daemon own;
  const Request request = candidate_request(Source::file(dir.write("k.cu", candidate_source)));
  bool has_edited = false;
  const auto edit = [&](const TuneProgress& /*progress*/) {
    if (!std::exchange(has_edited, true)) dir.write("k.cu", candidate_source + "// An edit.");
  };
  data.tune(own.client().autotune(request, usual_space(), {.progress = edit}));
  EXPECT_EQ(listed(own).size(), 1);
  EXPECT_EQ(decide(own, request), "3000 found");
}

TEST_F(Decisions, AreMadeByOneOfEightProcessesOnTwoDaemonsThatShareACache) {
  const Daemon first;
  const Daemon second({"--cache-dir", first.cache_dir()});
  const std::vector<std::pair<int, int>> space = {{9000, 0}, {3000, stops}, {5000, 0}};
  const auto holder = start_rank(first, space);
  ASSERT_TRUE(freezes(*holder));
  std::vector<std::unique_ptr<Program>> others;
  others.reserve(7);
  for (int i = 0; i < 7; ++i) others.push_back(start_rank(i < 4 ? first : second, space));
  for (const auto& other : others) ASSERT_TRUE(waits_for_another(*other));

  ::kill(holder->pid(), SIGCONT);
  EXPECT_EQ(holder->wait().out, "3000 searched");
  for (const auto& other : others) EXPECT_EQ(other->wait().out, "3000 found");
}

TEST_F(Decisions, PassToAWaiterWhenTheirProcessDiesAndSkipWhatItWasRunning) {
  const Daemon own;
  const std::vector<std::pair<int, int>> space = {{9000, 0}, {10, stops}, {5000, 0}};
  const auto holder = start_rank(own, space);
  ASSERT_TRUE(freezes(*holder));
  const auto waiter = start_rank(own, space);
  ASSERT_TRUE(waits_for_another(*waiter));
  ::kill(holder->pid(), SIGKILL);
  EXPECT_EQ(waiter->wait().out, "5000 searched");

  // The first is the one that the others are compared with, so a wrong one must not take its place.
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(start_rank(own, {{20, dies}, {30, static_cast<int>(fake::Act::errs)}})->wait().status,
              128 + SIGKILL);
  }

  // With nothing else to try, the error says how to have it tried again.
  const std::vector<std::pair<int, int>> faulting = {{40, static_cast<int>(fake::Act::faults)}};
  EXPECT_SAYS(start_rank(own, faulting)->wait().err, "Run the program again");
  const std::string error = start_rank(own, faulting)->wait().err;
  EXPECT_SAYS(error, "No configuration", "NS=40", "kiln tune clear ");
  EXPECT_EQ(own.kiln({"tune", "clear", error.substr(error.size() - 13, 12)}).status, 0);
  EXPECT_SAYS(start_rank(own, faulting)->wait().err, "Run the program again");
}

TEST_F(Decisions, PassFromAFrozenProcessWhichThenAgrees) {
  const Daemon own;
  const std::vector<std::pair<int, int>> space = {{9000, 0}, {10, stops}, {5000, 0}};
  const auto holder = start_rank(own, space, 1000);
  ASSERT_TRUE(freezes(*holder));
  EXPECT_EQ(start_rank(own, space)->wait().out, "5000 searched");
  ::kill(holder->pid(), SIGCONT);
  EXPECT_EQ(holder->wait().out, "5000 found");
}

TEST_F(Decisions, StayWithAProcessWhoseRunsTogetherOutlastItsPatience) {
  const Daemon own;
  const auto rank = start_rank(own, {{10, static_cast<int>(fake::Act::dawdles)}}, 1000);
  EXPECT_EQ(rank->wait().out, "10 searched");
  EXPECT_EQ(listed(own).size(), 1) << "It has no list of faults.";
}

TEST_F(Decisions, AreNotAwaitedForEverAndSurviveTheDaemonsRestart) {
  Daemon own;
  const auto holder = start_rank(own, {{9000, 0}, {3000, stops}});
  ASSERT_TRUE(freezes(*holder));
  Request request = candidate_request();
  request.timeout = std::chrono::seconds(1);
  const Space space = space_of({candidate(9000), candidate(3000, fake::Act::freezes)});
  EXPECT_ERROR(data.tune(own.client().autotune(request, space, {.budget = {}})), deadline_exceeded,
               "Another process has been tuning k.cu:candidate");

  own.kill();
  own.start();
  ::kill(holder->pid(), SIGCONT);
  EXPECT_EQ(holder->wait().out, "3000 searched");
  EXPECT_EQ(decide(own, candidate_request(), space), "3000 found");
}

TEST_F(Decisions, HoldInADaemonWithNoDiskAndAFullQueue) {
  const Daemon own({"--cache-size=0", "--jobs=1", "--max-queue=1"});
  const Space space{.parameters = {{"NS", {9000, 8000, 7000, 3000, 6000, 5000}}, {"ACT", {0}}},
                    .block = "64"};
  EXPECT_EQ(decide(own, candidate_request(), space), "3000 searched");
  EXPECT_EQ(decide(own, candidate_request(), space), "3000 found");
  EXPECT_EQ(listed(own).at(0).at("trials").size(), 6);
  EXPECT_EQ(own.kiln({"tune", "clear"}).out, "Removed 1 decision.\n");
  EXPECT_EQ(listed(own).size(), 0);
}

TEST_F(Decisions, AreListedAndClearedByKeyOrKernel) {
  const Daemon own;
  const Space space = space_of({candidate(9000), candidate(3000), candidate(1, fake::Act::errs)});
  decide(own, candidate_request(), space, {512, "a\033b"});
  decide(own, candidate_request(Source::text(candidate_source, "other.cu")), space);
  const Finished table = own.kiln({"tune", "ls"});
  EXPECT_SAYS(table.out, "k.cu:candidate", "512, a\uFFFDb", "Fake 90, 10 SMs", "3/3", "3 us",
              "NS=3000 ACT=0");
  EXPECT_SAYS(own.kiln({"tune", "ls", "k.cu"}).out, "chosen", "9 us",
              "mismatched: Output 1 is wrong");
  EXPECT_SAYS(own.kiln({"tune", "ls", "src/k.cu"}).out, "chosen");
  const nlohmann::json latest = listed(own).at(0);
  EXPECT_EQ(latest.at("kernel"), "other.cu:candidate");
  EXPECT_EQ(latest.at("winner").at("config").at("NS"), "3000");
  const auto entries = nlohmann::json::parse(own.kiln({"cache", "ls", "--json"}).out).at("entries");
  for (const auto& entry : entries) EXPECT_NE(entry.at("source"), "");

  EXPECT_EQ(own.kiln({"tune", "clear", ""}).status, 2);
  const Finished unknown = own.kiln({"tune", "clear", "nothing"});
  EXPECT_EQ(unknown.status, 1);
  EXPECT_SAYS(unknown.err, "'nothing'");
  EXPECT_EQ(own.kiln({"tune", "clear", latest.at("key").get<std::string>().substr(0, 12)}).out,
            "Removed 1 decision.\n");
  EXPECT_EQ(decide(own, candidate_request(), space, {512, "a\033b"}), "3000 found");
  EXPECT_EQ(own.kiln({"tune", "clear", "candidate"}).out, "Removed 1 decision.\n");
  EXPECT_EQ(decide(own, candidate_request(), space, {512, "a\033b"}), "3000 searched");
}

TEST_F(Decisions, OfAGuestAreItsOwn) {
  if (::geteuid() != 0) GTEST_SKIP() << "Only root can change user.";
  const Daemon own({"--allow-user=7100", "--allow-user=7101", "--allow-unconfined"});
  std::filesystem::permissions(std::filesystem::path(own.socket()).parent_path(),
                               std::filesystem::perms::all);
  const auto as = [](uid_t user, const auto& work) {
    EXPECT_EQ(::seteuid(user), 0);
    const std::shared_ptr<void> back(nullptr, [](void*) {
      EXPECT_EQ(::seteuid(0), 0);
      ::prctl(PR_SET_DUMPABLE, 1);  // The change cleared it, and a leak checker needs it.
    });
    return work();
  };
  const auto tune = [&] { return decide(own); };
  EXPECT_EQ(as(7100, tune), "3000 searched");
  EXPECT_EQ(as(7101, tune), "3000 searched");
  EXPECT_EQ(tune(), "3000 searched");
  EXPECT_EQ(listed(own).size(), 1);

  const auto clear = [&] {
    Wire wire(own);
    wire.greet();
    proto::TuneRequest request;
    request.action = proto::TuneAction::clear;
    wire.send(1, request);
    return wire.expect<proto::TuneReply>(1).decisions.size();
  };
  EXPECT_EQ(as(7101, clear), 1);
  EXPECT_EQ(as(7100, tune), "3000 found");
  EXPECT_EQ(tune(), "3000 found");
}

TEST_F(Decisions, TravelInABundleWithTheirWinnersAndNoLoser) {
  const Daemon recording({"--record", dir.path("app.rec")});
  decide(recording, candidate_request(), usual_space(), {1024});
  const Finished warm =
      recording.kiln({"warm", "--replay", dir.path("app.rec"), "-o", dir.path("app.bundle")});
  EXPECT_SAYS(warm.out, "2 entries, 1 tuning decision");

  const Daemon deployed = serving(dir.path("app.bundle"));
  EXPECT_EQ(decide(deployed, candidate_request(), usual_space(), {1024}), "3000 found");
  EXPECT_EQ(listed(deployed).at(0).at("origin"), "bundle");
  EXPECT_ERROR(decide(deployed), not_found, "no decision for k.cu:candidate on Fake 90",
               "--no-compile");
}

TEST_F(Decisions, OfAnEarlierReleaseStillServe) {
  const Daemon deployed = serving(KILN_FIXTURES "/tuned.bundle");
  EXPECT_EQ(decide(deployed), "3000 found");

  std::filesystem::copy(KILN_FIXTURES "/tuned.cache", dir.path(),
                        std::filesystem::copy_options::recursive);
  EXPECT_EQ(listed(Daemon({"--cache-dir", dir.path()})).at(0).at("winner").at("config").at("NS"),
            "3000");
}

TEST_F(Decisions, TakeTheirSpaceFromAManifest) {
  dir.write("acme/k.cu", candidate_source);
  dir.write("acme/kiln.yaml", R"(
kernels:
  k:
    entry: candidate<${NS} * ${SCALE}, 0>
    parameters: {SCALE: 1}
    launch: {block: 32, shared_bytes: 16}
    tune:
      space:
        NS: [9000, 3000, 5000]
        FLAG: ["-w", "--use_fast_math"]
      restrictions: [NS != 3000 || KILN_HAS_TMA && SCALE == 1]
      block: [NS / 100, 2]
      flags: ["${FLAG}", "-DALSO=${NS}"]
)");
  const Daemon own({"--library", dir.path("acme")});
  Request request{.source = Source::library("k")};
  EXPECT_EQ(own.client().kernel(request).info().name, "candidate<9000 * 1, 0>");
  const Tuner tuner = own.client().autotune(request);
  const Tuned& tuned = data.tune(tuner);
  EXPECT_EQ(to_string(tuned.config), "SCALE=1 NS=3000 FLAG=-w");
  EXPECT_EQ(tuned.trials.size(), 6);
  EXPECT_EQ(tuned.kernel.artifact().launch_defaults().block, Dim3(30, 2));
  EXPECT_EQ(tuned.kernel.artifact().launch_defaults().shared_bytes, 16);

  const Tuner narrowed =
      own.client().autotune(request, {.restrictions = {"NS > 3000"}, .block = "64"});
  EXPECT_EQ(data.tune(narrowed).config["NS"], 5000);
  EXPECT_EQ(data.tune(narrowed).kernel.artifact().launch_defaults().block, Dim3(64));

  request.without = {"tma"};
  EXPECT_EQ(decide(own, request, {}), "5000 searched");
  request = {.source = Source::library("k"), .defines = {"SCALE=2", "FLAG=-w"}};
  EXPECT_EQ(decide(own, request, {}), "5000 searched");
  std::string manifest = read_text(dir.path("acme/kiln.yaml"));
  dir.write("acme/kiln.yaml", manifest.replace(manifest.find("16}"), 2, "320"));
  EXPECT_EQ(decide(own, request, {}), "5000 searched");
}

}  // namespace
}  // namespace kiln::test
