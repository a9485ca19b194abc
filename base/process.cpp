#include "base/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/c_strings.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace kiln {

Process::Process(const std::vector<std::string>& command, StandardStreams streams,
                 const std::vector<std::string>& settings) {
  const std::vector<char*> arguments = c_strings(command);
  std::vector<char*> variables = c_strings(settings);
  for (char* const* each = environ; each != nullptr && *each != nullptr; ++each)
    variables.insert(variables.end() - 1, *each);

  // A caller with closed standard streams can hand in 0, 1 or 2, so copy each out of that range.
  std::array<Descriptor, 3> copies;
  const std::array sources = {streams.input, streams.output, streams.error};
  for (std::size_t stream = 0; stream < sources.size(); ++stream) {
    copies.at(stream) = Descriptor(::fcntl(sources.at(stream), F_DUPFD_CLOEXEC, 3));
    if (!copies.at(stream) && errno != EBADF) throw system_error("Cannot start " + command[0]);
  }

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (std::size_t stream = 0; stream < copies.size(); ++stream) {
    const int number = static_cast<int>(stream);
    if (copies.at(stream)) {
      ::posix_spawn_file_actions_adddup2(&actions, copies.at(stream).get(), number);
    } else {
      ::posix_spawn_file_actions_addopen(&actions, number, "/dev/null", O_RDWR, 0);
    }
  }
  ::posix_spawn_file_actions_addclosefrom_np(&actions, 3);

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  const int failure =
      ::posix_spawn(&pid_, arguments[0], &actions, &attributes, arguments.data(), variables.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    errno = failure;
    throw system_error(concat("Cannot start ", command[0]));
  }
}

Process::~Process() {
  // If the program ignores SIGCHLD, a finished child is gone and its id may be someone else's.
  if (pid_ <= 0 || ::waitpid(pid_, nullptr, WNOHANG) != 0) return;
  ::kill(pid_, SIGKILL);
  wait();
}

int Process::wait() {
  int status = 0;
  while (pid_ > 0 && ::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = -1;
  return status;
}

std::string describe_exit(int status) {
  if (!WIFSIGNALED(status)) return concat("exited with status ", WEXITSTATUS(status));
  const char* name = ::sigabbrev_np(WTERMSIG(status));
  return name != nullptr ? concat("was killed by SIG", name)
                         : concat("was killed by signal ", WTERMSIG(status));
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string executable_path() {
  return real_path("/proc/self/exe").value_or("");
}

}  // namespace kiln
