#include "server/worker/link/side_link.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "proto/worker/channel.hpp"
#include "server/worker/pause/paging.hpp"
#include "server/worker/sandbox/fatal_signals.hpp"
#include "server/worker/tools/nvcc_child.hpp"

namespace kiln::server {

SideLink::SideLink(const NvJitLink& linker, std::span<const NvJitLink::Input> inputs,
                   std::span<const std::string> options)
    : result_(::memfd_create("linked", MFD_CLOEXEC)), printed_(::memfd_create("log", MFD_CLOEXEC)) {
  if (!result_ || !printed_) throw system_error("Cannot make a file for the linker");
  pid_ = static_cast<pid_t>(fork_child());
  if (pid_ < 0) throw system_error("Cannot start the linker");
  if (pid_ > 0) return;

  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(printed_.get(), STDERR_FILENO);
  try {
    const std::string bytes = proto::pack(linker.link(inputs, options));
    if (::write(result_.get(), bytes.data(), bytes.size()) == std::ssize(bytes)) leave(0);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the status says so.
  }
  leave(proto::out_of_memory_status);
}

orders::LinkedT SideLink::wait() {
  int status = 0;
  if (TEMP_FAILURE_RETRY(::waitpid(pid_, &status, 0)) < 0)
    throw system_error("Cannot wait for the linker");
  if (status == W_EXITCODE(proto::out_of_memory_status, 0)) throw std::bad_alloc();
  // Such a death says nothing lasting of the inputs, so this process shares it.
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
    leave(proto::first_signal_status + SIGKILL);

  const std::string bytes = status == 0 ? contents_of(result_.get()) : "";
  orders::LinkedT linked =
      bytes.empty() ? orders::LinkedT() : proto::unpack<orders::LinkedT>(bytes);
  linked.crashed = bytes.empty();
  // nvJitLink reports success after some errors that it prints, such as a wrong prototype.
  const std::string printed = contents_of(printed_.get());
  if (("\n" + printed).find("\nerror") != std::string::npos) linked.succeeded = false;
  if (!linked.succeeded) linked.log.insert(0, printed);
  return linked;
}

}  // namespace kiln::server
