#include "tests/support/workers.hpp"

#include <csignal>
#include <filesystem>
#include <fstream>
#include <stdexcept>

namespace kiln::test {
namespace {

// A fork that is frozen before it has tied its life to the fork server's would outlive it. It
// silences its streams just after. One that has had its order has moved to that order's folder.
bool awaits_an_order(int fork, int fork_server) {
  const auto link = [](int pid, const char* name) {
    std::error_code gone;
    return std::filesystem::read_symlink("/proc/" + std::to_string(pid) + name, gone);
  };
  return link(fork, "/fd/0") == "/dev/null" && link(fork, "/cwd") == link(fork_server, "/cwd");
}

// The daemon has other workers, which look for GPUs and for nvcc.
std::vector<int> forks_of(int worker) {
  std::ifstream command("/proc/" + std::to_string(worker) + "/cmdline");
  std::string word;
  std::getline(std::getline(command, word, '\0'), word, '\0');
  return word == "serve" ? children_of(worker) : std::vector<int>();
}

}  // namespace

Workers Workers::of(const Daemon& daemon) {
  Workers workers;
  const bool found = eventually([&] {
    for (const int child : children_of(daemon.program().pid())) {
      const std::vector<int> forks = forks_of(child);
      if (forks.size() == 1 && awaits_an_order(forks.front(), child))
        workers = {.fork_server = child, .next_fork = forks.front()};
    }
    return workers.fork_server != 0;
  });
  if (!found) throw std::runtime_error("The daemon has no idle worker");
  return workers;
}

HeldCompile::HeldCompile(const Daemon& daemon)
    : daemon_(daemon),
      fork_(Workers::of(daemon).next_fork),
      compiles_before_(daemon.stats().compiles) {
  signal(SIGSTOP);
}

void HeldCompile::wait_for_start() const {
  // The daemon orders a new fork as it takes the held one.
  const bool started = eventually([&] {
    for (const int child : children_of(daemon_.program().pid())) {
      if (forks_of(child).size() > 1) return daemon_.stats().compiles > compiles_before_;
    }
    return false;
  });
  if (!started) throw std::runtime_error("The daemon began no compile");
}

void HeldCompile::signal(int number) const {
  ::kill(fork_, number);
}

void HeldCompile::release() const {
  signal(SIGCONT);
}

}  // namespace kiln::test
