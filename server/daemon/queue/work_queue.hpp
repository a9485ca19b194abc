#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "server/daemon/queue/client_id.hpp"

namespace kiln::server {

/// Thrown when work is given up because nobody waits for it any more.
struct Cancelled : std::exception {};

/// Runs blocking tasks on a fixed number of threads. Urgent tasks go first. Among those, users take
/// turns, and so do each user's processes, so a long backlog delays only its own client.
class WorkQueue {
 public:
  /// A task must not throw.
  using Task = std::function<void()>;
  using Ticket = std::uint64_t;

  /// Whether a task may be passed over. It can be cleared while the task waits, and must outlive
  /// it.
  using LowPriority = const std::atomic<bool>*;

  explicit WorkQueue(unsigned threads) : capacity_(threads) {}
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;

  /// Runs what is still queued, then joins the threads.
  ~WorkQueue();

  Ticket submit(Task task, ClientId client_id = {}, LowPriority low_priority = nullptr);

  /// Drops a task. False if it has started.
  bool withdraw(Ticket ticket);

  /// Lets the waiting task with this `low_priority` take `client_id`'s turn, if that has fewer
  /// waiting.
  void share(LowPriority low_priority, ClientId client_id);

  /// Whether `most` tasks wait, and `client_id` has its even share of those.
  [[nodiscard]] bool is_full_for(ClientId client_id, std::size_t most) const;

  [[nodiscard]] std::size_t waiting() const;
  [[nodiscard]] bool has_backlog() const;
  [[nodiscard]] std::size_t free_threads() const;
  [[nodiscard]] unsigned capacity() const { return capacity_; }

 private:
  // Of a user or a process, for as long as it has a task.
  struct Share {
    std::size_t waiting = 0;
    std::size_t running = 0;
    std::uint64_t last_turn = 0;
  };

  struct Waiting {
    Task task;
    Ticket ticket;
    ClientId client_id;
    LowPriority low_priority;
    Share* user;
    Share* process;
  };

  void assign(Waiting& task, ClientId client_id);
  void work();
  void drop_empty_shares(const Waiting& gone);

  unsigned capacity_;
  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::list<Waiting> tasks_;
  std::map<uid_t, Share> users_;
  std::map<ClientId, Share> processes_;
  std::uint64_t clock_ = 0;
  std::size_t running_ = 0;
  bool closing_ = false;
  std::vector<std::thread> threads_;  // Started as they are needed.
};

}  // namespace kiln::server
