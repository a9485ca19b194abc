// `kiln warm`, recordings, `kiln cache`, and the note that says why a kernel missed.

#include <gtest/gtest.h>

#include <filesystem>
#include <future>

#include <nlohmann/json.hpp>

#include "base/file.hpp"
#include "base/text.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/sample_library.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

json report(const Daemon& daemon, Words arguments, int status = 0) {
  arguments.emplace_back("--json");
  const Finished finished = daemon.kiln(arguments);
  EXPECT_EQ(finished.status, status) << finished.err;
  return json::parse(finished.out);
}

std::string counts(const json& summary) {
  std::string text;
  for (const char* name : {"compiled", "cached", "skipped", "failed"})
    text += summary.at(name).dump() + ' ';
  return text;
}

class Warm : public ::testing::Test {
 protected:
  TempDir dir;
  Daemon daemon{{"--library", write_sample_library(dir, "lib")}};
};

TEST_F(Warm, AllCoversEveryListedValueAndTargetAndASecondRunCompilesNothing) {
  const Words all = {"warm", "--all", "acme", "--target", "sm_80,sm_90a"};
  EXPECT_EQ(counts(report(daemon, all)), "11 0 1 0 ");
  daemon.restart();
  EXPECT_EQ(counts(report(daemon, all)), "0 11 1 0 ");
  EXPECT_EQ(size_in(daemon.client().compile(sample_request("pad", "sm_90a", {"EXTRA=20", "N=2"}))),
            122);
  EXPECT_EQ(daemon.stats().compiles, 0);
  EXPECT_EQ(counts(report(daemon, {"warm", "--all", "acme", "-DN=2", "--target=sm_80"})),
            "0 3 1 0 ");
}

TEST_F(Warm, GoesOnPastFailuresInPlainLinesAndEndsWithASummary) {
  dir.write("bad.cu", storing("absent"));
  dir.write("good.cu", "#include <n.h>\n" + sized("N"));
  dir.write("include/n.h", "#define N 3\n");
  const Finished finished = daemon.kiln({"warm", "bad.cu", "gone.cu", "nothing", "hopper",
                                         "good.cu", "pad", "-Iinclude", "--target=sm_80"},
                                        dir.path());
  EXPECT_EQ(finished.status, 1);
  EXPECT_SAYS(finished.err, "[6/6] ", "good.cu for sm_80: compiled\n", "bad.cu:1: error",
              "Cannot read gone.cu", "No variant of hopper");
  EXPECT_EQ(finished.err.find_first_of("\r\033"), std::string::npos);
  EXPECT_SAYS(finished.out, "2 compiled, 0 cached, 0 skipped, 4 failed",
              "Failed: nothing for sm_80");

  EXPECT_EQ(daemon.kiln({"warm", "--target=sm_80"}).status, 2);
  EXPECT_SAYS(daemon.kiln({"warm", "pad", "--target=sm_80,hopper"}).err,
              "'hopper' is not a target");
}

TEST_F(Warm, DrawsABarWithAnEstimateOnATerminal) {
  const std::string command =
      join(daemon.command({"warm", "--all", "pad", "--target=sm_80"}), "' '");
  const Finished finished =
      run({"script", "-qec", "'" + command + "'", "/dev/null"}, {"TERM=xterm"});
  EXPECT_SAYS(finished.out, "\r[------------------------] 0/4",
              "\r[######------------------] 1/4, about ", " left", "\r\033[K4 compiled");
  EXPECT_EQ(finished.out.find("[1/4]"), std::string::npos);
}

TEST_F(Warm, PutsBackOnDiskWhatOnlyMemoryStillHas) {
  std::ignore = daemon.client().compile(sample_request("pad", "sm_80"));
  fs::remove_all(daemon.cache_dir());
  EXPECT_EQ(counts(report(daemon, {"warm", "pad", "--target=sm_80"})), "0 1 0 0 ");
  daemon.restart();
  EXPECT_EQ(daemon.client().compile(sample_request("pad", "sm_80")).origin(), Origin::disk);
}

TEST(WarmOrder, AnInteractiveRequestGoesAheadAndTakesAlongTheWarmUpThatItJoins) {
  const TempDir dir;
  const Daemon daemon({"--jobs", "1"});
  const HeldCompile held(daemon);
  for (const char* name : {"a.cu", "b.cu", "c.cu"}) dir.write(name, sized("1"));
  const Program first(daemon.command({"warm", "--target=sm_90a", dir.path("a.cu")}));
  held.wait_for_start();
  Program second(daemon.command({"warm", "--target=sm_90a", dir.path("b.cu")}));
  ASSERT_TRUE(daemon.wait_for_log("Queued b.cu"));
  const Program third(daemon.command({"warm", "--target=sm_90a", dir.path("c.cu")}));
  ASSERT_TRUE(daemon.wait_for_log("Queued c.cu"));

  auto own = std::async([&] { return daemon.client().compile(text_request(sized("2"))); });
  ASSERT_TRUE(daemon.wait_for_log("Queued source.cu"));
  auto joining =
      std::async([&] { return daemon.client().compile(file_request(dir.path("c.cu"))); });
  ASSERT_TRUE(daemon.wait_for_log("Joining"));
  held.release();

  EXPECT_EQ(own.get().origin(), Origin::compiled);
  EXPECT_EQ(joining.get().origin(), Origin::joined);
  EXPECT_EQ(second.wait().status, 0);
  const std::string log = daemon.program().err_so_far();
  EXPECT_LT(log.find("Compiled source.cu"), log.find("Compiled b.cu"));
  EXPECT_LT(log.find("Compiled c.cu"), log.find("Compiled b.cu"));
}

class Recording : public ::testing::Test {
 protected:
  // A file whose header only a macro names, so that it takes two requests.
  Request write_project(const std::string& root) {
    dir.write(root + "/n.h", "#define N (3 + KILN_HAS_CLUSTERS)\n");
    return file_request(
        dir.write(root + "/k.cu", "#define NAME \"n.h\"\n#include NAME\n" + sized("N")));
  }

  TempDir dir;
  std::string file = dir.path("requests.rec");
};

TEST_F(Recording, ReplaysWithTheFilesAndTheLibraryGoneForTheRecordedTargetsOrOthers) {
  {
    Daemon recording({"--record", file, "--library", write_sample_library(dir, "lib")});
    const std::vector requests = {write_project("project"),
                                  sample_request("pad", "sm_90a", {"N=7"}),
                                  sample_request("saxpy", "sm_90a")};
    std::ignore = recording.client().compile_all(requests);
    EXPECT_ERROR(recording.client().compile(text_request(storing("absent"))), compile_failed,
                 "absent");
    const std::string once = read_text(file);
    recording.restart();
    std::ignore = recording.client().compile_all(requests);
    EXPECT_TRUE(read_text(file) == once);
    std::ignore = recording.client().compile(text_request(sized("9"), "sm_86"));
  }
  fs::remove_all(dir.path("project"));
  fs::remove_all(dir.path("lib"));

  const Daemon builder;
  EXPECT_EQ(counts(report(builder, {"warm", "--replay", file})), "4 0 1 0 ");
  EXPECT_EQ(builder.client().compile(text_request(sized("9"), "sm_86")).origin(), Origin::memory);
  const std::string bundle = dir.path("out.bundle");
  EXPECT_EQ(counts(report(builder, {"warm", "--replay", file, "--target=sm_75", "-o", bundle})),
            "4 0 1 0 ");

  const Daemon serving({"--bundle", bundle, "--no-compile", "--no-toolkit-search"},
                       {"KILN_TOOLKIT="});
  Request project = write_project("elsewhere");
  project.target = "sm_75";
  EXPECT_EQ(size_in(serving.client().compile(project)), 3);
  const Artifact pad = serving.client().compile(sample_request("pad", "sm_75", {"N=7"}));
  EXPECT_EQ(pad.variant(), "portable");
  EXPECT_EQ(size_in(pad), 17);
}

TEST_F(Recording, ReplaysALibraryAsItWasLastAndNeverGuessesAtAHeaderThatItLacks) {
  const Daemon recording({"--record", file, "--library", write_sample_library(dir, "lib")});
  const auto ask_with = [&](const char* sum, const char* define) {
    dir.write("lib/sum.h", concat("#define SUM (N + ", sum, ")\n"));
    std::ignore = recording.client().compile(sample_request("pad", "sm_80", {define}));
  };
  ask_with("30", "N=1");
  ask_with("40", "N=2");
  ask_with("30", "N=1");
  const Daemon builder;
  const auto replay = [&] {
    EXPECT_EQ(builder.kiln({"warm", "--replay", file, "-o", dir.path("out")}).status, 0);
    return Daemon({"--bundle", dir.path("out"), "--no-compile"})
        .client()
        .compile(sample_request("pad", "sm_80", {"N=2"}));
  };
  EXPECT_EQ(size_in(replay()), 32);

  std::string manifest = read_text(dir.path("lib/kiln.yaml"));
  dir.write("lib/kiln.yaml", manifest.replace(manifest.find("block: 32"), 9, "block: 96"));
  ask_with("30", "N=1");
  EXPECT_EQ(replay().launch_defaults().block.x, 96);

  fs::remove(file);
  dir.write("lib/tuning.h", "");
  dir.write("lib/tuned.cu",
            "#define NAME \"tuning.h\"\n#if KILN_HAS_CLUSTERS\n#if "
            "__has_include(NAME)\n#endif\n#endif\n" +
                sized("1"));
  ask_with("30", "N=1");
  std::ignore = recording.client().compile(sample_request("tuned", "sm_80"));
  const std::string good_bundle = read_text(dir.path("out"));
  const Finished other_target =
      builder.kiln({"warm", "--replay", file, "--target=sm_90a", "-o", dir.path("out")});
  EXPECT_SAYS(other_target.err, "tuned reads tuning.h", "left as it is");
  EXPECT_SAYS(other_target.out, "1 compiled, 0 cached, 0 skipped, 1 failed");
  EXPECT_TRUE(read_text(dir.path("out")) == good_bundle);
  EXPECT_SAYS(builder.kiln({"warm", "--replay", file, "--toolchain=99"}).err, "pins toolchain 99");
  EXPECT_EQ(builder.kiln({"warm", "--replay", file, "-DN=1"}).status, 2);
}

TEST_F(Recording, LeavesOutTheTrialsOfDoctor) {
  const Daemon recording({"--record", file});
  std::ignore = recording.client().compile(text_request(sized("1")));
  EXPECT_SAYS(recording.kiln({"doctor"}).out, "compile for sm_");
  EXPECT_EQ(counts(report(recording, {"warm", "--replay", file, "-o", dir.path("out")})),
            "0 1 0 0 ");
}

TEST_F(Recording, KeepsWhatADaemonThatCannotCompileMissedAndIsSharedByDaemons) {
  const Daemon serving({"--record", file, "--no-compile"});
  const Daemon other({"--record", file});
  const auto request = [](const char* size) {
    Request made = text_request("#include \"shared.h\"\n" + sized(size));
    made.source = made.source.with_header("shared.h", "#define N 3\n");
    return made;
  };
  EXPECT_ERROR(serving.client().compile(request("N")), not_found, "--no-compile");
  std::ignore = other.client().compile(request("N + 1"));
  EXPECT_ERROR(serving.client().compile(request("N + 2")), not_found, "--no-compile");
  EXPECT_ERROR(serving.client().compile(request("N + 3")), not_found, "--no-compile");
  EXPECT_ERROR(serving.client().compile(request("absent")), not_found, "--no-compile");
  EXPECT_EQ(counts(report(other, {"warm", "--replay", file})), "3 1 1 0 ");
}

TEST_F(Recording, ThatIsDamagedIsRefusedByNameAndLeftAsItIs) {
  const Daemon daemon({"--record", file});
  std::ignore = daemon.client().compile(text_request(sized("1")));
  const std::string first = read_text(file);
  std::ignore = daemon.client().compile(text_request(sized("2")));
  const std::string whole = read_text(file);
  std::string flipped = whole;
  flipped.back() ^= 1;

  for (const std::string& bytes :
       {whole.substr(0, first.size()), flipped, std::string("my notes\n")}) {
    const std::string damaged = dir.write("damaged.rec", bytes);
    for (const Finished& finished :
         {daemon.kiln({"warm", "--replay", damaged, "--target=sm_80"}),
          run({built("bin/kilnd"), "--socket", dir.path("socket"), "--record", damaged})}) {
      EXPECT_EQ(finished.status, 1);
      EXPECT_SAYS(finished.err, "The recording " + damaged + " cannot be used");
    }
    EXPECT_TRUE(read_text(damaged) == bytes);
  }
  EXPECT_EQ(daemon.stats().compiles, 2);

  // A daemon that dies in mid-append leaves the old head, and part of a block.
  const std::string torn = dir.write("torn.rec", first + whole.substr(first.size(), 9));
  std::ignore = Daemon({"--record", torn}).client().compile(text_request(sized("3")));
  EXPECT_EQ(counts(report(daemon, {"warm", "--replay", torn})), "1 1 0 0 ");
}

TEST(WhyItMissed, NamesTheHeaderOptionTargetOrToolchainInTheReplyAndTheLog) {
  const TempDir dir;
  Daemon daemon;
  dir.write("n.h", "#define N 1\n");
  Request request = file_request(dir.write("k.cu", "#include \"n.h\"\n" + sized("N")));
  const auto note = [&] { return join(daemon.client().compile(request).notes(), "\n"); };
  EXPECT_EQ(note(), "");

  dir.write("n.h", "#define N 2\n");
  EXPECT_EQ(note(), "Compiled again, since " + dir.path("n.h") + " has changed.");
  EXPECT_SAYS(daemon.program().err_so_far(), "n.h has changed");
  EXPECT_EQ(note(), "");
  daemon.restart();
  request.flags = {"--use_fast_math"};
  EXPECT_EQ(note(), "Compiled again, since the option --use_fast_math is new.");
  request.target = "sm_80";
  EXPECT_EQ(note(), "Compiled again, since the target is sm_80, not sm_90a.");
  request.without = {"bf16"};
  EXPECT_EQ(note(), "Compiled again, since the feature bf16 is turned off.");
  request.toolchain = "12.9";
  EXPECT_SAYS(note(), "Compiled again, since the toolchain is NVRTC 12.9, not 13.");

  fs::remove_all(daemon.cache_dir() + "/entries");
  daemon.restart();
  EXPECT_SAYS(note(), "evicted, removed or damaged");
  request.source = Source::file(dir.write("k.cu", "__global__ void another() {}"));
  EXPECT_EQ(note(), "");
}

class CacheCommand : public ::testing::Test {
 protected:
  CacheCommand() {
    for (const char* name : {"a", "b", "c"}) keys.push_back(compile(name).key());
  }

  [[nodiscard]] Artifact compile(const std::string& name) const {
    return daemon.client().compile(
        {.source = Source::text(sized("1"), name + ".cu"), .target = "sm_80"});
  }
  [[nodiscard]] std::string path_of(const std::string& key) const {
    return concat(daemon.cache_dir(), "/entries/", key.substr(0, 2), "/", key);
  }
  [[nodiscard]] std::string listed() const {
    std::string sources;
    const json listing = report(daemon, {"cache", "ls"});
    for (const json& entry : listing.at("entries"))
      sources += entry.at("source").get<std::string>().at(0);
    return sources;
  }

  Daemon daemon;
  Words keys;
};

TEST_F(CacheCommand, ListsByLastUseAndPrunesBySizeAndAge) {
  std::ignore = compile("a");
  EXPECT_EQ(listed(), "acb");
  EXPECT_SAYS(daemon.kiln({"cache", "ls"}).out, keys[0].substr(0, 12) + "  a.cu", "sm_80",
              "s ago  k\n");

  fs::last_write_time(path_of(keys[2]), fs::file_time_type::clock::now() - std::chrono::days(3));
  EXPECT_EQ(report(daemon, {"cache", "prune", "--max-age", "4d"}).at("removed"), 0);
  EXPECT_EQ(report(daemon, {"cache", "prune", "--max-age", "2d"}).at("removed"), 1);
  EXPECT_EQ(listed(), "ab");
  const std::uint64_t bound = fs::file_size(path_of(keys[0])) * 3 / 2;
  EXPECT_LE(
      report(daemon, {"cache", "prune", "--max-size", std::to_string(bound)}).at("cache_bytes"),
      bound);
  EXPECT_EQ(listed(), "a");
  EXPECT_EQ(compile("b").origin(), Origin::compiled);

  for (const Words& wrong :
       {Words{"cache"}, Words{"cache", "prune"}, Words{"cache", "prune", "--max-age", "30"}}) {
    EXPECT_EQ(daemon.kiln(wrong).status, 2) << wrong.back();
  }
}

TEST_F(CacheCommand, VerifyRemovesDamageAndClearSparesOtherFiles) {
  EXPECT_EQ(report(daemon, {"cache", "verify"}).at("checked"), 3);
  fs::resize_file(path_of(keys[1]), 100);
  EXPECT_EQ(report(daemon, {"cache", "verify"}, 1).at("damaged"), json::array({keys[1]}));
  EXPECT_SAYS(daemon.kiln({"cache", "verify"}).out, "Checked 2 entries: 0 damaged");

  const std::string foreign = daemon.cache_dir() + "/entries/notes.txt";
  write_file(foreign, "mine");
  EXPECT_EQ(report(daemon, {"cache", "clear"}).at("removed"), 2);
  EXPECT_EQ(daemon.stats().cache_bytes, 0);
  EXPECT_EQ(read_text(foreign), "mine");
  EXPECT_EQ(compile("a").origin(), Origin::compiled);
}

}  // namespace
}  // namespace kiln::test
