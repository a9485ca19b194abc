// No source text takes down the daemon, or holds up its other clients for long.

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <future>

#include "base/text.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/wire.hpp"

namespace kiln::test {
namespace {

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

// `line` for each level from 1, with the level for @ and the one below it for $.
std::string ladder(const std::string& line, int levels) {
  std::string all;
  for (int level = 1; level <= levels; ++level) {
    for (const char letter : line + '\n') {
      const bool is_mark = letter == '@' || letter == '$';
      all += is_mark ? std::to_string(letter == '@' ? level : level - 1) : std::string(1, letter);
    }
  }
  return all;
}

// Asks for `request` while another client compiles kernels of its own.
Artifact compile_beside_another_client(const Daemon& daemon, const Request& request) {
  auto hostile = std::async([&] { return daemon.client().compile(request); });
  const auto size = static_cast<unsigned>(daemon.stats().compiles + 1);
  EXPECT_EQ(size_in(daemon.client().compile(text_request(sized(std::to_string(size))))), size);
  return hostile.get();
}

TEST(HostileSources, WhatGrowsWithoutEndIsStoppedAtTheMemoryLimit) {
  const Daemon daemon({"--compile-memory=250M"});
  const Words sources = {
      runaway(), "#define M0 1+\n" + ladder("#define M@ M$ M$", 40) + storing("M40 1"),
      "__device__ __forceinline__ int f0(volatile int* p) { return *p; }\n" +
          ladder("__device__ __forceinline__ int f@(volatile int* p) { return f$(p) + f$(p + 1); }",
                 30) +
          storing("f30(out)"),
      // This one fails in a single allocation, before the daemon can see it grow.
      "__device__ char table[1ULL << 35] = {1};\n" + storing("table[*out]")};
  for (const std::string& source : sources) {
    EXPECT_ERROR(compile_beside_another_client(daemon, text_request(source)), limit_exceeded,
                 "memory limit of 250 MiB", "--compile-memory")
        << source.substr(0, 60);
  }
  EXPECT_TRUE(eventually([&] { return std::filesystem::is_empty(daemon.temp_dir()); }));
}

TEST(HostileSources, WhatRunsWithoutEndIsStoppedAtTheTimeLimit) {
  const Daemon daemon({"--compile-timeout=2"});
  const std::string source = "#define E0\n" + ladder("#define E@ E$ E$", 60) + "E60\n";
  EXPECT_ERROR(compile_beside_another_client(daemon, text_request(source + sized("1"))),
               limit_exceeded, "time limit of 2 s", "--compile-timeout");
}

TEST(HostileSources, DeepNestingIsStoppedAtTheStackLimit) {
  const Daemon daemon;
  const std::string parentheses = storing(repeated("(", 10'000) + "1" + repeated(")", 10'000));
  EXPECT_ERROR(compile_beside_another_client(daemon, text_request(parentheses)), limit_exceeded,
               "stack limit of 8 MiB");

  // NVRTC skips this, and Kiln's own parser looks into it for a kernel to suggest.
  const std::string namespaces = "#ifdef NEVER\n" + repeated("namespace{", 90'000) +
                                 "__global__ void k();" + repeated("}", 90'000) + "\n#endif\n";
  EXPECT_ERROR(compile_beside_another_client(daemon, text_request(namespaces)), compile_failed,
               "has no kernel");
}

TEST(HostileSources, AFloodOfWarningsIsCutAndKeepsTheErrorAfterIt) {
  const Daemon daemon;
  Request request = text_request(repeated("#warning " + std::string(1000, 'w') + '\n', 3000) +
                                 storing("misspelt"));
  request.strict = true;
  try {
    std::ignore = daemon.client().compile(request);
    ADD_FAILURE() << "It compiled";
  } catch (const Error& error) {
    EXPECT_LT(error.log().size(), 1'100'000);
    EXPECT_NE(error.log().find("limit of 1 MiB"), std::string::npos);
    EXPECT_NE(error.log().find("\"misspelt\" is undefined"), std::string::npos);
  }
}

TEST(HostileSources, ALongRunOfDirectivesIsNotCopiedForEachOfItsIncludes) {
  const Daemon daemon;
  const std::string comment = "/*" + std::string(std::size_t{8} << 20U, ' ') + "*/\n";
  Request request = text_request("");
  request.source =
      Source::text(comment + ladder("#define V@ 1\n#include \"empty.h\"", 64) + sized("5"))
          .with_header("empty.h", "");
  EXPECT_EQ(size_in(daemon.client().compile(request)), 5);
  EXPECT_LT(status_field(daemon.program().pid(), "VmHWM"), 64 * 8 * 1024) << "in KiB";
}

TEST(HostileSources, AManifestOfAliasesIsStoppedAtItsLimit) {
  const Daemon daemon;
  std::string manifest = "kernels:\n  k0: &k\n    variants:\n      - {name: v0, flags: &f [" +
                         repeated("-w,", 999) + "-w]}\n";
  manifest += ladder("      - {name: v@, flags: *f}", 1000) + ladder("  k@: *k", 1000);
  Wire wire(daemon);
  wire.greet();
  wire.send(1, proto::CompileRequest{.name = "acme:k1",
                                     .target = {.target = "sm_80"},
                                     .carried = {{"acme", "k1", manifest, {}}}});
  EXPECT_SAYS(wire.expect<proto::Failure>(1).message, "unpacks to more than the limit");
}

TEST(HostileSources, AnIncludeThatIsAFifoADeviceOrALoopIsAnError) {
  const Daemon daemon;
  const TempDir dir;
  ASSERT_EQ(::mkfifo(dir.path("fifo.h").c_str(), 0600), 0);
  dir.link("device.h", "/dev/zero");
  dir.link("loop.h", "loop.h");
  dir.link("here", ".");
  const auto compile = [&](const std::string& top) {
    Request request = file_request(dir.write("k.cu", top + '\n' + sized("1")));
    request.strict = true;
    return daemon.client().compile(request);
  };
  for (const std::string include : {"#include ", "#define NAME "}) {
    const auto naming = [&](const char* name) {
      return concat(include, '"', name, "\"\n#ifdef NAME\n#include NAME\n#endif");
    };
    EXPECT_ERROR(compile(naming("fifo.h")), invalid_argument, "fifo.h", "not a regular file");
    EXPECT_ERROR(compile(naming("device.h")), invalid_argument, "/dev/zero", "not a regular file");
    EXPECT_ERROR(compile(naming("loop.h")), compile_failed, "loop.h");
    EXPECT_ERROR(compile(naming("here/here/k.cu")), compile_failed, "k.cu");
  }
  EXPECT_EQ(size_in(compile("#if 0\n#include \"fifo.h\"\n#endif")), 1);
  EXPECT_ERROR(daemon.client().compile(file_request(dir.path("fifo.h"))), invalid_argument,
               "not a regular file");
}

}  // namespace
}  // namespace kiln::test
