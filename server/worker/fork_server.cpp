#include "server/worker/fork_server.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "proto/worker/channel.hpp"
#include "server/worker/hooks/paging.hpp"
#include "server/worker/sandbox/file_watch.hpp"
#include "server/worker/serve_order.hpp"

namespace kiln::server {
namespace {

void tell(const Descriptor& status_socket, int number) {
  proto::send_all(status_socket.get(), {reinterpret_cast<const char*>(&number), sizeof number});
}

class ForkServer {
 public:
  ForkServer(const Nvrtc& nvrtc, int control) : nvrtc_(nvrtc), control_(control) {
    sigset_t child;
    ::sigemptyset(&child);
    ::sigaddset(&child, SIGCHLD);
    ::sigprocmask(SIG_BLOCK, &child, nullptr);
    exits_ = Descriptor(::signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC));
    if (!exits_) throw system_error("Cannot watch for exits");
  }

  // Waits for one round of events. False once the daemon is gone.
  bool step() {
    std::vector<pollfd> watched = {{control_, POLLIN, 0}, {exits_.get(), POLLIN, 0}};
    for (const auto& [pid, worker] : workers_)
      watched.push_back({worker.killed ? -1 : worker.status_socket.get(), POLLIN, 0});
    if (::poll(watched.data(), watched.size(), -1) < 0) return errno == EINTR;

    auto status_socket = watched.begin() + 2;
    for (auto& [pid, worker] : workers_) {
      if ((status_socket++)->revents != 0) worker.killed = ::kill(-pid, SIGKILL) == 0;
    }
    if (watched[1].revents != 0) reap();
    return watched[0].revents == 0 || fork_one();
  }

 private:
  struct Worker {
    Descriptor status_socket;
    bool killed = false;
  };

  bool fork_one() {
    auto sockets = proto::receive_descriptors(control_);
    if (!sockets) return false;
    if (sockets->size() != 2)
      return true;  // Out of descriptors; the daemon sees its sockets close.

    const pid_t fork_server = ::getpid();
    const pid_t pid = ::fork();
    if (pid == 0) {
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      if (::getppid() != fork_server) ::_exit(1);
      workers_.clear();
      exits_.close();
      sockets->back().close();
      silence_standard_streams();
      prepare_pages(sockets->front().get());
      serve_order(nvrtc_, sockets->front().get());
      ::_exit(0);
    }
    if (pid > 0) {
      ::setpgid(pid,
                pid);  // It gets no order, and so starts nothing, before the daemon has its id.
      tell(sockets->back(), pid);
      workers_[pid].status_socket = std::move(sockets->back());
    }
    return true;
  }

  // Standard input is the control socket, and what NVRTC prints can quote a user's source.
  static void silence_standard_streams() {
    const Descriptor null(::open("/dev/null", O_RDWR | O_CLOEXEC));
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      if (::dup2(null.get(), stream) < 0) ::close(stream);
    }
  }

  void reap() {
    signalfd_siginfo ignored{};
    while (::read(exits_.get(), &ignored, sizeof ignored) > 0) {
    }
    int status = 0;
    for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (const auto worker = workers_.extract(pid)) tell(worker.mapped().status_socket, status);
    }
  }

  const Nvrtc& nvrtc_;
  int control_;
  Descriptor exits_;
  std::map<pid_t, Worker> workers_;
};

}  // namespace

void warm_up(const Nvrtc& nvrtc) {
  nvrtc.reserve_header_heap();

  // /dev/null exists, so only a stand-in function can hide it.
  const std::string main = "@0/warm.cu";
  FileWatch watch({.entries = {}, .main = main, .include_dirs = {}}, {});
  const FileView::OverNvrtc hooks(watch, -1, nullptr);
  const Nvrtc::Output output = nvrtc.compile(
      "#if __has_include(\"probe.h\") || __has_include(\"/dev/null\")\n#error unwatched\n#endif\n"
      "__global__ void warm(float* x) { *x = expf(*x); }\n",
      main, {});
  if (!output.outputs.succeeded)
    throw Error(ErrorCode::internal, "it cannot compile a trivial kernel", output.outputs.log);
  if (watch.lookups().sources != std::vector<std::string>{"/dev/null", "@0/probe.h"}) {
    throw Error(ErrorCode::internal, "Kiln cannot see which headers it reads");
  }
}

void run_fork_server(const Nvrtc& nvrtc, int control) {
  // So that the daemon answers hits at once while every core compiles. Not the lowest priority,
  // since somebody waits for each compile.
  ::setpriority(PRIO_PROCESS, 0, ::getpriority(PRIO_PROCESS, 0) + 5);
  ForkServer fork_server(nvrtc, control);
  while (fork_server.step()) {
  }
}

}  // namespace kiln::server
