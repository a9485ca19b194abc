#include "server/daemon/snapshots/snapshot_store.hpp"

#include <algorithm>

#include "proto/worker/channel.hpp"
#include "server/daemon/process/log.hpp"

namespace kiln::server {
namespace {

constexpr std::size_t max_keys_remembered = 1U << 14U;

std::uint64_t bytes_of_spare(const Snapshot& snapshot) {
  return snapshot.bytes() + proto::spare_heap_bytes(snapshot.bytes());
}

}  // namespace

SnapshotStore::Claim::~Claim() {
  const std::scoped_lock lock(store_.mutex_);
  store_.claimed_.erase(key_);
  store_.claim_ended_.notify_all();
}

SnapshotStore::SnapshotStore(std::uint64_t limit)
    : limit_(limit), enforcer_([this](const std::stop_token& stop) { enforce_limits(stop); }) {}

// No compile watches a snapshot that waits.
void SnapshotStore::enforce_limits(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds interval(500);
  std::unique_lock lock(mutex_);
  while (offered_.wait(lock, stop, [&] { return !kept_.empty(); }) && !stop.stop_requested()) {
    offered_.wait_for(lock, stop, interval, [] { return false; });
    const std::list<Kept> watched = kept_;
    lock.unlock();
    for (const Kept& kept : watched) {
      if (!kept.snapshot->is_alive()) {
        drop(kept.snapshot);
      } else if (!kept.snapshot->is_within_limits()) {
        log::warn("A snapshot has passed its limit of time or memory, and is dropped");
        drop(kept.snapshot);
      }
    }
    lock.lock();
  }
}

std::vector<SnapshotStore::Time> SnapshotStore::note_asked(std::span<const Digest> keys) {
  const std::scoped_lock lock(mutex_);
  if (asked_.size() >= max_keys_remembered) {
    asked_.clear();
    refused_.clear();
    doubted_.clear();
  }
  ++now_;
  std::vector<Time> times;
  times.reserve(keys.size());
  for (const Digest& key : keys) times.push_back(std::exchange(asked_[key], now_));
  return times;
}

std::vector<SnapshotPtr> SnapshotStore::find(const Digest& key) const {
  const std::scoped_lock lock(mutex_);
  std::vector<SnapshotPtr> found;
  for (const Kept& kept : kept_) {
    if (kept.key == key && kept.snapshot->is_alive()) found.push_back(kept.snapshot);
  }
  return found;
}

std::unique_ptr<SnapshotStore::Claim> SnapshotStore::claim(const Digest& key,
                                                           const std::stop_token& stop,
                                                           Deadline deadline) {
  std::unique_lock lock(mutex_);
  if (claimed_.insert(key).second) return std::make_unique<Claim>(*this, key);
  claim_ended_.wait_until(lock, stop, deadline, [&] { return !claimed_.contains(key); });
  if (stop.stop_requested()) throw Cancelled();
  return nullptr;
}

// How many of the most recently used can stay beside a new one. Nothing if that is not to be kept.
std::optional<std::size_t> SnapshotStore::survivors_beside(std::uint64_t bytes, Time asked) const {
  if (bytes > limit_) return std::nullopt;
  std::size_t count = 0;
  for (const Kept& kept : kept_) {
    bytes += kept.snapshot->bytes();
    if (bytes <= limit_ && count + 1 < max_snapshots) {
      ++count;
    } else if (asked != 0 && kept.used > asked) {
      return std::nullopt;
    }
  }
  return count;
}

bool SnapshotStore::has_room(std::uint64_t bytes, Time asked) const {
  const std::scoped_lock lock(mutex_);
  return survivors_beside(bytes, asked).has_value();
}

void SnapshotStore::offer(const Digest& key, SnapshotPtr snapshot, Time asked) {
  // Each edit of a header leaves a snapshot behind, which must not push out those of other sources.
  constexpr int versions_of_a_cut = 4;
  const std::scoped_lock lock(mutex_);
  int versions = 1;
  kept_.remove_if([&](const Kept& kept) {
    return !kept.snapshot->is_alive() || (kept.key == key && ++versions > versions_of_a_cut);
  });
  const auto survivors = survivors_beside(snapshot->bytes(), asked);
  if (!survivors) return;
  kept_.resize(*survivors);
  kept_.push_front({key, std::move(snapshot), now_});
  offered_.notify_one();
  trim_spares();
}

void SnapshotStore::note_used(const SnapshotPtr& snapshot) {
  const std::scoped_lock lock(mutex_);
  const auto kept = std::ranges::find(kept_, snapshot, &Kept::snapshot);
  if (kept == kept_.end()) return;
  kept->used = now_;
  kept_.splice(kept_.begin(), kept_, kept);
}

void SnapshotStore::give_spare(const SnapshotPtr& snapshot) {
  const std::scoped_lock lock(mutex_);
  if (bytes_without_spares() + bytes_of_spare(*snapshot) > limit_ ||
      std::ranges::count(kept_, snapshot, &Kept::snapshot) == 0)
    return;
  snapshot->make_spare();
  trim_spares();
}

std::uint64_t SnapshotStore::bytes_without_spares() const {
  std::uint64_t bytes = 0;
  for (const Kept& kept : kept_) bytes += kept.snapshot->bytes();
  return bytes;
}

// The spares of the most recently used stay. Gives the bytes of all that is left.
std::uint64_t SnapshotStore::trim_spares() {
  std::uint64_t bytes = bytes_without_spares();
  std::size_t spares = 0;
  for (const Kept& kept : kept_) {
    if (!kept.snapshot->has_spare()) continue;
    const std::uint64_t with_it = bytes + bytes_of_spare(*kept.snapshot);
    if (with_it <= limit_ && ++spares <= max_spares) {
      bytes = with_it;
    } else {
      kept.snapshot->drop_spare();
    }
  }
  return bytes;
}

void SnapshotStore::refuse(const Digest& key) {
  const std::scoped_lock lock(mutex_);
  refused_.insert(key);
  kept_.remove_if([&](const Kept& kept) { return kept.key == key; });
}

bool SnapshotStore::is_refused(const Digest& key) const {
  const std::scoped_lock lock(mutex_);
  return refused_.contains(key);
}

bool SnapshotStore::note_doubt(const Digest& key, bool has_failed) {
  const std::scoped_lock lock(mutex_);
  return has_failed ? !doubted_.insert(key).second : doubted_.erase(key) > 0;
}

void SnapshotStore::drop(const SnapshotPtr& snapshot) {
  const std::scoped_lock lock(mutex_);
  kept_.remove_if([&](const Kept& kept) { return kept.snapshot == snapshot; });
}

void SnapshotStore::clear() {
  const std::scoped_lock lock(mutex_);
  kept_.clear();
  asked_.clear();
  refused_.clear();
  doubted_.clear();
}

std::uint64_t SnapshotStore::bytes() {
  const std::scoped_lock lock(mutex_);
  kept_.remove_if([](const Kept& kept) { return !kept.snapshot->is_alive(); });
  return trim_spares();
}

}  // namespace kiln::server
