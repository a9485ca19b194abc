#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "server/daemon/key/hasher.hpp"
#include "server/daemon/workers/worker.hpp"

namespace kiln::server {

/// A compile that is paused at a cut for good. A later compile goes on from there in a fork of it.
/// Thread-safe.
class Snapshot {
 public:
  /// `report` is the paused worker's last, for an order with `sources`, with the look-ups in the
  /// toolchain of all its stages. `time_left` is what its compile had left.
  Snapshot(Worker paused, orders::ReportT report, const proto::SourceSet& sources,
           std::vector<std::string> open_options, Clock::duration time_left);

  /// Whether every look-up so far would find the same in `sources`.
  [[nodiscard]] bool holds_for(const proto::SourceSet& sources) const;

  [[nodiscard]] const std::vector<std::string>& open_options() const { return open_options_; }
  [[nodiscard]] const std::vector<std::string>& toolchain_lookups() const {
    return toolchain_lookups_;
  }
  [[nodiscard]] std::uint64_t heap_bytes() const { return heap_bytes_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] bool is_alive() const { return paused_.is_alive(); }

  /// False if it or its spare has grown, or has run for longer than its compile had left, as one
  /// that a source has taken over could.
  [[nodiscard]] bool is_within_limits();

  /// The spare, or else a new fork. Throws ForkLost.
  Worker take_worker();

  /// A spare is a fork that copies the heap while it waits, so that its compile need not.
  void make_spare();
  void drop_spare();
  [[nodiscard]] bool has_spare() const;

  /// Whether the compile so far has certainly not met any of `names`. The first call gives `list`
  /// a worker, for which it must give the report of the stage `identifiers`.
  bool has_met_none_of(std::span<const std::string> names,
                       const std::function<orders::ReportT(Worker&)>& list);

 private:
  Worker paused_;
  std::vector<std::string> lookups_;
  std::vector<std::string> toolchain_lookups_;
  Digest found_;
  std::vector<std::string> open_options_;
  std::uint64_t heap_bytes_;
  std::uint64_t bytes_;
  Clock::duration time_left_;

  mutable std::mutex spare_mutex_;
  std::optional<Worker> spare_;
  std::mutex identifiers_mutex_;
  std::optional<std::vector<std::uint64_t>> identifiers_;
};

using SnapshotPtr = std::shared_ptr<Snapshot>;

}  // namespace kiln::server
