#include "server/work_queue.hpp"

#include <algorithm>

namespace kiln::server {

WorkQueue::~WorkQueue() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void WorkQueue::submit(Task task, Patience patient) {
  const std::scoped_lock lock(mutex_);
  enqueue(std::move(task), std::move(patient));
}

bool WorkQueue::submit_if_idle(Task task) {
  const std::scoped_lock lock(mutex_);
  if (closing_ || running_ + tasks_.size() >= capacity_) return false;
  enqueue(std::move(task), nullptr);
  return true;
}

bool WorkQueue::has_backlog() const {
  const std::scoped_lock lock(mutex_);
  return running_ + tasks_.size() > capacity_;
}

void WorkQueue::enqueue(Task task, Patience patient) {
  const bool all_taken = running_ + tasks_.size() >= threads_.size();
  if (all_taken && threads_.size() < capacity_ && !closing_)
    threads_.emplace_back([this] { work(); });
  tasks_.emplace_back(std::move(task), std::move(patient));
  wake_.notify_one();
}

void WorkQueue::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [&] { return closing_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    auto next = std::ranges::find_if(
        tasks_, [](const auto& each) { return !each.second || !*each.second; });
    if (next == tasks_.end()) next = tasks_.begin();
    Task task = std::move(next->first);
    tasks_.erase(next);
    ++running_;
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    --running_;
  }
}

}  // namespace kiln::server
