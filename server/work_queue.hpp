#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace kiln::server {

/// Runs blocking tasks on a fixed number of threads, the urgent ones first, and else in the order
/// of their arrival.
class WorkQueue {
 public:
  /// A task must not throw.
  using Task = std::function<void()>;

  explicit WorkQueue(unsigned threads) : capacity_(threads) {}
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;

  /// Runs what is still queued, then joins the threads.
  ~WorkQueue();

  /// Whether a task may be passed over. It can be cleared while the task waits.
  using Patience = std::shared_ptr<const std::atomic<bool>>;

  void submit(Task task, Patience patient = nullptr);

  /// Submits `task` only if a thread is free to start it at once.
  bool submit_if_idle(Task task);

  [[nodiscard]] bool has_backlog() const;
  [[nodiscard]] unsigned capacity() const { return capacity_; }

 private:
  void enqueue(Task task, Patience patient);
  void work();

  unsigned capacity_;
  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::pair<Task, Patience>> tasks_;
  std::size_t running_ = 0;
  bool closing_ = false;
  std::vector<std::thread> threads_;  // Started as they are needed.
};

}  // namespace kiln::server
