#include "server/worker/fork_server.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <list>
#include <map>

#include "base/text.hpp"
#include "proto/worker/channel.hpp"
#include "server/worker/pause/paging.hpp"

namespace kiln::server {
namespace {

constexpr int census_ms = 500;

class ForkServer {
 public:
  ForkServer(const WorkerLife& life, int control) : life_(life), control_(control) {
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
    for (const proto::Packet& birth : births_) watched.push_back({birth.first.get(), POLLIN, 0});
    if (::poll(watched.data(), watched.size(), census_ms) < 0) return errno == EINTR;

    auto socket = watched.begin() + 2;
    for (auto& [pid, worker] : workers_) {
      if ((socket++)->revents != 0) worker.killed = ::kill(-pid, SIGKILL) == 0;
    }
    births_.remove_if([&](proto::Packet& birth) {
      if ((socket++)->revents == 0) return false;
      const auto pid = proto::receive_number(birth.first.get(), Clock::now());
      if (pid && is_new_child(*pid)) adopt(*pid, std::move(birth.second));
      return true;
    });
    if (watched[1].revents != 0) reap();
    if (Clock::now() >= next_census_) kill_strays();
    if (watched[0].revents == 0) return true;

    auto packet = proto::receive_packet(control_);
    // With no descriptor to spare, the daemon sees its sockets close.
    if (!packet || !packet->second) return packet.has_value();
    if (packet->command == proto::Command::adopt) {
      births_.push_back(std::move(*packet));
    } else {
      fork_one(std::move(*packet));
    }
    return true;
  }

 private:
  struct Worker {
    Descriptor status_socket;
    bool killed = false;
  };

  void fork_one(proto::Packet packet) {
    const pid_t fork_server = ::getpid();
    const pid_t pid = ::fork();
    if (pid > 0) adopt(pid, std::move(packet.second));
    if (pid != 0) return;

    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != fork_server) ::_exit(1);
    workers_.clear();
    births_.clear();
    exits_.close();
    packet.second.close();
    silence_standard_streams();
    grow_heap();
    prepare_pages(packet.first.get());
    life_(std::move(packet.first));
    ::_exit(0);
  }

  // The number comes from a process that has read a user's source.
  [[nodiscard]] bool is_new_child(pid_t pid) const {
    siginfo_t ignored{};
    return pid > 0 && !workers_.contains(pid) &&
           ::waitid(P_PID, static_cast<id_t>(pid), &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
  }

  // A paused worker that a source has taken over can make forks that nobody has asked for, and so
  // nobody watches. They are in its process group.
  void kill_strays() {
    std::vector<pid_t> unknown;
    std::ifstream children(concat("/proc/self/task/", ::getpid(), "/children"));
    for (pid_t child = 0; children >> child;) {
      if (is_new_child(child)) unknown.push_back(child);
    }
    // The daemon tells of a birth before it asks for the fork.
    if (wait_for(control_, POLLIN, Clock::now())) return;
    next_census_ = Clock::now() + std::chrono::milliseconds(census_ms);
    if (unknown.size() <= births_.size()) return;
    for (const pid_t child : unknown) {
      if (const pid_t group = ::getpgid(child); group > 0 && group != ::getpgrp())
        ::kill(-group, SIGKILL);
    }
  }

  // It gets no order, and so starts nothing, before the daemon has its id.
  void adopt(pid_t pid, Descriptor status_socket) {
    ::setpgid(pid, pid);
    proto::send_number(status_socket.get(), pid);
    workers_[pid].status_socket = std::move(status_socket);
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
      if (const auto worker = workers_.extract(pid))
        proto::send_number(worker.mapped().status_socket.get(), status);
    }
  }

  const WorkerLife& life_;
  int control_;
  Descriptor exits_;
  Deadline next_census_;
  std::map<pid_t, Worker> workers_;
  std::list<proto::Packet> births_;  // Forks of paused workers, whose ids are still to come.
};

}  // namespace

void run_fork_server(const WorkerLife& life, int control) {
  // So that the daemon answers hits at once while every core compiles. Not the lowest priority,
  // since somebody waits for each compile.
  ::setpriority(PRIO_PROCESS, 0, ::getpriority(PRIO_PROCESS, 0) + 5);
  ForkServer fork_server(life, control);
  while (fork_server.step()) {
  }
}

}  // namespace kiln::server
