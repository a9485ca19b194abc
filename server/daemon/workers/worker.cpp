#include "server/daemon/workers/worker.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/file.hpp"
#include "base/process.hpp"
#include "proto/values/limits.hpp"
#include "proto/worker/channel.hpp"
#include "server/daemon/process/inherited_limits.hpp"

namespace kiln::server {
namespace {

using namespace std::chrono_literals;

constexpr auto check_interval = 20ms;
constexpr auto fork_server_timeout = 10s;

// Resident memory that is not backed by a file, so not NVRTC's code.
std::uint64_t private_memory(int pid) try {
  std::istringstream fields(read_file(concat("/proc/", pid, "/statm"), 4096).bytes);
  std::uint64_t mapped = 0;
  std::uint64_t resident = 0;
  std::uint64_t shared = 0;
  fields >> mapped >> resident >> shared;
  return resident > shared ? (resident - shared) * static_cast<std::uint64_t>(::getpagesize()) : 0;
} catch (const Error&) {
  return 0;  // It has just exited.
}

Clock::duration processor_time(int pid) {
  clockid_t clock{};
  timespec used{};
  if (::clock_getcpuclockid(pid, &clock) == 0) ::clock_gettime(clock, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

// A process and its descendants.
std::uint64_t memory_of_tree(int pid) {
  std::uint64_t bytes = private_memory(pid);
  std::ifstream children(concat("/proc/", pid, "/task/", pid, "/children"));
  for (int child = 0; children >> child;) bytes += memory_of_tree(child);
  return bytes;
}

// nvcc's files are in memory that the worker holds open, and in its scratch folder. An empty file
// counts too.
std::uint64_t bytes_of_files(int pid, const orders::OrderT& order) {
  constexpr std::uint64_t bytes_of_an_entry = 4096;
  std::uint64_t bytes = 0;
  for (const std::string& folder :
       {concat("/proc/", pid, "/fd"), join_path(order.folder, proto::scratch_folder)}) {
    std::error_code gone;
    for (std::filesystem::directory_iterator file(folder, gone), end; file != end;
         file.increment(gone)) {
      const bool is_own = file->is_symlink(gone) == folder.starts_with("/proc/");
      const auto stamp = is_own ? stamp_of(file->path()) : std::nullopt;
      bytes += bytes_of_an_entry + (stamp ? static_cast<std::uint64_t>(stamp->size) : 0);
    }
  }
  return bytes;
}

std::uint64_t memory_in_use(int pid, const orders::OrderT& order) {
  return order.nvcc || order.link ? memory_of_tree(pid) + bytes_of_files(pid, order)
                                  : private_memory(pid);
}

// In pieces that fit the socket, so that a frozen worker cannot keep this from being stopped.
void send_order(int socket, std::string_view bytes, Deadline deadline,
                const std::stop_token& stop) {
  constexpr std::size_t piece = std::size_t{32} * 1024;
  while (!bytes.empty() && !stop.stop_requested() && Clock::now() < deadline) {
    if (!wait_for(socket, POLLOUT, Clock::now() + check_interval)) continue;
    if (!proto::send_all(socket, bytes.substr(0, piece), deadline)) return;
    bytes.remove_prefix(std::min(piece, bytes.size()));
  }
}

Error crash(int status) {
  return {ErrorCode::worker_crashed,
          concat("The compiler ", describe_exit(status), " on this source. Other requests are ",
                 "not affected. If it happens again, try another toolchain.")};
}

Error out_of_memory(const CompileLimits& limits) {
  return {ErrorCode::limit_exceeded,
          concat("The compile was stopped at its memory limit of ",
                 limits.memory / proto::limits::mebibyte,
                 " MiB. Look for a runaway template or macro, or raise kilnd's ",
                 limits.memory < limits.total_memory
                     ? "--compile-memory."
                     : "--total-compile-memory, if the machine or container has that much.",
                 note_on_low_limits(limits.memory))};
}

Error out_of_stack() {
  return {ErrorCode::limit_exceeded,
          concat("The compile was stopped at its stack limit of ",
                 proto::stack_bytes / proto::limits::mebibyte,
                 " MiB. Look for very deep nesting, or a very long expression.",
                 note_on_low_limits(0))};
}

Error out_of_time(const CompileLimits& limits) {
  std::ostringstream seconds;
  seconds << std::chrono::duration<double>(limits.time).count();
  return {ErrorCode::limit_exceeded,
          concat("The compile was stopped at its time limit of ", seconds.str(),
                 " s. Look for a runaway template or macro, or raise kilnd's --compile-timeout.")};
}

}  // namespace

Worker::Worker(const Control& control, int parent_line, proto::Command command)
    : control_(control),
      birth_due_(Clock::now() + fork_server_timeout),
      is_fork_(parent_line >= 0) {
  using proto::Command;
  using proto::send_packet;
  auto [line, their_line] = socket_pair(SOCK_SEQPACKET);
  auto [status_socket, their_status_socket] = socket_pair(SOCK_SEQPACKET);
  line_ = std::move(line);
  status_socket_ = std::move(status_socket);
  if (!control) throw_lost();
  if (!is_fork_) {
    if (!send_packet(control->get(), Command::fork, their_line.get(), their_status_socket.get()))
      throw_lost();
    return;
  }
  const auto [for_fork, for_server] = socket_pair(SOCK_SEQPACKET);
  if (!send_packet(control->get(), Command::adopt, for_server.get(), their_status_socket.get()) ||
      !send_packet(parent_line, command, their_line.get(), for_fork.get()))
    throw_lost();
}

Worker Worker::fork() const {
  return {control_.lock(), line_.get(), proto::Command::fork};
}

Worker Worker::leave_fork() const {
  Worker fork(control_.lock(), line_.get(), proto::Command::leave_fork);
  fork.await_birth();
  return fork;
}

void Worker::throw_lost() const {
  if (is_fork_) throw ForkLost();
  throw ForkServerLost();
}

void Worker::await_birth() {
  if (pid_ != 0) return;
  pid_ =
      proto::receive_number(status_socket_.get(), Clock::now() + fork_server_timeout).value_or(0);
  if (pid_ == 0) throw_lost();
}

bool Worker::is_alive() const {
  return !wait_for(line_.get(), POLLIN, Clock::now());
}

std::uint64_t Worker::memory() const {
  return private_memory(pid_);
}

bool Worker::waits_within(std::uint64_t bytes, Clock::duration time) {
  if (pid_ == 0) pid_ = proto::receive_number(status_socket_.get(), Clock::now()).value_or(0);
  if (pid_ == 0) return Clock::now() < birth_due_;
  return memory() <= bytes && processor_time(pid_) <= time;
}

orders::ReportT Worker::run(const orders::OrderT& order, int headers, const CompileLimits& limits,
                            MemoryBudget& budget, Deadline deadline, const std::stop_token& stop,
                            const std::function<void()>& meanwhile) {
  await_birth();

  // If the worker is dead these fail, and the wait below finds out how it died.
  auto [socket, their_socket] = socket_pair(SOCK_STREAM);
  proto::send_packet(line_.get(), proto::Command::order, their_socket.get(), headers);
  their_socket.close();
  send_order(socket.get(), proto::pack(order), deadline, stop);
  ::shutdown(socket.get(), SHUT_WR);
  if (meanwhile) {
    // The worker first confines itself, which a fork beside it would hold up in the kernel.
    wait_for(socket.get(), POLLIN, Clock::now() + 2ms);
    meanwhile();
  }
  const std::string bytes = await_report(socket.get(), order, limits, budget, deadline, stop);

  orders::ReportT report;
  try {
    report = proto::unpack<orders::ReportT>(bytes);
  } catch (const Error&) {
    const auto status = kill();
    if (!status) throw ForkServerLost();
    if (*status == W_EXITCODE(proto::out_of_memory_status, 0)) throw out_of_memory(limits);
    if (*status == W_EXITCODE(proto::out_of_stack_status, 0)) throw out_of_stack();
    const int signal = WEXITSTATUS(*status) - proto::first_signal_status;
    // The pause may be what made it fault.
    if (order.stage != orders::Stage::whole &&
        (*status == W_EXITCODE(proto::declined_status, 0) || signal > 0 ||
         (WIFSIGNALED(*status) && WTERMSIG(*status) == SIGSEGV)))
      throw Declined();
    if (is_fork_ && WIFSIGNALED(*status)) throw ForkLost();
    throw crash(signal > 0 ? W_EXITCODE(0, signal) : *status);
  }
  if (report.out_of_memory) throw out_of_memory(limits);
  if (!report.problem.empty())
    throw Error(ErrorCode::internal, "The worker failed: " + report.problem);
  if (report.signal != 0) throw crash(W_EXITCODE(0, report.signal));
  if (order.stage == orders::Stage::identifiers) return report;
  if (!report.lookups || (!report.outputs && order.stage != orders::Stage::part)) throw crash(0);
  return report;
}

std::string Worker::await_report(int socket, const orders::OrderT& order,
                                 const CompileLimits& limits, MemoryBudget& budget,
                                 Deadline deadline, const std::stop_token& stop) {
  const auto give_up = [&](const auto& reason) {
    kill();
    throw reason;  // NOLINT(misc-throw-by-value-catch-by-reference): it copies the caller's
                   // temporary.
  };
  MemoryBudget::Share share(budget);
  std::string bytes;
  std::vector<char> chunk(std::size_t{64} * 1024);
  while (true) {
    if (wait_for(socket, POLLIN, std::min(deadline, Clock::now() + check_interval))) {
      const ssize_t count = TEMP_FAILURE_RETRY(::read(socket, chunk.data(), chunk.size()));
      if (count <= 0) return bytes;
      bytes.append(chunk.data(), static_cast<std::size_t>(count));
    } else if (const std::uint64_t memory = memory_in_use(pid_, order); memory > limits.memory) {
      give_up(out_of_memory(limits));
    } else if (!share.grow_to(memory)) {
      give_up(PreemptedForMemory());
    }
    if (stop.stop_requested()) give_up(Cancelled());
    if (Clock::now() >= deadline) give_up(out_of_time(limits));
    if (bytes.size() > proto::limits::frame_bytes) {
      give_up(Error(ErrorCode::limit_exceeded, concat("The compiled code is over the limit of ",
                                                      proto::limits::frame_bytes, " bytes.")));
    }
  }
}

// Gives the wait status, unless the fork server is gone.
std::optional<int> Worker::kill() {
  ::shutdown(status_socket_.get(), SHUT_WR);
  return proto::receive_number(status_socket_.get(), Clock::now() + fork_server_timeout);
}

}  // namespace kiln::server
