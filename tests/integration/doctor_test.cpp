// `kiln doctor` with no GPU. tests/fake_driver/doctor_test.cpp has the cases with some.

#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>

#include <nlohmann/json.hpp>

#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"

namespace kiln::test {
namespace {

using nlohmann::json;

std::string doctor(const Daemon& daemon, int status, const Words& words = {"doctor"}) {
  const Finished finished = run(daemon.command(words), {"CUDA_VISIBLE_DEVICES="});
  EXPECT_EQ(finished.status, status) << finished.out;
  EXPECT_EQ(finished.err, "");
  return finished.out;
}

TEST(Doctor, ASoundMachineWithNoGpuPassesAndEachRunCompilesAnew) {
  const TempDir library;
  library.write("kiln.yaml", "name: acme\n");
  library.write("scale.cu", "__global__ void scale() {}");
  const Daemon daemon({"--cache-size", "3M", "--library", library.path()});
  const bool has_landlock = ::syscall(SYS_landlock_create_ruleset, nullptr, 0, 1) > 0;
  EXPECT_SAYS(doctor(daemon, 0), daemon.socket(), "sm_50 to sm_121, with headers",
              daemon.cache_dir() + ", 0 B of 3.0 MiB, writable", "acme, 1 kernel",
              has_landlock ? "confined by Landlock" : "Note: Compiles are not confined",
              "compile for sm_121 with NVRTC 12.9", "compile for sm_121 with nvcc 13.",
              "no kernel was run", "No problems found");

  const json report = json::parse(doctor(daemon, 0, {"doctor", "--json"}));
  EXPECT_EQ(report.at("ok"), true);
  EXPECT_EQ(report.at("devices"), json::array());
  EXPECT_EQ(report.at("problems"), json::array());
  const json& facts = report.at("daemon");
  EXPECT_EQ(facts.at("pid"), daemon.program().pid());
  EXPECT_EQ(
      facts.at("cache"),
      json({{"folder", daemon.cache_dir()}, {"bytes", 0}, {"limit", 3 << 20}, {"writable", true}}));
  std::size_t compilers = 0;
  for (const json& toolchain : facts.at("toolchains")) {
    compilers += toolchain.at("nvcc").is_null() ? 1U : 2U;
    EXPECT_EQ(toolchain.at("nvcc").is_null(), toolchain.at("host_compiler").is_null());
    EXPECT_TRUE(std::filesystem::is_directory(toolchain.at("folder").get<std::string>()));
    EXPECT_EQ(toolchain.at("confined"), has_landlock);
  }
  EXPECT_EQ(daemon.stats().compiles, 2 * compilers);
  EXPECT_EQ(daemon.stats().hits, 0U);
}

TEST(Doctor, TheCacheOfAGoodRunDoesNotHideABrokenCompiler) {
  const Daemon good;
  doctor(good, 0);
  const Daemon broken({"--cache-dir", good.cache_dir(), "--compile-timeout", "0.001"});
  EXPECT_SAYS(doctor(broken, 1), "FAILED", "Problem: Could not compile for sm_121",
              "Remedy: Check the daemon's --compile-timeout");
}

TEST(Doctor, EveryProblemComesWithItsRemedy) {
  const TempDir dir;
  dir.write("library/kiln.yaml", "kernels: 7\n");
  dir.write("toolkit/lib/libnvrtc.so.11", "not a library");
  dir.write("toolkit/lib/libnvrtc-builtins.so.11.8", "nor this");
  const Daemon daemon({"--library", dir.path("library"), "--toolkit", dir.path("toolkit"),
                       "--no-toolkit-search", "--cache-dir", dir.write("file", "") + "/cache"});
  EXPECT_SAYS(doctor(daemon, 1), "not writable", "Problem: Cannot use " + dir.path("toolkit"),
              "Remedy: Install that toolkit again");

  const json report = json::parse(doctor(daemon, 1, {"doctor", "--json"}));
  EXPECT_EQ(report.at("ok"), false);
  const json& problems = report.at("problems");
  ASSERT_EQ(problems.size(), 4U) << problems;
  EXPECT_SAYS(problems[1].dump(), "no usable NVRTC", "pip install");
  EXPECT_SAYS(problems[2].dump(), "cache cannot be written", "KILN_CACHE_DIR");
  EXPECT_SAYS(problems[3].dump(), "kiln.yaml:1", "Mend that library");

  std::filesystem::remove_all(dir.path("toolkit"));
  EXPECT_SAYS(doctor(daemon, 1), "toolkit is named as a toolkit, but holds no NVRTC");
}

TEST(Doctor, MissingHeadersAreAProblemOnlyInAToolchainThatIsChosen) {
  const Daemon whole;
  const json report = json::parse(doctor(whole, 0, {"doctor", "--json"}));
  const json& toolchains = report.at("daemon").at("toolchains");
  const TempDir bare;
  bare.link("lib", toolchains.at(1).at("folder"));

  EXPECT_SAYS(doctor(Daemon({"--no-toolkit-search", "--toolkit", bare.path()}), 1), ", no headers",
              "Problem: NVRTC 1", "Remedy: Install the CUDA runtime's and CCCL's headers");
  const std::string first = toolchains.at(0).at("folder").get<std::string>() + "/..";
  const Daemon both({"--no-toolkit-search", "--toolkit", bare.path(), "--toolkit", first});
  EXPECT_SAYS(doctor(both, 0), "Note: NVRTC 1", "has no headers");
}

TEST(Doctor, WithNoDaemonItStillReportsAndExitsWithThree) {
  const TempDir dir;
  Words command = {built("bin/kiln"),   "doctor", "--socket", dir.path("socket"),
                   "--connect-timeout", "0.01"};
  const Finished text = run(command);
  EXPECT_EQ(text.status, 3);
  EXPECT_SAYS(text.out, "Driver", "Problem: ", "Remedy: Run `kilnd --socket " + dir.path("socket"));

  command.emplace_back("--json");
  const Finished data = run(command);
  EXPECT_EQ(data.status, 3);
  EXPECT_EQ(json::parse(data.out).at("daemon"), nullptr);
  EXPECT_EQ(json::parse(data.out).at("ok"), false);
}

}  // namespace
}  // namespace kiln::test
