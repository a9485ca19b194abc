#include "client/cli/program.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "base/c_strings.hpp"
#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "client/cli/output.hpp"

namespace kiln::cli {
namespace {

// A signal to the whole process group, or to every process of a job, has reached the program too.
// So a process that does nothing else reports each signal that it gets, and those are not passed
// on.
class Witness {
 public:
  explicit Witness(const sigset_t& blocked) {
    auto [ours, theirs] = socket_pair(SOCK_STREAM);
    pid_ = ::fork();
    if (pid_ < 0) throw system_error("Cannot start a process");
    if (pid_ == 0) {
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      ::prctl(PR_SET_NAME, "signal-witness");  // So that `pkill kiln` is no such signal.
      while (true) {
        const auto number = static_cast<char>(::sigwaitinfo(&blocked, nullptr));
        if (::send(theirs.get(), &number, 1, MSG_NOSIGNAL) != 1) ::_exit(0);
      }
    }
    reports_ = std::move(ours);
  }
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness() {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }

  bool saw(int number) {
    const Deadline deadline = Clock::now() + std::chrono::milliseconds(100);
    for (char report = 0; !seen_.contains(number); seen_.insert(report)) {
      if (!wait_for(reports_.get(), POLLIN, deadline) || ::recv(reports_.get(), &report, 1, 0) != 1)
        return false;
    }
    seen_.erase(number);
    return true;
  }

 private:
  pid_t pid_ = 0;
  Descriptor reports_;
  std::set<int> seen_;
};

}  // namespace

int become(const std::vector<std::string>& command) {
  const std::vector<char*> arguments = c_strings(command);
  ::execvp(arguments[0], arguments.data());
  const int status = errno == ENOENT ? 127 : 126;
  print_message(printable(system_error("Cannot run " + command[0]).what()));
  return status;
}

// Job control stops all the processes by itself.
int run_as_child(const std::vector<std::string>& command) {
  sigset_t awaited;
  sigset_t before;
  ::sigfillset(&awaited);
  for (const int number : {SIGTSTP, SIGTTIN, SIGTTOU}) ::sigdelset(&awaited, number);
  ::sigprocmask(SIG_BLOCK, &awaited, &before);
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);

  Witness witness(awaited);
  const pid_t child = ::fork();
  if (child < 0) throw system_error("Cannot start " + command[0]);
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGCHLD, on_child);
    ::sigprocmask(SIG_SETMASK, &before, nullptr);
    ::_exit(become(command));
  }
  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    const int number = ::sigwaitinfo(&awaited, nullptr);
    if (number > 0 && number != SIGCHLD && !witness.saw(number)) ::kill(child, number);
  }
  return status;
}

int end_as(int status) {
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  const int number = WTERMSIG(status);
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  std::signal(number, SIG_DFL);
  ::raise(number);
  sigset_t only;
  ::sigemptyset(&only);
  ::sigaddset(&only, number);
  ::sigprocmask(SIG_UNBLOCK, &only, nullptr);
  return 128 + number;
}

}  // namespace kiln::cli
