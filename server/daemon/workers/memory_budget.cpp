#include "server/daemon/workers/memory_budget.hpp"

#include <numeric>

namespace kiln::server {

MemoryBudget::Share::Share(MemoryBudget& budget) : budget_(budget) {
  const std::scoped_lock lock(budget_.mutex_);
  bytes_ = budget_.shares_.insert(budget_.shares_.end(), 0);
}

MemoryBudget::Share::~Share() {
  const std::scoped_lock lock(budget_.mutex_);
  budget_.shares_.erase(bytes_);
  if (!is_preempted_) ++budget_.endings_;
  budget_.changed_.notify_all();
}

bool MemoryBudget::Share::grow_to(std::uint64_t bytes) {
  const std::scoped_lock lock(budget_.mutex_);
  *bytes_ = bytes;
  const auto oldest = budget_.shares_.begin();
  is_preempted_ = bytes_ != oldest && std::accumulate(oldest, bytes_, bytes) > budget_.limit_;
  return !is_preempted_;
}

void MemoryBudget::wait_for_room(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [&, seen = endings_] { return endings_ != seen || shares_.empty(); });
}

}  // namespace kiln::server
