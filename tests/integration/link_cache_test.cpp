// Links in the cache, in libraries, in bundles and in recordings.

#include <gtest/gtest.h>

#include <filesystem>
#include <future>

#include "base/file.hpp"
#include "base/text.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/linking.hpp"

namespace kiln::test {
namespace {

class LinkCache : public ::testing::Test {
 protected:
  // Its kernel stores the sum of a header's N, which only a macro names, and of an object's 100.
  Request write_project(const std::string& folder) {
    dir.write(folder + "/k.cu", stores_value);
    dir.write(folder + "/far/n.h", "#define N 1\n");
    dir.write(
        folder + "/far/value.cu",
        "#define NAME \"n.h\"\n#include NAME\n__device__ int rest();\n" + giving("N + rest()"));
    write_object(folder, 100);
    Request request = file_request(dir.path(folder + "/k.cu"));
    request.link = {Source::file(dir.path(folder + "/far/value.cu")),
                    Source::file(dir.path(folder + "/rest.ltoir"))};
    return request;
  }

  void write_object(const std::string& folder, int value) {
    Request request =
        text_request(concat("__device__ int rest() { return ", value, "; }\n"), "sm_75");
    request.emit = "ltoir";
    dir.write(folder + "/rest.ltoir", maker_.client().compile(request).code());
  }

  // `whole` is that project. `open` lacks `value`, and `launcher` needs the device runtime.
  std::string write_library() {
    write_project("lib");
    dir.write("lib/launcher.cu",
              "__global__ void c() {}\n__global__ void p() { c<<<1, 1>>>(); }\n");
    dir.write("lib/kiln.yaml",
              "kernels:\n  whole: {source: k.cu, entry: k, link: [far/value.cu, rest.ltoir]}\n"
              "  open: {source: k.cu, link: rest.ltoir}\n");
    return dir.path("lib");
  }

  static Request named(const char* name, std::vector<Source> link = {}) {
    return {.source = Source::library(name), .target = "sm_90a", .link = std::move(link)};
  }

  static Daemon serving_only(const std::string& bundle) {
    return Daemon({"--bundle", bundle, "--no-compile", "--no-toolkit-search"}, {"KILN_TOOLKIT="});
  }

  TempDir dir;

 private:
  Daemon maker_;
};

TEST_F(LinkCache, OnlyWhatHasChangedIsBuiltAgain) {
  const Daemon daemon;
  const Client client = daemon.client();
  Request request = write_project("a");
  std::uint64_t before = 0;
  const auto expect = [&](int value, std::uint64_t tasks) {
    EXPECT_TRUE(stores(client.compile(request), value)) << value;
    const std::uint64_t now = daemon.stats().compiles;
    EXPECT_EQ(now - std::exchange(before, now), tasks) << value;
  };
  expect(101, 4);
  expect(101, 0);
  dir.write("a/far/n.h", "#define N 2\n");
  expect(102, 2);
  write_object("a", 200);
  expect(202, 1);
  dir.write("a/k.cu", "__device__ int value();\n" + storing("value() + 1000"));
  expect(1202, 2);
  std::swap(request.link[0], request.link[1]);
  expect(1202, 1);
  request = write_project("elsewhere");
  expect(101, 0);
}

TEST_F(LinkCache, AHitIsNotTakenOnceAHeaderThatAnyInputProbedForExists) {
  const auto probing = [](const std::string& name) {
    return concat("#define NAME \"", name,
                  ".h\"\n#if __has_include(NAME)\n#include NAME\n#else\n#define ", name,
                  " 0\n#endif\n");
  };
  Request request = file_request(
      dir.write("a/k.cu", probing("A") + "__device__ int value();\n" + storing("A + value()")));
  request.link = {Source::file(dir.write("b/value.cu", probing("B") + giving("B")))};
  const Daemon daemon;
  const Client client = daemon.client();
  EXPECT_TRUE(stores(client.compile(request), 0));
  dir.write("b/B.h", "#define B 10\n");
  EXPECT_TRUE(stores(client.compile(request), 10));
  dir.write("a/A.h", "#define A 1\n");
  EXPECT_TRUE(stores(client.compile(request), 11));
}

TEST_F(LinkCache, NeitherASnapshotNorTheClockMakesALinkStale) {
  const Daemon daemon;
  const Client client = daemon.client();
  Request request = linking("", {Source::file(dir.write("value.cu", giving("1")))});
  request.source = Source::text(stores_value).snapshot();
  EXPECT_TRUE(stores(client.compile(request), 1));
  dir.write("value.cu", giving("2"));
  EXPECT_TRUE(stores(client.compile(request), 2));

  dir.write("value.cu", giving("__TIME__[7]"));
  const std::string first(client.compile(request).code());
  EXPECT_TRUE(eventually([&] { return client.compile(request).code() != first; }));
}

TEST_F(LinkCache, EightClientsCauseOneTaskEachAndTheInputsCompileSideBySide) {
  const Daemon daemon({"--jobs=2"});
  const Request request = linking(bulk() + stores_value, {Source::text(bulk() + giving("3"))});
  std::vector<std::future<Artifact>> calls;
  calls.reserve(8);
  for (int i = 0; i < 8; ++i)
    calls.push_back(
        std::async(std::launch::async, [&] { return daemon.client().compile(request); }));
  for (auto& call : calls) EXPECT_TRUE(stores(call.get(), 3));
  EXPECT_EQ(daemon.stats().compiles, 3);

  // Neither of these ends, so both can have begun only side by side.
  const Client waiting = daemon.client();
  waiting.prefetch({linking(runaway(1), {Source::text(runaway(2))})});
  EXPECT_TRUE(eventually([&] { return daemon.stats().compiles == 5; }));
}

TEST_F(LinkCache, ADamagedEntryOfAnInputOrOfTheLinkIsBuiltAgain) {
  Daemon daemon;
  const Request request = linking(stores_value, {Source::text(giving("9"))});
  const std::string code(daemon.client().compile(request).code());
  Words entries;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(daemon.cache_dir() + "/entries")) {
    if (entry.is_regular_file()) entries.push_back(entry.path());
  }
  ASSERT_EQ(entries.size(), 3);
  for (const std::string& path : entries) {
    daemon.stop();
    std::string bytes = read_text(path);
    bytes[bytes.size() / 2] ^= 1;
    write_file(path, bytes);
    daemon.start();
    EXPECT_TRUE(daemon.client().compile(request).code() == code);
    EXPECT_EQ(daemon.stats().compiles, 1);
  }
}

TEST_F(LinkCache, AManifestLinksItsFilesAndTheRequestsToo) {
  const Daemon daemon({"--library", write_library()});
  const Client client = daemon.client();
  EXPECT_TRUE(stores(client.compile(named("whole")), 101));
  dir.write("lib/far/n.h", "#define N 2\n");
  write_object("lib", 200);
  EXPECT_TRUE(stores(client.compile(named("whole")), 202));
  EXPECT_TRUE(stores(client.compile(named("open", {Source::text("__device__ int rest();\n" +
                                                                giving("rest() + 5"))})),
                     205));
  EXPECT_ERROR(client.compile(named("open")), compile_failed, "value() is used in k.cu");

  dir.write("lib/far/n.h", "#define N unknown\n");
  EXPECT_ERROR(client.compile(named("whole")), compile_failed, dir.path("lib/far/value.cu:4"));
  std::filesystem::remove(dir.path("lib/rest.ltoir"));
  EXPECT_ERROR(client.compile(named("whole")), not_found, "rest.ltoir");
}

TEST_F(LinkCache, ABundleServesLinksWithNoToolkitAndItsPartsServeNewLinks) {
  const Request files = write_project("app");
  const std::string bundle = dir.path("bundle");
  {
    const Daemon daemon({"--library", write_library()});
    ASSERT_EQ(daemon.kiln({"warm", "whole", "launcher", "--target=sm_90a", "-o", bundle}).status,
              0);
    ASSERT_EQ(daemon
                  .kiln({"warm", "k.cu", "--link", "far/value.cu", "--link", "rest.ltoir",
                         "--target=sm_90a", "-o", dir.path("files")},
                        dir.path("app"))
                  .status,
              0);
    ASSERT_EQ(daemon
                  .kiln({"warm", "open", "--link", dir.write("one.cu", giving("1")),
                         "--target=sm_90a", "-o", dir.path("open")})
                  .status,
              0);
  }
  std::filesystem::remove_all(dir.path("lib"));

  const Daemon by_name = serving_only(bundle);
  const Artifact whole = by_name.client().compile(named("whole"));
  EXPECT_EQ(whole.origin(), Origin::bundle);
  EXPECT_TRUE(stores(whole, 101));
  EXPECT_EQ(by_name.client().compile(named("launcher")).kernels().size(), 2);

  const Daemon by_files = serving_only(dir.path("files"));
  EXPECT_TRUE(stores(by_files.client().compile(files), 101));
  write_object("app", 200);
  EXPECT_ERROR(by_files.client().compile(files), not_found, "the link of k.cu",
               "rest.ltoir has changed");
  dir.write("app/far/n.h", "#define N 2\n");
  EXPECT_ERROR(by_files.client().compile(files), not_found, "no code for value.cu",
               "n.h has changed");

  const Daemon with_toolkit({"--bundle", dir.path("open")});
  const Artifact mine = with_toolkit.client().compile(
      named("open", {Source::text("__device__ int rest();\n" + giving("rest() + 5"))}));
  EXPECT_TRUE(stores(mine, 105));
  EXPECT_EQ(mine.kernels().at(0).parameter_names, Words{"out"});
  EXPECT_EQ(with_toolkit.stats().compiles, 2);
}

TEST_F(LinkCache, ARecordingReplaysLinksForAnotherTargetWithNoFiles) {
  Request files = write_project("app");
  Request library = named("whole");
  {
    const Daemon daemon({"--library", write_library(), "--record", dir.path("recording")});
    std::ignore = daemon.client().compile_all({files, library,
                                               linking(stores_value, {Source::text(giving("1"))}),
                                               linking(stores_value, {Source::text(giving("2"))})});
  }
  std::filesystem::remove_all(dir.path("lib"));
  const Finished replay = Daemon().kiln(
      {"warm", "--replay", dir.path("recording"), "--target=sm_80", "-o", dir.path("bundle")});
  ASSERT_EQ(replay.status, 0) << replay.err;

  const Daemon daemon = serving_only(dir.path("bundle"));
  Request second = linking(stores_value, {Source::text(giving("2"))});
  files.target = library.target = second.target = "sm_80";
  EXPECT_TRUE(stores(daemon.client().compile(files), 101));
  EXPECT_TRUE(stores(daemon.client().compile(library), 101));
  EXPECT_TRUE(stores(daemon.client().compile(second), 2));
}

}  // namespace
}  // namespace kiln::test
