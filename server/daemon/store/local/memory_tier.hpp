#pragma once

#include <cstdint>
#include <list>
#include <unordered_map>

#include "server/daemon/key/hasher.hpp"
#include "server/daemon/store/local/cached_artifact.hpp"

namespace kiln::server {

/// The most recently used artifacts, up to a number of bytes. For one thread.
class MemoryTier {
 public:
  explicit MemoryTier(std::uint64_t limit) : limit_(limit) {}

  /// Null on a miss.
  ArtifactPtr find(const Digest& key);
  void put(const Digest& key, ArtifactPtr artifact);
  void forget(const Digest& key);
  void clear() { *this = MemoryTier(limit_); }

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  using Order = std::list<std::pair<Digest, ArtifactPtr>>;
  [[nodiscard]] const Order& entries() const { return order_; }

 private:
  void erase(Order::iterator entry);

  std::uint64_t limit_;
  std::uint64_t bytes_ = 0;
  Order order_;  // The most recent first.
  std::unordered_map<Digest, Order::iterator, DigestHash> index_;
};

}  // namespace kiln::server
