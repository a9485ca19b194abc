#include "server/daemon/queue/work_queue.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace kiln::server {

WorkQueue::~WorkQueue() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

WorkQueue::Ticket WorkQueue::submit(Task task, ClientId client_id, LowPriority low_priority) {
  const std::scoped_lock lock(mutex_);
  const bool all_taken = running_ + tasks_.size() >= threads_.size();
  if (all_taken && threads_.size() < capacity_ && !closing_)
    threads_.emplace_back([this] { work(); });

  const Ticket ticket = ++clock_;
  assign(tasks_.emplace_back(
             Waiting{std::move(task), ticket, client_id, low_priority, nullptr, nullptr}),
         client_id);
  wake_.notify_one();
  return ticket;
}

bool WorkQueue::withdraw(Ticket ticket) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(tasks_, ticket, &Waiting::ticket);
  if (found == tasks_.end()) return false;
  for (Share* share : {found->user, found->process}) --share->waiting;
  drop_empty_shares(*found);
  tasks_.erase(found);
  return true;
}

void WorkQueue::share(LowPriority low_priority, ClientId client_id) {
  const std::scoped_lock lock(mutex_);
  const auto task = std::ranges::find(tasks_, low_priority, &Waiting::low_priority);
  const auto own = processes_.find(client_id);
  if (task == tasks_.end() ||
      task->process->waiting <= 1 + (own != processes_.end() ? own->second.waiting : 0))
    return;
  for (Share* share : {task->user, task->process}) --share->waiting;
  drop_empty_shares(*task);
  assign(*task, client_id);
}

bool WorkQueue::is_full_for(ClientId client_id, std::size_t most) const {
  const std::scoped_lock lock(mutex_);
  const auto own = processes_.find(client_id);
  if (tasks_.size() < most || own == processes_.end() || own->second.waiting == 0) return false;
  const auto siblings = static_cast<std::size_t>(std::ranges::count(
      processes_, client_id.user, [](const auto& each) { return each.first.user; }));
  return own->second.waiting >= most / users_.size() / siblings;
}

std::size_t WorkQueue::waiting() const {
  const std::scoped_lock lock(mutex_);
  return tasks_.size();
}

std::size_t WorkQueue::free_threads() const {
  const std::scoped_lock lock(mutex_);
  return capacity_ - std::min<std::size_t>(capacity_, running_ + tasks_.size());
}

bool WorkQueue::has_backlog() const {
  const std::scoped_lock lock(mutex_);
  return running_ + tasks_.size() > capacity_;
}

void WorkQueue::assign(Waiting& task, ClientId client_id) {
  const Share newcomer{.last_turn = ++clock_};
  task.client_id = client_id;
  task.user = &users_.try_emplace(client_id.user, newcomer).first->second;
  task.process = &processes_.try_emplace(client_id, newcomer).first->second;
  for (Share* share : {task.user, task.process}) ++share->waiting;
}

void WorkQueue::work() {
  const auto rank = [](const Waiting& each) {
    return std::tuple(each.low_priority != nullptr && *each.low_priority, each.user->running,
                      each.user->last_turn, each.process->running, each.process->last_turn);
  };
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [&] { return closing_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    const auto first = std::ranges::min_element(tasks_, {}, rank);
    Waiting next = std::move(*first);
    tasks_.erase(first);
    ++running_;
    for (Share* share : {next.user, next.process})
      *share = {share->waiting - 1, share->running + 1, ++clock_};

    lock.unlock();
    std::exchange(next.task, nullptr)();
    lock.lock();

    --running_;
    for (Share* share : {next.user, next.process})
      *share = {share->waiting, share->running - 1, ++clock_};
    drop_empty_shares(next);
  }
}

void WorkQueue::drop_empty_shares(const Waiting& gone) {
  if (gone.process->waiting + gone.process->running == 0) processes_.erase(gone.client_id);
  if (gone.user->waiting + gone.user->running == 0) users_.erase(gone.client_id.user);
}

}  // namespace kiln::server
