#include "server/daemon/snapshots/snapshot.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "server/daemon/key/key.hpp"

namespace kiln::server {
namespace {

// Those that fail are most, and count by their number alone.
Digest digest_of_lookups(const proto::SourceSet& sources, std::span<const std::string> paths) {
  Hasher hasher;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const proto::Resolution found = sources.resolve(paths[i]);
    if (found.entry != nullptr) add_entry(hasher.add(i), found.path, *found.entry);
  }
  return hasher.finish();
}

}  // namespace

Snapshot::Snapshot(Worker paused, orders::ReportT report, const proto::SourceSet& sources,
                   std::vector<std::string> open_options, Clock::duration time_left)
    : paused_(std::move(paused)),
      lookups_(std::move(report.lookups->sources)),
      toolchain_lookups_(std::move(report.lookups->toolchain)),
      found_(digest_of_lookups(sources, lookups_)),
      open_options_(std::move(open_options)),
      heap_bytes_(report.heap_bytes),
      bytes_(paused_.memory()),
      time_left_(time_left) {}

bool Snapshot::holds_for(const proto::SourceSet& sources) const {
  return digest_of_lookups(sources, lookups_) == found_;
}

bool Snapshot::is_within_limits() {
  // Each has its heap twice while it copies that, and a spare takes more ahead.
  const std::uint64_t memory = (2 * bytes_) + (4 * proto::least_spare_heap);
  const std::scoped_lock lock(spare_mutex_);
  return paused_.waits_within(memory, time_left_) &&
         (!spare_ || spare_->waits_within(memory, time_left_));
}

Worker Snapshot::take_worker() {
  const std::scoped_lock lock(spare_mutex_);
  std::optional<Worker> spare = std::exchange(spare_, std::nullopt);
  return spare && spare->is_alive() ? std::move(*spare) : paused_.fork();
}

void Snapshot::make_spare() try {
  const std::scoped_lock lock(spare_mutex_);
  if (!spare_) spare_ = paused_.fork();
} catch (const std::exception&) {
  return;  // The next compile finds out what is wrong.
}

void Snapshot::drop_spare() {
  const std::scoped_lock lock(spare_mutex_);
  spare_.reset();
}

bool Snapshot::has_spare() const {
  const std::scoped_lock lock(spare_mutex_);
  return spare_.has_value();
}

bool Snapshot::has_met_none_of(std::span<const std::string> names,
                               const std::function<orders::ReportT(Worker&)>& list) {
  const std::scoped_lock lock(identifiers_mutex_);
  if (!identifiers_) {
    Worker worker = paused_.fork();
    identifiers_ = list(worker).identifiers;
  }
  const std::vector<std::uint64_t>& met = *identifiers_;
  return !met.empty() && std::ranges::none_of(names, [&](const std::string& name) {
    return std::ranges::binary_search(met, fnv1a(name));
  });
}

}  // namespace kiln::server
