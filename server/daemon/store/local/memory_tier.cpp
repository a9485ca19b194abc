#include "server/daemon/store/local/memory_tier.hpp"

namespace kiln::server {

ArtifactPtr MemoryTier::find(const Digest& key) {
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  order_.splice(order_.begin(), order_, found->second);
  return found->second->second;
}

void MemoryTier::put(const Digest& key, ArtifactPtr artifact) {
  forget(key);
  if (artifact->bytes.size() > limit_) return;

  bytes_ += artifact->bytes.size();
  order_.emplace_front(key, std::move(artifact));
  index_[key] = order_.begin();
  while (bytes_ > limit_) erase(std::prev(order_.end()));
}

void MemoryTier::forget(const Digest& key) {
  if (const auto found = index_.find(key); found != index_.end()) erase(found->second);
}

void MemoryTier::erase(Order::iterator entry) {
  bytes_ -= entry->second->bytes.size();
  index_.erase(entry->first);
  order_.erase(entry);
}

}  // namespace kiln::server
