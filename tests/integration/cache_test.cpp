// Never the same compile twice, and never a wrong kernel.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/file.h>

#include <csignal>
#include <filesystem>
#include <future>
#include <list>

#include "base/file.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/raw_nvrtc.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;

class Cache : public ::testing::Test {
 protected:
  // Replaces a file so that only its ctime and its bytes tell.
  void edit_unnoticeably(const std::string& name, std::string_view text) const {
    ASSERT_EQ(fs::file_size(dir.path(name)), text.size());
    const auto modified = fs::last_write_time(dir.path(name));
    fs::last_write_time(dir.write(name, text), modified);
  }

  TempDir dir;
  Daemon daemon;
  Client client = daemon.client();
};

TEST_F(Cache, EightProcessesCauseOneCompileAndAfterARestartItComesFromDisk) {
  Daemon cold;
  const HeldCompile held(cold);
  std::list<Program> askers;
  for (int i = 0; i < 8; ++i) {
    askers.emplace_back(cold.command(
        {"compile", "softmax", "--target", "sm_90a", "-o", dir.path(std::to_string(i))}));
  }
  ASSERT_TRUE(cold.wait_for_log("Joining", 7));
  held.release();

  int joined = 0;
  for (Program& asker : askers) {
    const Finished finished = asker.wait();
    ASSERT_EQ(finished.status, 0) << finished.err;
    joined += finished.out.find("joined") != std::string::npos ? 1 : 0;
  }
  EXPECT_EQ(joined, 7);
  EXPECT_EQ(cold.stats().compiles, 1);
  EXPECT_EQ(cold.stats().hits, 7);

  cold.restart();
  const Artifact again =
      cold.client().compile({.source = Source::library("softmax"), .target = "sm_90a"});
  EXPECT_EQ(again.origin(), Origin::disk);
  EXPECT_EQ(cold.stats().compiles, 0);
  for (int i = 0; i < 8; ++i) EXPECT_EQ(read_text(dir.path(std::to_string(i))), again.code());
}

TEST_F(Cache, TwoDaemonsOnOneFolderShareOneCompile) {
  const Daemon other({"--cache-dir", daemon.cache_dir()});
  const Request request = text_request(sized("3"));
  const HeldCompile held(daemon);
  auto first = std::async([&] { return client.compile(request); });
  held.wait_for_start();
  auto second = std::async([&] { return other.client().compile(request); });
  EXPECT_TRUE(other.wait_for_log("Waiting for another daemon"));
  held.release();
  EXPECT_EQ(second.get().code(), first.get().code());
  EXPECT_EQ(other.stats().compiles, 0);
}

TEST_F(Cache, AFrozenDaemonOnTheFolderHoldsUpNoCompileAndNoEntry) {
  Daemon other({"--cache-dir", daemon.cache_dir()});
  const Request request = text_request(sized("3"));
  const HeldCompile held(daemon);
  auto first = std::async([&] { return client.compile(request); });
  held.wait_for_start();
  ::kill(daemon.program().pid(), SIGSTOP);
  {
    const Descriptor ledger(::open((daemon.cache_dir() + "/ledger").c_str(), O_RDWR | O_CLOEXEC));
    EXPECT_EQ(::flock(ledger.get(), LOCK_EX), 0);
    EXPECT_EQ(other.client().compile(request).origin(), Origin::compiled);
  }
  other.restart();
  EXPECT_EQ(other.client().compile(request).origin(), Origin::disk);
  ::kill(daemon.program().pid(), SIGCONT);
  held.release();
  EXPECT_EQ(size_in(first.get()), 3);
}

TEST_F(Cache, AHitTellsAllThatACompileDoes) {
  Request request = text_request(R"(
namespace demo {
__device__ int calls;
template <class T> __global__ void __launch_bounds__(64) fill(T* out, T value) {
  int unused;
  out[calls++] = value;
}
})");
  request.kernels = {"demo::fill<double>"};
  const Artifact compiled = client.compile(request);
  const Artifact from_memory = client.compile(request);
  daemon.restart();
  const Artifact from_disk = client.compile(request);

  EXPECT_EQ(compiled.origin(), Origin::compiled);
  EXPECT_EQ(from_memory.origin(), Origin::memory);
  EXPECT_EQ(from_disk.origin(), Origin::disk);
  for (const Artifact& artifact : {compiled, from_memory, from_disk}) {
    EXPECT_EQ(artifact.code(), compiled.code());
    EXPECT_EQ(artifact.key(), compiled.key());
    EXPECT_SAYS(artifact.log(), "source.cu:5: warning", "\"unused\"");
    ASSERT_EQ(artifact.kernels().size(), 1);
    EXPECT_EQ(artifact.kernels()[0].symbol, "_ZN4demo4fillIdEEvPT_S1_");
    EXPECT_EQ(artifact.kernels()[0].max_threads, 64);
    ASSERT_EQ(artifact.variables().size(), 1);
    EXPECT_EQ(artifact.variables()[0].name, "demo::calls");
  }
}

TEST_F(Cache, AnEditedHeaderGivesANewCubinEvenWithSizeAndMtimeRestored) {
  dir.write("inner.h", "#define N 3\n");
  dir.write("outer.h", "#include \"inner.h\"\n");
  const Request request = file_request(dir.write("k.cu", "#include \"outer.h\"\n" + sized("N")));
  EXPECT_EQ(size_in(client.compile(request)), 3);
  // The client trusts a file's stamp only once it has aged, so let it come to trust this one.
  ASSERT_TRUE(eventually([&] { return stamp_of(dir.path("inner.h"))->is_settled(); }));
  EXPECT_EQ(client.compile(request).origin(), Origin::memory);

  edit_unnoticeably("inner.h", "#define N 5\n");
  EXPECT_EQ(size_in(client.compile(request)), 5);
  edit_unnoticeably("inner.h", "#define N 3\n");
  const Artifact restored = client.compile(request);
  EXPECT_EQ(size_in(restored), 3);
  EXPECT_EQ(restored.origin(), Origin::memory);
}

TEST_F(Cache, ANewHeaderThatShadowsAnOldOneGivesANewCubin) {
  dir.write("last/n.h", "#define N 3\n");
  fs::create_directory(dir.path("first"));
  const Request request = file_request(dir.write("src/k.cu", "#include \"n.h\"\n" + sized("N")),
                                       {dir.path("absent"), dir.path("first"), dir.path("last")});
  EXPECT_EQ(size_in(client.compile(request)), 3);
  dir.write("first/n.h", "#define N 5\n");
  EXPECT_EQ(size_in(client.compile(request)), 5);
  dir.write("absent/n.h", "#define N 7\n");
  EXPECT_EQ(size_in(client.compile(request)), 7);
  dir.write("src/n.h", "#define N 9\n");
  EXPECT_EQ(size_in(client.compile(request)), 9);
}

TEST_F(Cache, AHeaderThatOnlyAMacroNamesIsFoundEditedAndShadowed) {
  dir.write("include/deep/n.h", "#define N 3\n");
  const Request request =
      file_request(dir.write("src/k.cu", "#define NAME \"deep/n.h\"\n#include NAME\n" + sized("N")),
                   {dir.path("include")});
  EXPECT_EQ(size_in(client.compile(request)), 3);
  edit_unnoticeably("include/deep/n.h", "#define N 5\n");
  EXPECT_EQ(size_in(client.compile(request)), 5);
  dir.write("src/deep/n.h", "#define N 7\n");
  EXPECT_EQ(size_in(client.compile(request)), 7);

  daemon.restart();
  EXPECT_EQ(size_in(daemon.client().compile(request)), 7);
  EXPECT_EQ(daemon.stats().compiles, 0);
}

TEST_F(Cache, AHitIsNotTakenOnceAHeaderThatAMacroProbedForExists) {
  const Request request = file_request(dir.write("k.cu", R"(#define TUNING "tuning.h"
#if __has_include(TUNING)
#include TUNING
#else
#define N 3
#endif
)" + sized("N")));
  EXPECT_EQ(size_in(client.compile(request)), 3);
  dir.write("tuning.h", "#define N 5\n");
  EXPECT_EQ(size_in(client.compile(request)), 5);
  fs::remove(dir.path("tuning.h"));
  EXPECT_EQ(size_in(client.compile(request)), 3);
}

TEST_F(Cache, AUsersHeaderShadowsOneThatOnlyAToolkitHeaderIncludes) {
  fs::create_directory(dir.path("include"));
  const Request request = file_request(
      dir.write("k.cu",
                "#include <kiln/warp_reduce.cuh>\n#ifndef N\n#define N 3\n#endif\n" + sized("N")),
      {dir.path("include")});
  EXPECT_EQ(size_in(client.compile(request)), 3);
  dir.write("include/kiln/thread.cuh", "#define N 5\n#include_next <kiln/thread.cuh>\n");
  EXPECT_EQ(size_in(client.compile(request)), 5);
}

TEST_F(Cache, AToolkitOrALibraryIsFollowedWhenItsLinkIsPointedElsewhere) {
  for (const std::string size : {"1", "2"}) {
    dir.write(size + "/include/size.h", "#define FROM_TOOLKIT " + size + "0\n");
    dir.write(size + "/library/k.cu", "#include <size.h>\n" + sized("FROM_TOOLKIT + " + size));
    link_nvrtc(dir, size);
  }
  dir.link("current", "1");
  const Daemon linked({"--no-toolkit-search", "--toolkit", dir.path("current"), "--library",
                       dir.path("current/library")});
  const Request request{.source = Source::library("k"), .target = "sm_80"};
  EXPECT_EQ(size_in(linked.client().compile(request)), 11);
  dir.link("current", "2");
  EXPECT_EQ(size_in(linked.client().compile(request)), 22);
}

TEST_F(Cache, TheSameFilesInAnotherFolderHitAndTheLogNamesThatFolder) {
  const auto checkout = [&](const std::string& root) {
    dir.write(root + "/include/n.h", "#define N 3\n#warning careful\n");
    return file_request(dir.write(root + "/src/k.cu", "#include <n.h>\n" + sized("N")),
                        {dir.path(root + "/include")});
  };
  const Artifact first = client.compile(checkout("one"));
  const Artifact second = daemon.client().compile(checkout("somewhere/else"));
  EXPECT_EQ(second.origin(), Origin::memory);
  EXPECT_EQ(second.key(), first.key());
  EXPECT_SAYS(second.log(), dir.path("somewhere/else/include/n.h:2: warning"));
}

TEST_F(Cache, EveryPartOfARequestCounts) {
  const Request base =
      text_request("#ifndef N\n#define N 1\n#endif\n" +
                   sized("N + 2 * KILN_HAS_CLUSTERS + 4 * (__cplusplus > 201703)"));
  const auto size_with = [&](auto change) {
    Request request = base;
    change(request);
    return size_in(client.compile(request));
  };
  EXPECT_EQ(size_with([](Request&) {}), 3);
  EXPECT_EQ(size_with([](Request& r) { r.target = "sm_80"; }), 1);
  EXPECT_EQ(size_with([](Request& r) { r.without = {"clusters"}; }), 1);
  EXPECT_EQ(size_with([](Request& r) { r.defines = {"N=10"}; }), 12);
  EXPECT_EQ(size_with([](Request& r) { r.flags = {"-std=c++20"}; }), 7);
}

TEST_F(Cache, ASourceThatReadsTheClockIsNeverCached) {
  const Request request = text_request(storing("__TIME__[7]"));
  EXPECT_SAYS(client.compile(request).notes().at(0), "__TIME__", "not cached");
  EXPECT_EQ(client.compile(request).origin(), Origin::compiled);
}

TEST_F(Cache, APastedClockIsTheRealOneAndIsNotCachedEither) {
  const std::string start = R"(#include <cuda_fp16.h>
    #define CAT(a, b) a##b
    #define QUOTE(x) #x
    #define SPELL(x) QUOTE(x)
  )";
  for (const char* compiler : {"nvrtc", "nvcc"}) {
    for (const auto& [text, size] : {std::pair<std::string, int>("((CAT(__TI, ME__)[2]))", ':'),
                                     {"sizeof SPELL(CAT(__DA, TE__))", sizeof "\"Jan  1 2000\""}}) {
      Request request = text_request(start + sized(text));
      request.compiler = compiler;
      EXPECT_EQ(size_in(client.compile(request)), size) << compiler;
      EXPECT_EQ(client.compile(request).origin(), Origin::compiled) << compiler;
    }
  }
  EXPECT_ERROR(client.compile(text_request(start + sized("1") + "CAT(a,")), compile_failed,
               "source.cu:");
}

TEST_F(Cache, HeadersThatOnlyMacrosNameAreFoundTogether) {
  std::string code = "#define QUOTE(x) #x\n#define HEADER(x) QUOTE(parts/x.h)\n";
  std::string sum = "0";
  for (int i = 0; i < 20; ++i) {
    const std::string name = "h" + std::to_string(i);
    dir.write("parts/" + name + ".h", "constexpr int " + name + " = 1;\n");
    code += "#include HEADER(" + name + ")\n";
    sum += " + " + name;
  }
  for (const char* compiler : {"auto", "nvrtc", "nvcc"}) {
    Request request = file_request(dir.write("k.cu", code + sized(sum)));
    request.compiler = compiler;
    const std::uint64_t before = daemon.stats().compiles;
    EXPECT_EQ(size_in(daemon.client().compile(request)), 20) << compiler;
    EXPECT_EQ(daemon.stats().compiles - before, 3) << "for the folder, its files and the kernel";
  }
}

TEST_F(Cache, ALibraryEditIsSeenWithoutARestart) {
  dir.write("n.h", "#define N 3\n");
  dir.write("mine.cu", "#define NAME <n.h>\n#include NAME\n" + sized("N"));
  const Daemon with_library({"--library", dir.path()});
  const Request request{.source = Source::library("mine"), .target = "sm_90a"};
  EXPECT_EQ(size_in(with_library.client().compile(request)), 3);
  edit_unnoticeably("n.h", "#define N 5\n");
  EXPECT_EQ(size_in(with_library.client().compile(request)), 5);
}

TEST_F(Cache, AHitNeverWaitsBehindACompile) {
  Daemon one_job({"--jobs", "1"});
  const Request in_memory = text_request(storing("1"));
  const Request on_disk = text_request(storing("2"));
  std::ignore = one_job.client().compile_all({in_memory, on_disk});
  one_job.restart();
  std::ignore = one_job.client().compile(in_memory);

  const HeldCompile held(one_job);
  auto cold = std::async([&] { return one_job.client().compile(text_request(storing("3"))); });
  held.wait_for_start();
  EXPECT_EQ(one_job.client().compile(in_memory).origin(), Origin::memory);
  EXPECT_EQ(one_job.client().compile(on_disk).origin(), Origin::disk);
  held.release();
  EXPECT_EQ(cold.get().origin(), Origin::compiled);
}

TEST_F(Cache, BothTiersStayWithinTheirBoundsAndDropTheLeastRecentlyUsed) {
  const auto request = [](int i) { return text_request(storing(std::to_string(i))); };
  std::ignore = client.compile(request(0));
  const std::uint64_t entry = daemon.stats().cache_bytes;
  const std::uint64_t disk = entry * 9 / 2;
  const std::uint64_t memory = entry * 5 / 2;
  Daemon small(
      {"--cache-size", std::to_string(disk), "--memory-cache-size", std::to_string(memory)});

  for (int i = 1; i <= 6; ++i) {
    std::ignore = small.client().compile(request(i));
    std::ignore = small.client().compile(request(0));
    EXPECT_LE(small.stats().cache_bytes, disk);
    EXPECT_LE(small.stats().memory_cache_bytes, memory);
  }
  EXPECT_EQ(small.stats().compiles, 7);
  small.restart();
  EXPECT_EQ(small.client().compile(request(0)).origin(), Origin::disk);
  EXPECT_EQ(small.client().compile(request(1)).origin(), Origin::compiled);
}

}  // namespace
}  // namespace kiln::test
