#include "server/worker/tools/nvcc_child.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/c_strings.hpp"
#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace kiln::server {
namespace {

pid_t spawn(const Words& command, const Words& environment, int output, int socket) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  if (::posix_spawn_file_actions_adddup2(&actions, socket, preload::socket) != 0) {
    ::posix_spawn_file_actions_destroy(&actions);
    throw Error(ErrorCode::limit_exceeded,
                concat("To run nvcc, kilnd must be started with a limit of more than ",
                       preload::socket, " open files."));
  }
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t none;
  ::sigemptyset(&none);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  pid_t pid = 0;
  const int failure = ::posix_spawn(&pid, command.at(0).c_str(), &actions, &attributes,
                                    c_strings(command).data(), c_strings(environment).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  errno = failure;
  if (failure != 0) throw system_error("Cannot start " + command[0]);
  return pid;
}

// Until the last process that holds the other end has exited.
void answer_questions(int socket, const FindPath& find) {
  std::array<char, preload::longest_packet> packet{};
  for (ssize_t size = 0;
       (size = TEMP_FAILURE_RETRY(::recv(socket, packet.data(), packet.size(), 0))) > 0;) {
    std::string real = find(static_cast<preload::Use>(packet[0]),
                            std::string(&packet[1], static_cast<std::size_t>(size - 1)));
    if (real.size() >= packet.size()) real.clear();
    ::send(socket, real.c_str(), real.size() + 1, MSG_NOSIGNAL);
  }
}

}  // namespace

Finished run_child(const Words& command, const Words& environment, const FindPath& find) {
  const Descriptor output(::memfd_create("log", MFD_CLOEXEC));
  if (!output) throw system_error("Cannot make a file for a compiler's log");
  auto [ours, theirs] = socket_pair(SOCK_SEQPACKET);
  const pid_t pid = spawn(command, environment, output.get(), theirs.get());
  theirs.close();
  if (find) answer_questions(ours.get(), find);

  Finished finished;
  if (TEMP_FAILURE_RETRY(::waitpid(pid, &finished.status, 0)) < 0)
    throw system_error("Cannot wait for " + command[0]);
  finished.output = contents_of(output.get());
  return finished;
}

std::string contents_of(int file) {
  ::lseek(file, 0, SEEK_SET);
  return read_until_closed(file, Deadline::max()).value_or("");
}

}  // namespace kiln::server
