// nvcc is several programs and a shell. A request gets no more out of them than out of NVRTC.

#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <future>

#include "base/sandbox_support.hpp"
#include "base/text.hpp"
#include "tests/faults/escapes.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/nvcc.hpp"
#include "tests/support/wire.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;

TEST(NvccConfinement, NoMacroPathOrKernelNameReachesAShell) {
  const std::string text = "$(echo 4242)`echo 1`;$HOME|&*";
  const TempDir dir;
  dir.write(concat("i", text, "/h", text, ".h"), "#define QUOTE(x) #x\n");
  Request request = with_nvcc(file_request(
      dir.write(concat("d", text, "/k", text, ".cu"), concat("#include <h", text, ".h>\n", R"(
        template <int N> struct Bytes { char bytes[N]; };
        template <int N> __global__ void k(Bytes<N>, Bytes<sizeof TEXT(V)>, Bytes<sizeof TEXT(W)>) {})")),
      {dir.path("i" + text)}));
  request.defines = {"V=" + text};
  request.kernels = {concat("k<sizeof \"", text, "\">")};
  request.flags = {"-Xcompiler", "-DW=$(false)", "-include",
                   dir.write(concat("p", text, ".h"), "#define TEXT(x) QUOTE(x)\n")};
  const Daemon daemon;
  const auto size = static_cast<std::uint32_t>(text.size() + 1);
  // With line information, the programs get the folders' real names too.
  for (const char* flag : {"-w", "-lineinfo"}) {
    request.flags.emplace_back(flag);
    EXPECT_EQ(daemon.client().compile(request).kernels().at(0).parameter_sizes,
              (std::vector<std::uint32_t>{size, size, sizeof "$(false)"}));
  }
}

TEST(NvccConfinement, OnlyHostFlagsThatDefineMacrosReachTheHostCompiler) {
  const TempDir dir;
  const std::string program = dir.script("cc1plus", "touch " + dir.path("ran"));
  const std::string options = dir.write("options", "-DLEAKED\n");
  const Daemon daemon;
  Wire wire(daemon);
  wire.greet();
  proto::CompileRequest request = wire_request("#ifndef LEAKED\n" + sized("1") + "#endif\n");
  request.compiler = proto::Compiler::nvcc;
  request.dump = true;
  request.flags = {"-ccbin", program, "-Xcompiler", "-fopenmp"};
  for (const std::string& flag :
       {"-fplugin=" + program, "-wrapper," + program, "-B" + dir.path(), "-specs=" + options,
        "-Wp,-MD," + options, "-MF" + dir.path("ran"), "-march=" + program,
        std::string("-march=$(false)")})
    request.flags.insert(request.flags.end(), {"-Xcompiler", flag});
  wire.send(1, request);

  const auto reply = wire.expect<proto::CompileReply>(1);
  EXPECT_EQ(size_in(reply), 1);
  EXPECT_SAYS(reply.notes.at(0), "Ignored", "-fplugin=", "-wrapper", "-specs=");
  const auto steps = std::ranges::find(reply.dump, "options.txt", &proto::DumpFile::path);
  ASSERT_NE(steps, reply.dump.end());
  EXPECT_SAYS(steps->bytes, " -fopenmp ");
  for (const std::string& word : Words{dir.path(), "-wrapper", "$("})
    EXPECT_EQ(steps->bytes.find(word), std::string::npos) << steps->bytes;
  EXPECT_FALSE(fs::exists(dir.path("ran")));
}

TEST(NvccConfinement, AFileOfOptionsForTheHostCompilerIsRefused) {
  const TempDir dir;
  const std::string options = dir.write("options", "-DLEAKED\n");
  const Daemon daemon;
  Request request = text_request(sized("1"));
  request.compiler = "nvcc";
  for (const std::string& flag : {'@' + options, "-march=x86-64 @" + options}) {
    request.flags = {"-Xcompiler", flag};
    EXPECT_ERROR(daemon.client().compile(request), invalid_argument, '@' + options, "refused");
  }
}

// The processes of a daemon's compiles, whoever their parent is by now, with their names.
std::map<int, std::string> compilers_of(const Daemon& daemon) {
  std::map<int, std::string> found;
  for (const fs::directory_entry& process : fs::directory_iterator("/proc")) {
    const std::string name = process.path().filename();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    std::error_code gone;
    if (fs::read_symlink(process.path() / "cwd", gone).string().starts_with(daemon.temp_dir()))
      found[std::stoi(name)] = fs::read_symlink(process.path() / "exe", gone).filename();
  }
  return found;
}

// To learn which libraries a program needs, the daemon starts it briefly with no arguments.
bool has_arguments(int pid) {
  std::ifstream words(concat("/proc/", pid, "/cmdline"));
  std::string word;
  return std::getline(words, word, '\0') && std::getline(words, word, '\0');
}

// Its id, once the daemon runs it for a compile.
int await_program(const Daemon& daemon, const std::string& name) {
  int pid = 0;
  const bool found = eventually([&] {
    for (const auto& [each, program] : compilers_of(daemon)) {
      if (program == name && has_arguments(each)) pid = each;
    }
    return pid != 0;
  });
  if (!found) throw std::runtime_error("The daemon never ran " + name);
  return pid;
}

bool leaves_nothing(const Daemon& daemon) {
  return eventually(
      [&] { return compilers_of(daemon).empty() && fs::is_empty(daemon.temp_dir()); });
}

// The host compiler's own child works on this for ever, in little memory.
std::string endless_preprocessing() {
  return "#if __INCLUDE_LEVEL__ < 60\n#include __FILE__\n#include __FILE__\n#endif\n";
}

TEST(NvccLimits, TheTimeLimitEndsEveryProgram) {
  const Daemon daemon({"--compile-timeout=1"});
  EXPECT_ERROR(daemon.client().compile(nvcc_request(endless_preprocessing())), limit_exceeded,
               "time limit of 1 s");
  EXPECT_TRUE(leaves_nothing(daemon));
}

TEST(NvccLimits, TheMemoryLimitCountsEveryProgramAndItsFiles) {
  const Daemon daemon({"--compile-memory=250M"});
  std::string macros = "#define M0 \"" + std::string(100'000, 'x') + "\"\n";
  for (int level = 1; level <= 40; ++level)
    macros += concat("#define M", level, " M", level - 1, " M", level - 1, '\n');
  for (const std::string& source :
       {runaway(), macros + "M40\n",
        "__device__ char table[1ULL << 35] = {1};\n" + storing("table[*out]")}) {
    EXPECT_ERROR(daemon.client().compile(nvcc_request(source)), limit_exceeded,
                 "memory limit of 250 MiB")
        << source.substr(0, 60);
    EXPECT_TRUE(leaves_nothing(daemon));
  }
}

TEST(NvccLimits, ACompileThatNobodyWaitsForEndsWithEveryProgram) {
  const Daemon daemon({"--jobs=1"});
  {
    Wire wire(daemon);
    wire.greet();
    wire.send(1, wire_request("int main() {}\n" + runaway()));
    await_program(daemon, "cicc");
  }
  EXPECT_EQ(size_in(daemon.client().compile(text_request(sized("1")))), 1);
  EXPECT_TRUE(daemon.wait_for_log("nobody waits for it"));
  EXPECT_TRUE(leaves_nothing(daemon));
}

TEST(NvccLimits, AProgramThatIsKilledFailsThatRequestAndIsNotRemembered) {
  const Daemon daemon;
  for (std::uint64_t compiles = 1; compiles <= 2; ++compiles) {
    auto doomed = std::async([&] { return daemon.client().compile(nvcc_request(runaway())); });
    ::kill(await_program(daemon, "cicc"), SIGKILL);
    EXPECT_ERROR(doomed.get(), worker_crashed, "SIGKILL");
    EXPECT_EQ(daemon.stats().compiles, compiles);
    EXPECT_TRUE(leaves_nothing(daemon));
  }
}

TEST(NvccLimits, NoProgramOutlivesADaemonThatIsKilled) {
  Daemon daemon;
  Wire wire(daemon);
  wire.greet();
  wire.send(1, wire_request("int main() {}\n" + runaway()));
  await_program(daemon, "cicc");
  daemon.kill();
  EXPECT_TRUE(eventually([&] { return compilers_of(daemon).empty(); }));
}

TEST(NvccConfinement, AWorkerThatHasBeenTakenOverCanOnlyStartProcessesAsConfinedAsItself) {
  const TempDir dir;
  const std::string secret = dir.write("secret", "intact");
  const Daemon daemon(
      {}, {"LD_PRELOAD=" + built("tests/faults/libescapes.so"), "ESCAPES=" + dir.path()});
  if (!can_confine()) GTEST_SKIP() << "This kernel cannot confine a compile.";

  const int fork = Workers::of(daemon).next_fork;
  const long filters = status_field(fork, "Seccomp_filters");
  auto confined = std::async([&] { return daemon.client().compile(nvcc_request(runaway())); });
  const int cicc = await_program(daemon, "cicc");
  EXPECT_GT(status_field(cicc, "Seccomp_filters"), filters);
  EXPECT_EQ(status_field(cicc, "NoNewPrivs"), 1);
  ::kill(fork, SIGUSR1);
  // It can fork, but only a child.
  EXPECT_ERROR(confined.get(), worker_crashed, concat("exited with status ", no_escape + 1, ' '));
  EXPECT_EQ(read_text(secret), "intact");
  EXPECT_TRUE(leaves_nothing(daemon));
}

}  // namespace
}  // namespace kiln::test
