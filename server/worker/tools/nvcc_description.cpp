#include "server/worker/tools/nvcc_description.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <set>

#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "proto/values/target.hpp"
#include "proto/worker/source_folder.hpp"
#include "server/worker/tools/nvcc_child.hpp"

namespace kiln::server {
namespace {

// The daemon remembers what it is told of nvcc, and a program that somebody killed has told it
// nothing. So the worker dies with such a program. nvcc and g++ report the death of their own
// children as a plain failure, which therefore counts only if it is repeated.
Finished ask(const Words& command, const Words& environment) {
  Finished finished;
  for (int attempt = 0; attempt == 0 || (attempt == 1 && finished.status != 0); ++attempt) {
    finished = run_child(command, environment);
    const int signal = WIFSIGNALED(finished.status) ? WTERMSIG(finished.status) : 0;
    if (signal == SIGKILL || signal == SIGTERM) ::raise(SIGKILL);
  }
  return finished;
}

std::string output_of(const Words& command, const Words& environment) {
  Finished finished = ask(command, environment);
  if (finished.status == 0) return std::move(finished.output);
  Words lines = split(finished.output, '\n');
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("#$ "); });
  throw Error(ErrorCode::internal,
              concat(command[0], ' ', describe_exit(finished.status), ": ", join(lines, " ")));
}

// The daemon describes nvcc again when one of these paths leads elsewhere.
std::string resolve(orders::NvccT& nvcc, const std::string& path) {
  nvcc.spelled.push_back(std::filesystem::absolute(path));
  return nvcc.resolved.emplace_back(absolute_path(path));
}

std::string real_program(orders::NvccT& nvcc, const std::string& path) {
  if (!real_path(path)) throw system_error("It lacks " + path);
  return resolve(nvcc, path);
}

// "Cuda compilation tools, release 13.0, V13.0.88".
int version_of(const std::string& program) {
  constexpr std::string_view label = "release ";
  const std::string text = output_of({program, "--version"}, {});
  const std::size_t start = text.find(label);
  if (start == std::string::npos) throw Error(ErrorCode::internal, "It does not say its version.");
  return proto::parse_cuda_version(
      text.substr(start + label.size(), text.find(',', start) - start - label.size()));
}

// The daemon's own additions to the system's headers. A relative one would mean nothing to a
// compile.
Words host_environment(orders::NvccT& nvcc) {
  Words environment = {"LC_ALL=C", "PATH=/usr/bin:/bin"};
  for (const char* name : {"CPATH", "CPLUS_INCLUDE_PATH"}) {
    Words folders = split(kiln::environment(name), ':');
    std::erase_if(folders, [](const std::string& folder) { return !folder.starts_with('/'); });
    for (std::string& folder : folders) folder = resolve(nvcc, folder);
    if (!folders.empty()) environment.push_back(concat(name, '=', join(folders, ":")));
  }
  return environment;
}

// Those that do not exist too, since a header may be installed there.
Words host_header_folders(const orders::NvccT& nvcc, Words options = {}) {
  constexpr std::string_view absent = "ignoring nonexistent directory \"";
  Words folders;
  bool in_list = false;
  options.insert(options.begin(), {nvcc.host_compiler, "-E", "-v", "-x", "c++", "/dev/null"});
  for (const std::string& line : split(output_of(options, nvcc.environment), '\n')) {
    if (line.starts_with(absent))
      folders.push_back(line.substr(absent.size(), line.size() - absent.size() - 1));
    if (in_list && line.starts_with(" /")) folders.push_back(line.substr(1));
    in_list = line.ends_with("search starts here:") || (in_list && line.starts_with(' '));
  }
  return folders;
}

// Debian's g++ lists its built-in folders by their real paths, and so hides the links on the way.
// It spells a folder out only if that is missing, as all are under made-up roots.
void seek_built_in_folders(orders::NvccT& nvcc, const std::string& own_folder,
                           const std::string& sysroot) {
  for (std::string folder : host_header_folders(nvcc, {"-iprefix", "/@own/", "--sysroot=/@root"})) {
    if (!folder.starts_with("/@")) continue;
    replace_all(folder, "/@own", own_folder);
    replace_all(folder, "/@root", sysroot);
    if (std::string real = absolute_path(folder); real != normal_path(folder))
      nvcc.sought.push_back(std::move(real));
    nvcc.sought.push_back(std::move(folder));
  }
}

// With this variable, the loader lists a program's libraries in place of running it.
void add_libraries(orders::NvccT& nvcc, const std::string& program) {
  for (const std::string& line :
       split(ask({program}, {"LD_TRACE_LOADED_OBJECTS=1"}).output, '\n')) {
    const std::size_t start = line.find('/');
    const std::size_t end = line.rfind(" (0x");
    if (!line.starts_with('\t') || end == std::string::npos || start > end) continue;
    Words& list = start == 1 ? nvcc.loaders : nvcc.libraries;
    const std::string path = line.substr(start, end - start);
    if (std::ranges::count(list, path) == 0) list.push_back(path);
  }
}

void add_steps(orders::NvccT& nvcc) {
  const proto::SourceFolder scratch({});
  if (::chdir(scratch.path().c_str()) != 0) throw system_error("Cannot enter " + scratch.path());
  const NvccSteps steps = ask_for_steps(nvcc, {}, ".");
  // A script that starts nvcc could not run confined, so compiles start nvcc itself.
  nvcc.program = real_program(nvcc, join_path(steps.variable("_HERE_"), "nvcc"));
  nvcc.programs.insert(nvcc.programs.begin(), nvcc.program);
  if (const std::string profile = nvcc.program + ".profile"; stamp_of(profile))
    nvcc.data_files.insert(nvcc.data_files.begin(), resolve(nvcc, profile));
  nvcc.programs.push_back(real_program(nvcc, steps.compile[0]));
  nvcc.programs.push_back(real_program(nvcc, steps.assemble[0]));
  for (std::size_t at = 1; at < steps.preprocess.size(); ++at) {
    const std::string& word = steps.preprocess[at];
    const bool is_folder = word.starts_with("-I") || steps.preprocess[at - 1] == "-isystem";
    if (is_folder)
      nvcc.own_headers.push_back(resolve(nvcc, word.substr(word.starts_with("-I") ? 2 : 0)));
  }
  for (const std::string& place : split(steps.variable("PATH"), ':')) {
    if (place.starts_with('/')) nvcc.sought.push_back(join_path(place, "ptxas"));
  }
  nvcc.sought.push_back(steps.variable("NVVMIR_LIBRARY_DIR"));
  std::error_code absent;
  std::set<std::string> files;
  for (const auto& file :
       std::filesystem::directory_iterator(steps.variable("NVVMIR_LIBRARY_DIR"), absent))
    files.insert(resolve(nvcc, file.path()));
  nvcc.data_files.insert(nvcc.data_files.end(), files.begin(), files.end());
}

void describe(orders::NvccT& nvcc, const std::string& program, const std::string& host_compiler) {
  nvcc.program = real_program(nvcc, program);
  nvcc.version = version_of(nvcc.program);
  if (host_compiler.empty())
    throw Error(ErrorCode::internal,
                "It needs g++. Install that with `apt install g++`, or name it in the daemon's "
                "NVCC_CCBIN.");
  nvcc.host_compiler = real_program(nvcc, host_compiler);
  nvcc.environment = host_environment(nvcc);

  const auto ask_gcc = [&](const char* question) {
    const std::string answer = output_of({nvcc.host_compiler, question}, nvcc.environment);
    return answer.substr(0, answer.find('\n'));
  };
  nvcc.programs = {nvcc.host_compiler, real_program(nvcc, ask_gcc("-print-prog-name=cc1plus"))};
  const std::string specs = ask_gcc("-print-file-name=specs");
  if (specs.starts_with('/') && stamp_of(specs)) nvcc.data_files.push_back(resolve(nvcc, specs));
  const std::string own_folder(folder_of(ask_gcc("-print-libgcc-file-name")));
  nvcc.sought.push_back(join_path(own_folder, "specs"));
  seek_built_in_folders(nvcc, own_folder, ask_gcc("-print-sysroot"));
  for (const std::string& folder : host_header_folders(nvcc))
    nvcc.host_headers.push_back(normal_path(folder));
  add_steps(nvcc);
  for (const std::string& each : nvcc.programs) add_libraries(nvcc, each);
  add_libraries(nvcc, "/bin/sh");
}

}  // namespace

orders::NvccT describe_nvcc(const std::string& program, const std::string& host_compiler) {
  orders::NvccT nvcc;
  try {
    describe(nvcc, program, host_compiler);
  } catch (const Error& error) {
    const int version = nvcc.version;
    nvcc = {};
    nvcc.version = version;
    nvcc.problem = concat("The daemon cannot use ", program, ". ", error.what());
  }
  return nvcc;
}

NvccSteps ask_for_steps(const orders::NvccT& nvcc, const Words& options,
                        const std::string& folder) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=,";
  for (const std::string& option : options) {
    if (option.find_first_not_of(plain) != std::string::npos)
      throw Error(ErrorCode::internal, concat("The option ", option, " is not a plain word."));
  }
  Words command = {nvcc.program, "--dryrun",         "-cubin",
                   "-ccbin",     nvcc.host_compiler, "-Wno-deprecated-gpu-targets",
                   "--keep",     "--keep-dir",       folder};
  command.insert(command.end(), options.begin(), options.end());
  command.insert(command.end(), {"kiln.cu", "-o", folder + "/kiln.cubin"});
  Words environment = nvcc.environment;
  environment.push_back("TMPDIR=" + folder);

  NvccSteps steps = NvccSteps::parse(output_of(command, environment));
  for (const std::string& place : split(steps.variable("PATH"), ':')) {
    const std::string path = join_path(place, steps.assemble[0]);
    if (!steps.assemble[0].starts_with('/') && stamp_of(path)) steps.assemble[0] = path;
  }
  return steps;
}

}  // namespace kiln::server
