#include "server/work_queue.hpp"

namespace kiln::server {

WorkQueue::~WorkQueue() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void WorkQueue::submit(Task task) {
  const std::scoped_lock lock(mutex_);
  enqueue(std::move(task));
}

bool WorkQueue::submit_if_idle(Task task) {
  const std::scoped_lock lock(mutex_);
  if (closing_ || running_ + tasks_.size() >= capacity_) return false;
  enqueue(std::move(task));
  return true;
}

bool WorkQueue::has_backlog() const {
  const std::scoped_lock lock(mutex_);
  return running_ + tasks_.size() > capacity_;
}

void WorkQueue::enqueue(Task task) {
  const bool all_taken = running_ + tasks_.size() >= threads_.size();
  if (all_taken && threads_.size() < capacity_ && !closing_)
    threads_.emplace_back([this] { work(); });
  tasks_.push_back(std::move(task));
  wake_.notify_one();
}

void WorkQueue::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [&] { return closing_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    ++running_;
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    --running_;
  }
}

}  // namespace kiln::server
