// The files and lines that debug information names, and what KILN_DUMP_DIR keeps.

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <future>
#include <set>

#include "base/file.hpp"
#include "base/text.hpp"
#include "client/core/dump.hpp"
#include "server/worker/image/elf.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/raw_nvrtc.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

using Paths = std::set<std::string>;

constexpr std::string_view header = "\r\n\r\n__device__ inline void put(int* p) { *p = 1; }\r\n";
constexpr std::string_view host_code = "#include <iostream>\nint main() {\n  std::cout << 1;\n}\n";

std::string calling(std::string_view name) {
  return concat("#include \"", name, "\"\n__global__ void k(int* p) { put(p); }\n");
}

// From a DWARF 2 line table. A file with a time or a size is given as such.
Paths files_in(std::string_view cubin) {
  const server::elf::File file(cubin);
  std::string_view table = file.contents(file.require(".debug_line"));
  table.remove_prefix(14U + server::elf::load<std::uint8_t>(table, 14));
  const auto next = [&] {
    std::string text(table.substr(0, table.find('\0')));
    table.remove_prefix(text.size() + 1);
    return text;
  };
  Words folders = {""};
  for (std::string folder = next(); !folder.empty(); folder = next()) folders.push_back(folder);
  Paths paths;
  for (std::string name = next(); !name.empty(); name = next()) {
    const std::string& folder = folders.at(static_cast<std::size_t>(table.at(0)));
    if (table.at(1) != 0 || table.at(2) != 0) return {name + " has a time or a size"};
    paths.insert(join_path(folder, name));
    table.remove_prefix(3);
  }
  return paths;
}

Paths files_under(const std::string& folder) {
  Paths paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (!entry.is_directory()) paths.insert(entry.path().lexically_relative(folder));
  }
  return paths;
}

Request with_lines(Source source, std::string target = "sm_90a") {
  return {.source = std::move(source), .target = std::move(target), .flags = {"-lineinfo"}};
}

TEST(DebugInformation, NamesEachCheckoutsOwnFilesWhileOtherCodeIsShared) {
  const TempDir dir;
  const Daemon daemon;
  const Client client = daemon.client();
  Paths plain_keys;
  for (const std::string checkout : {"one", "tw\u00f6, \u6838"}) {
    const std::string main = dir.write(checkout + "/src/k.cu", calling("p\u00fct.h"));
    const Paths expected = {main, dir.write(checkout + "/inc/p\u00fct.h", header)};
    Request request = file_request(main, {dir.path(checkout + "/inc")});
    plain_keys.insert(client.compile(request).key());
    for (const char* flag : {"-lineinfo", "-G"}) {
      request.flags = {flag};
      EXPECT_EQ(files_in(client.compile(request).code()), expected) << flag;
    }
    const Source snapshot = request.source.snapshot(request.include_dirs);
    EXPECT_EQ(files_in(client.compile(with_lines(snapshot, "sm_120")).code()), expected);
  }
  EXPECT_EQ(plain_keys.size(), 1);

  // ptxas cannot take this name, which must not cost the kernel.
  const std::string awkward = dir.write("a\"b/k.cu", storing("1"));
  EXPECT_EQ(files_in(client.compile(with_lines(Source::file(awkward))).code()),
            Paths{"/kiln/@0/k.cu"});
}

TEST(DebugInformation, FromNvccNamesTheUsersFilesAndIsTheSameInEveryRun) {
  const TempDir dir;
  const std::string main = dir.write(
      "tw\u00f6, \u6838/k.cu",
      calling("p\u00fct.h") + "static __global__ void own() {}\nvoid run() { own<<<1, 1>>>(); }\n");
  const Paths expected = {main, dir.write("my inc/p\u00fct.h", header)};
  Request request = file_request(main, {dir.path("my inc")});
  const Daemon one;
  const Daemon other;
  for (const char* flag : {"-lineinfo", "-G"}) {
    request.flags = {flag};
    auto again = std::async([&] { return other.client().compile(request); });
    const Artifact artifact = one.client().compile(request);
    EXPECT_EQ(artifact.compiler(), "nvcc");
    EXPECT_EQ(files_in(artifact.code()), expected) << flag;
    EXPECT_TRUE(again.get().code() == artifact.code()) << flag;
  }
}

TEST(DebugInformation, KeepsTheFilesAndLinesOfALibraryKernelWithHostCode) {
  const TempDir dir;
  const Paths expected = {
      dir.write("mine.cu", concat(host_code, calling("put.h"))),
      dir.write("put.h", concat("inline void show() {\n  std::cout << 1;\n}", header))};
  const Daemon daemon({"--library", dir.path()});
  const Client client = daemon.client();
  EXPECT_EQ(files_in(client.compile(with_lines(Source::library("mine"))).code()), expected);
  const Artifact ptx = client.compile(with_lines(Source::library("mine"), "compute_80"));
  EXPECT_SAYS(ptx.code(), concat(".file\t1 \"", dir.path("mine.cu\"")), ".loc\t1 6 ", ".loc\t2 5 ");

  dir.write("put.h", "\n__device__ void put(int* p) { *p = absent; }\n");
  EXPECT_ERROR(client.compile(with_lines(Source::library("mine"))), compile_failed,
               dir.path("put.h:2: error"));
}

TEST(DebugInformation, ATreeCanHoldTheToolkitOrLieInIt) {
  const TempDir dir;
  const Daemon daemon;
  Request request = with_lines(Source::file(dir.write(
      "k.cu", "#include <vector_types.h>\n#include <cuda/std/cstddef>\n" + sized("sizeof(int3)"))));
  for (const std::string& folder : {std::string("/"), first_toolkit().include_dirs.at(0)}) {
    request.include_dirs = {folder};
    const Artifact artifact = daemon.client().compile(request);
    EXPECT_EQ(size_in(artifact), 12) << folder;
    EXPECT_EQ(files_in(artifact.code()), Paths{dir.path("k.cu")}) << folder;
  }
}

TEST(DebugInformation, ARecordingMakesABundleForThoseFoldersAlone) {
  const TempDir dir;
  const std::string main = dir.write("here/k.cu", storing("1"));
  const std::string served = dir.write("library/mine.cu", storing("2"));
  {
    const Daemon recording({"--record", dir.path("requests"), "--library", dir.path("library")});
    std::ignore = recording.client().compile_all(
        {with_lines(Source::file(main)), with_lines(Source::library("mine"))});
  }
  const Finished warmed =
      Daemon().kiln({"warm", "--replay", dir.path("requests"), "--output", dir.path("bundle")});
  ASSERT_EQ(warmed.status, 0) << warmed.err;

  const Daemon daemon({"--no-compile", "--bundle", dir.path("bundle")});
  const Client client = daemon.client();
  EXPECT_EQ(files_in(client.compile(with_lines(Source::file(main))).code()), Paths{main});
  EXPECT_EQ(files_in(client.compile(with_lines(Source::library("mine"))).code()), Paths{served});
  EXPECT_ERROR(client.compile(with_lines(Source::file(dir.write("there/k.cu", storing("1"))))),
               not_found, "other folders");

  const Finished dumped =
      run(daemon.command({"compile", "mine", "--target=sm_90a", "--", "-lineinfo"}),
          {"KILN_DUMP_DIR=" + dir.path("dump")});
  EXPECT_EQ(dumped.status, 0);
  EXPECT_SAYS(dumped.err, "only what was served", "from a bundle");
}

class Dumps : public ::testing::Test {
 protected:
  void TearDown() override { ::unsetenv("KILN_DUMP_DIR"); }

  void dump_to(const std::string& name) const {
    ::setenv("KILN_DUMP_DIR", dir.path(name).c_str(), 1);
  }

  // The one request's folder in that dump folder.
  [[nodiscard]] std::string only_in(const std::string& name) const {
    const std::filesystem::directory_iterator listing(dir.path(name));
    const std::vector<std::filesystem::path> folders(begin(listing), end(listing));
    EXPECT_EQ(folders.size(), 1);
    return folders.at(0) / "";
  }

  TempDir dir;
  Daemon daemon{{"--library", dir.path()}};
  Client client = daemon.client();
};

TEST_F(Dumps, HoldGeneratedSourcesAndNvccsStepsOnAHitAndLeaveTheCodeAsItIs) {
  const std::string text = concat(host_code, calling("gen/put.h"));
  const Request request{
      .source = Source::text(text, "made.cu").with_header("gen/put.h", std::string(header)),
      .target = "sm_90a",
      .defines = {"M=3"}};
  const Artifact plain = client.compile(request);
  for (const char* name : {"first", "second"}) {
    dump_to(name);
    const Artifact hit = client.compile(request);
    const std::string folder = only_in(name);
    EXPECT_EQ(hit.origin(), Origin::memory);
    EXPECT_EQ(hit.code(), plain.code());
    EXPECT_SAYS(hit.notes().back(), dir.path(name) + "/made-");
    EXPECT_EQ(files_under(folder),
              (Paths{"code.cubin", "code.ptx", "log.txt", "options.txt", "request.txt",
                     "sources/@0/gen/put.h", "sources/@0/made.cu"}));
    EXPECT_EQ(read_text(folder + "code.cubin"), plain.code());
    EXPECT_EQ(read_text(folder + "sources/@0/made.cu"), text);
    EXPECT_SAYS(read_text(folder + "code.ptx"), ".entry _Z1kPi");
    EXPECT_SAYS(read_text(folder + "options.txt"), " -DM=3 ", "cicc ", "ptxas -arch=sm_90a");
    EXPECT_SAYS(read_text(folder + "request.txt"), plain.key(), "compiler: nvcc", "@0: in memory");
  }
  EXPECT_EQ(daemon.stats().compiles, 2);
}

TEST_F(Dumps, GiveAGeneratedSourceAFileThatDebuggersCanShow) {
  dump_to("dump");
  const Request request = with_lines(Source::text(storing("1")));
  const Artifact artifact = client.compile(request);
  const std::string copy = only_in("dump") + "sources/@0/source.cu";
  EXPECT_EQ(files_in(artifact.code()), Paths{copy});
  EXPECT_EQ(read_text(copy), storing("1"));
  EXPECT_SAYS(read_text(only_in("dump") + "options.txt"), "=sm_90a\n", "--generate-line-info\n",
              "stand-ins");
  daemon.restart();
  EXPECT_EQ(daemon.client().compile(request).origin(), Origin::disk);
  EXPECT_EQ(daemon.stats().compiles, 0);
}

TEST_F(Dumps, OfALibraryKernelAreWholeWhenProcessesShareThem) {
  dir.write("mine.cu", calling("put.h"));
  dir.write("put.h", header);
  std::vector<std::unique_ptr<Program>> programs(4);
  for (auto& program : programs) {
    program = std::make_unique<Program>(daemon.command({"compile", "mine", "--target=compute_80"}),
                                        Words{"KILN_DUMP_DIR=dump"}, dir.path());
  }
  for (const auto& program : programs) EXPECT_SAYS(program->wait().err, "The dump is in");
  const std::string folder = only_in("dump");
  EXPECT_EQ(files_under(folder), (Paths{"code.cubin", "code.ptx", "log.txt", "options.txt",
                                        "request.txt", "sources/@0/mine.cu", "sources/@0/put.h"}));
  EXPECT_EQ(read_text(folder + "code.ptx"),
            client.compile({.source = Source::library("mine"), .target = "compute_80"}).code());
  EXPECT_EQ(daemon.stats().compiles, 1);
}

TEST_F(Dumps, KeepWhatFailedAndFailNothingThemselves) {
  dump_to("failed");
  EXPECT_ERROR(client.compile(text_request(storing("absent"))), compile_failed, "The dump is in");
  EXPECT_SAYS(read_text(only_in("failed") + "log.txt"), "source.cu:1: error", "\"absent\"");
  EXPECT_EQ(read_text(only_in("failed") + "sources/@0/source.cu"), storing("absent"));

  dump_to("unassembled");
  EXPECT_ERROR(client.compile(text_request("__global__ void k() { asm(\"bogus;\"); }")),
               compile_failed, "bogus");
  EXPECT_SAYS(read_text(only_in("unassembled") + "code.ptx"), "bogus;");

  dump_to("refused");
  EXPECT_ERROR(client.compile(text_request(storing("1"), "sm_1")), invalid_argument,
               "The dump is in");
  EXPECT_EQ(read_text(only_in("refused") + "sources/@0/source.cu"), storing("1"));

  dir.write("file", "");
  dump_to("file/dump");
  EXPECT_SAYS(client.compile(text_request(storing("1"))).notes().back(), "could not be written",
              dir.path("file/dump"));
}

TEST(DumpFolder, TakesNoFileFromTheDaemonThatWouldLieOutsideIt) {
  const TempDir dir;
  const client::Dump dump(dir.path("dump"), {.name = "../k"}, {});
  for (const char* name : {"../x", "sources/../../../x", "", "."})
    EXPECT_SAYS(dump.write({}, std::vector<proto::DumpFile>{{name, "text"}}),
                "could not be written");
  EXPECT_TRUE(std::filesystem::is_empty(dir.path()));
}

}  // namespace
}  // namespace kiln::test
