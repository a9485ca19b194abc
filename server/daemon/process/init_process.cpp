#include "server/daemon/process/init_process.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/descriptor.hpp"

namespace kiln::server {
namespace {

[[noreturn]] void act_as_init(pid_t daemon, const sigset_t& signals) {
  while (true) {
    const int signal = ::sigwaitinfo(&signals, nullptr);
    if (signal > 0 && signal != SIGCHLD) ::kill(daemon, signal);
    int status = 0;
    for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == daemon)
        ::_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    }
  }
}

}  // namespace

bool leave_init_behind() {
  if (::getpid() != 1) return false;

  sigset_t signals;
  sigset_t before;
  ::sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT})
    ::sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals, &before);

  const pid_t daemon = ::fork();
  if (daemon < 0) throw system_error("Cannot start the daemon's process");
  if (daemon > 0) act_as_init(daemon, signals);

  // On the terminal it would get Ctrl-C twice, and a second signal cancels the compiles.
  ::setsid();
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return true;
}

}  // namespace kiln::server
