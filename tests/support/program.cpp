#include "tests/support/program.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "base/file.hpp"
#include "base/text.hpp"

namespace kiln::test {
namespace {

struct ProcessStatus {
  char state = 'X';
  int parent = 0;
};

ProcessStatus status_of(const std::string& pid) {
  std::string line;
  std::getline(std::ifstream(concat("/proc/", pid, "/stat")), line);
  ProcessStatus status;
  std::istringstream(line.substr(line.rfind(')') + 1)) >> status.state >> status.parent;
  return status;
}

}  // namespace

std::string built(const std::string& path) {
  return absolute_path(concat(folder_of(executable_path()), "/../", path));
}

Program::Program(const Words& command, const Words& environment, const std::string& folder) {
  Words words = {"/usr/bin/env", "--chdir=" + folder};
  for (char* const* variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    const std::string_view name = text.substr(0, text.find('='));
    if (name.starts_with("KILN_") && name != "KILN_TOOLKIT")
      words.push_back(concat("--unset=", name));
  }
  words.insert(words.end(), environment.begin(), environment.end());
  words.insert(words.end(), command.begin(), command.end());

  const auto create = [&](const char* name) {
    return Descriptor(
        ::open(streams_.path(name).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  };
  const Descriptor out = create("out");
  const Descriptor err = create("err");
  process_ =
      std::make_unique<Process>(words, StandardStreams{.output = out.get(), .error = err.get()});
}

Program::~Program() {
  const std::string err = err_so_far();
  for (const char* sign : {"ERROR: AddressSanitizer", "ERROR: LeakSanitizer",
                           "WARNING: ThreadSanitizer", ": runtime error: "}) {
    if (const std::size_t at = err.find(sign); at != std::string::npos)
      ADD_FAILURE() << err.substr(at - std::min<std::size_t>(at, 200), 8000);
  }
}

bool Program::is_running() const {
  return is_alive(pid());
}

Finished Program::wait() {
  const int status = process_->wait();
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          .out = read_text(streams_.path("out")),
          .err = err_so_far()};
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = Clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

std::vector<int> children_of(int pid) {
  std::vector<int> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    if (const ProcessStatus status = status_of(name); status.parent == pid && status.state != 'Z')
      children.push_back(std::stoi(name));
  }
  return children;
}

std::vector<int> processes_with(const std::string& variable) {
  std::vector<int> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    std::ifstream variables(entry.path() / "environ");
    for (std::string each; std::getline(variables, each, '\0');) {
      if (each == variable) found.push_back(std::stoi(name));
    }
  }
  return found;
}

long status_field(int pid, const std::string& name) {
  std::ifstream status(concat("/proc/", pid, "/status"));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(name + ':')) return std::stol(line.substr(name.size() + 1));
  }
  return -1;
}

std::size_t open_descriptors(int pid) {
  const std::filesystem::directory_iterator all(concat("/proc/", pid, "/fd"));
  return static_cast<std::size_t>(std::distance(begin(all), end(all)));
}

bool is_alive(int pid) {
  const char state = status_of(std::to_string(pid)).state;
  return state != 'Z' && state != 'X';
}

}  // namespace kiln::test
