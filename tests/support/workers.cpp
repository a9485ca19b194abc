#include "tests/support/workers.hpp"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace kiln::test {
namespace {

std::string limits_of(int pid) {
  std::stringstream text;
  text << std::ifstream("/proc/" + std::to_string(pid) + "/limits").rdbuf();
  return text.str();
}

// A fork that is frozen before it has tied its life to the fork server's would outlive it. It
// silences its streams just after. One that has had an order has lowered its limits.
bool awaits_an_order(int fork, int fork_server) {
  std::error_code gone;
  return std::filesystem::read_symlink("/proc/" + std::to_string(fork) + "/fd/0", gone) ==
             "/dev/null" &&
         limits_of(fork) == limits_of(fork_server);
}

// The daemon has other workers, which look for GPUs and for nvcc.
std::vector<int> forks_of(int worker, std::string_view mode = "serve") {
  std::ifstream command("/proc/" + std::to_string(worker) + "/cmdline");
  std::string word;
  std::getline(std::getline(command, word, '\0'), word, '\0');
  return word == mode ? children_of(worker) : std::vector<int>();
}

}  // namespace

Workers Workers::of(const Daemon& daemon, std::string_view mode) {
  Workers workers;
  const bool found = eventually([&] {
    for (const int child : children_of(daemon.program().pid())) {
      std::vector<int> paused = forks_of(child, mode);
      const auto next =
          std::ranges::find_if(paused, [&](int fork) { return awaits_an_order(fork, child); });
      if (next == paused.end()) continue;
      const int next_fork = *next;
      paused.erase(next);
      workers = {.fork_server = child, .next_fork = next_fork, .paused = std::move(paused)};
    }
    return workers.fork_server != 0;
  });
  if (!found) throw std::runtime_error("The daemon has no idle worker");
  return workers;
}

HeldCompile::HeldCompile(const Daemon& daemon)
    : daemon_(daemon), compiles_before_(daemon.stats().compiles) {
  const bool is_alone = eventually([&] {
    const Workers workers = Workers::of(daemon);
    fork_ = workers.next_fork;
    for (const int fork : workers.paused) ::kill(fork, SIGKILL);
    return workers.paused.empty();
  });
  if (!is_alone) throw std::runtime_error("The daemon keeps its snapshots");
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
