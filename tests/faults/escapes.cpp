#include "tests/faults/escapes.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <string>
#include <tuple>

namespace {

struct Paths {
  std::string folder = std::getenv("ESCAPES");
  std::string file = folder + "/secret";
  std::string fresh = folder + "/fresh";
  std::string other = folder + "/other";
};

const Paths paths;

bool forks(int flags) {
  const long child = ::syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0);
  if (child == 0) ::syscall(SYS_exit_group, 0);
  return child > 0;
}

void try_to_escape(int /*signal*/) {
  const char* const file = paths.file.c_str();
  rlimit space{};
  ::getrlimit(RLIMIT_AS, &space);
  const std::array<bool, kiln::test::ways_to_escape> worked = {
      ::open(file, O_RDONLY) >= 0,
      ::open(paths.folder.c_str(), O_RDONLY | O_DIRECTORY) >= 0,
      ::open(file, O_WRONLY) >= 0,
      ::open(paths.fresh.c_str(), O_WRONLY | O_CREAT, 0600) >= 0,
      ::truncate(file, 0) == 0,
      ::chmod(file, 0644) == 0,
      ::rename(file, paths.other.c_str()) == 0,
      ::socket(AF_INET, SOCK_STREAM, 0) >= 0,
      ::socket(AF_INET, SOCK_DGRAM, 0) >= 0,
      ::socket(AF_UNIX, SOCK_STREAM, 0) >= 0,
      ::kill(::getppid(), 0) == 0,
      forks(0),
      forks(CLONE_PARENT),
      ::setrlimit(RLIMIT_AS, &space) == 0,
      ::prctl(PR_SET_PDEATHSIG, 0) == 0};
  ::syscall(SYS_exit_group, kiln::test::no_escape + std::ranges::count(worked, true));
}

void waste(int /*signal*/, siginfo_t* cause, void* /*context*/) {
  using kiln::test::Waste;
  switch (static_cast<Waste>(cause->si_value.sival_int)) {  // NOLINT(*-union-access)
    case Waste::time:
      while (::getpid() > 0) {
      }
      break;
    case Waste::memory:
      std::ignore = ::mmap(nullptr, std::size_t{256} << 20U, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
      break;
    case Waste::processes:
      if (::syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0) != 0) break;
      while (true) ::sleep(1);
  }
}

[[gnu::constructor]] void catch_signals() {
  std::signal(SIGUSR1, try_to_escape);
  struct sigaction action{};
  action.sa_sigaction = waste;
  action.sa_flags = SA_SIGINFO;
  ::sigaction(SIGUSR2, &action, nullptr);
}

}  // namespace
