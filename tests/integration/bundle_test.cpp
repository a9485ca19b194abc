// Bundles, and the daemon that serves them with no compiler.

#include <gtest/gtest.h>

#include <filesystem>

#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/sample_library.hpp"

namespace kiln::test {
namespace {

class Bundle : public ::testing::Test {
 protected:
  // Makes a bundle in a daemon, and from files, that are gone afterwards.
  std::string make(const std::string& name, Words arguments, const Words& daemon_flags = {}) {
    const TempDir checkout;
    Words flags = {"--library", write_sample_library(checkout, "lib")};
    flags.insert(flags.end(), daemon_flags.begin(), daemon_flags.end());
    write_project(checkout);
    arguments.insert(arguments.begin(), {"warm", "-o", dir.path(name)});
    const Finished finished = Daemon(flags).kiln(arguments, checkout.path());
    EXPECT_EQ(finished.status, 0) << finished.err;
    return dir.path(name);
  }

  static Request write_project(const TempDir& where) {
    where.write("n.h", "#define N 3\n");
    return file_request(where.write("k.cu", "#define NAME \"n.h\"\n#include NAME\n" + sized("N")));
  }

  static std::unique_ptr<Daemon> serve(const std::string& bundle, Words flags = {}) {
    flags.insert(flags.end(), {"--bundle", bundle, "--no-compile", "--no-toolkit-search"});
    return std::make_unique<Daemon>(flags, Words{"KILN_TOOLKIT="});
  }

  TempDir dir;
};

TEST_F(Bundle, ServesNamesAndFilesWithNoToolkitCacheOrLibrary) {
  const auto daemon =
      serve(make("all", {"--all", "acme", "saxpy", "k.cu", "--target=sm_75,sm_86,sm_90a"}));
  const Client client = daemon->client();

  const Artifact pad = client.compile(sample_request("pad", "sm_90a", {"N=2"}));
  EXPECT_EQ(pad.origin(), Origin::bundle);
  EXPECT_EQ(size_in(pad), 112);
  EXPECT_EQ(pad.variant(), "cluster");
  EXPECT_EQ(pad.launch_defaults().cluster.x, 2);
  EXPECT_EQ(size_in(client.compile(sample_request("acme:pad", "sm_75"))), 11);
  EXPECT_EQ(size_in(client.compile(sample_request("plain", "sm_86"))), 5);
  EXPECT_EQ(client.compile(sample_request("saxpy", "sm_86")).target(), "sm_86");
  EXPECT_EQ(size_in(client.compile(write_project(dir))), 3);
  EXPECT_SAYS(daemon->kiln({"list"}).out, "pad", "acme", "cluster, portable");

  EXPECT_EQ(daemon->stats().compiles, 0);
  EXPECT_EQ(daemon->stats().cache_bytes, 0);
  const Finished doctor = run(daemon->command({"doctor"}), {"CUDA_VISIBLE_DEVICES="});
  EXPECT_EQ(doctor.status, 0) << doctor.out;
  EXPECT_SAYS(doctor.out, "NVRTC", "none", "Bundles", "--no-compile");
}

TEST_F(Bundle, HasTheSameBytesWhateverTheFolderTheOrderAndTheCache) {
  const std::string first =
      make("first", {"--all", "acme", "k.cu", "normalize", "--target=sm_80,sm_90a"});
  const std::string again =
      read_text(make("second", {"normalize", "k.cu", "--all", "acme", "--target=sm_90a,sm_80"},
                     {"--jobs=1", "--cache-dir", dir.path("cache")}));
  EXPECT_TRUE(read_text(first) == again);
  EXPECT_TRUE(
      read_text(make("second", {"normalize", "k.cu", "--all", "acme", "--target=sm_90a,sm_80"},
                     {"--cache-dir", dir.path("cache")})) == again);
}

TEST_F(Bundle, AMissSaysWhatWasAskedForAndHowTheNearestEntryDiffers) {
  const auto daemon = serve(make("some", {"pad", "k.cu", "--target=sm_86,sm_90a"}));
  const Client client = daemon->client();
  EXPECT_ERROR(client.compile(sample_request("pad", "sm_86", {"N=3"})), not_found,
               "There is no code for pad for sm_86 with --define-macro=N=3",
               "nearest entry is narrow.cu for sm_86", "--define-macro=N=3 is new",
               "--define-macro=N=1 is gone", "--no-compile");
  EXPECT_ERROR(client.compile(sample_request("pad", "sm_89")), not_found,
               "the target is sm_89, not sm_86");
  EXPECT_ERROR(client.compile(sample_request("saxpy", "sm_86")), not_found,
               "No bundle has an entry for saxpy.cu");

  Request project = write_project(dir);
  project.toolchain = "12";
  EXPECT_ERROR(client.compile(project), not_found, "pins NVRTC 12, not 13.");
  project.toolchain = "13";
  EXPECT_EQ(size_in(client.compile(project)), 3);
  dir.write("n.h", "#define N 4\n");
  EXPECT_ERROR(client.compile(project), not_found,
               "k.cu for sm_90a, but in this request " + dir.path("n.h") + " has changed.");
}

TEST_F(Bundle, YieldsToALiveLibraryAndNeverToTheBuiltInOne) {
  const std::string bundle = make("some", {"plain", "--target=sm_86"});
  const Daemon daemon({"--bundle", bundle, "--library", write_sample_library(dir, "renamed")});
  EXPECT_EQ(daemon.client().compile(sample_request("plain", "sm_86")).origin(), Origin::bundle);
  dir.write("renamed/five.h", "#define FIVE 6\n");
  EXPECT_EQ(size_in(daemon.client().compile(sample_request("plain", "sm_86"))), 6);

  dir.write("renamed/saxpy.cu", sized("7"));
  ASSERT_EQ(daemon.kiln({"warm", "saxpy", "--target=sm_86", "-o", dir.path("own")}).status, 0);
  const Daemon without_library({"--bundle", bundle, "--bundle", dir.path("own")});
  EXPECT_EQ(size_in(without_library.client().compile(sample_request("saxpy", "sm_86"))), 7);
  EXPECT_ERROR(without_library.client().compile(sample_request("saxpy", "sm_80")), not_found,
               "--library");
  EXPECT_EQ(without_library.client().compile(sample_request("builtin:saxpy", "sm_80")).origin(),
            Origin::compiled);
}

TEST_F(Bundle, ADaemonThatDoesNotCompileStillServesItsToolkitsCache) {
  const Daemon builder;
  std::ignore = builder.client().compile(text_request(sized("1")));
  const Daemon serving({"--no-compile", "--cache-dir", builder.cache_dir()});
  EXPECT_EQ(serving.client().compile(text_request(sized("1"))).origin(), Origin::disk);
  EXPECT_ERROR(serving.client().compile(text_request(sized("2"))), not_found, "--no-compile");
}

TEST_F(Bundle, ThatIsDamagedKeepsTheDaemonFromStartingAndIsNamed) {
  const std::string whole = read_text(make("whole", {"pad", "--target=sm_86"}));
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 1;
  for (const auto& [bytes, why] :
       {std::pair(whole.substr(0, whole.size() - 1), "truncated"), std::pair(flipped, "damaged")}) {
    const std::string path = dir.write("bad", bytes);
    const Finished by_hand =
        run({built("bin/kilnd"), "--socket", dir.path("socket"), "--bundle", path});
    EXPECT_EQ(by_hand.status, 1);
    EXPECT_SAYS(by_hand.err, "The bundle " + path, why);
    EXPECT_SAYS(
        run({built("bin/kiln"), "list"}, {"XDG_RUNTIME_DIR=" + dir.path(), "KILN_BUNDLE=" + path})
            .err,
        path, why);
  }
}

TEST_F(Bundle, NeverOverwritesAnotherKindOfFileNorHoldsASourceThatReadsTheClock) {
  const Daemon daemon;
  const std::string source = dir.write("k.cu", storing("__TIME__[7]"));
  EXPECT_SAYS(daemon.kiln({"warm", "saxpy", "--target=sm_80", "-o", source}).err,
              "is not a bundle");
  EXPECT_SAYS(daemon.kiln({"warm", "saxpy", "--target=sm_80", "-o", dir.path("absent/out")}).err,
              "absent/out");
  EXPECT_EQ(daemon.stats().compiles, 0);

  const Finished finished = daemon.kiln({"warm", source, "--target=sm_80", "-o", dir.path("out")});
  EXPECT_EQ(finished.status, 1);
  EXPECT_SAYS(finished.err, "cannot be bundled", "was not written");
  EXPECT_FALSE(std::filesystem::exists(dir.path("out")));
}

}  // namespace
}  // namespace kiln::test
