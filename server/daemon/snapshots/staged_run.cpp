#include "server/daemon/snapshots/staged_run.hpp"

#include <algorithm>
#include <set>

#include "base/file.hpp"
#include "server/daemon/process/log.hpp"

namespace kiln::server {
namespace {

using orders::Stage;

// A compile's heap grows with the time that it has taken, and does so alike in every run. So that
// is the measure of what a snapshot would save, and its cost is a copy of the whole.
bool is_worth_keeping(std::uint64_t heap, std::uint64_t heap_at_last_snapshot, bool is_shared) {
  constexpr std::uint64_t least = std::uint64_t{512} * 1024;
  return heap >=
         heap_at_last_snapshot + std::max(least, heap_at_last_snapshot / (is_shared ? 16 : 4));
}

class StagedRun {
 public:
  StagedRun(SnapshotStore& store, WorkerPool::StagedTask& staged, const Script& script,
            const std::stop_token& stop, TimeLeft& time)
      : store_(store),
        staged_(staged),
        script_(script),
        cuts_(script.cuts()),
        stop_(stop),
        time_(time) {
    std::vector<Digest> keys;
    keys.reserve(cuts_.size());
    for (const Cut& cut : cuts_) keys.push_back(cut.key);
    asked_ = store_.note_asked(keys);
    for (std::size_t at = 0; at < cuts_.size(); ++at) {
      if (asked_[at] != 0) last_shared_ = at;
    }
  }

  std::optional<TaskResult> carry_out() try { return run(); } catch (const Declined&) {
    note_declined();
    log::debug("No snapshot could serve ", file_name_of(staged_.order().main));
    return std::nullopt;
  } catch (const ForkLost&) {
    store_.drop(snapshot_);
    throw;
  }

 private:
  TaskResult run() {
    // No pause could leave a snapshot.
    if (asked_[0] == 0 && !script_.last_prefix().ends_a_prefix && !script_.has_open_macros())
      return run_whole(staged_, script_, false, stop_, time_);
    find_snapshot();
    for (bool has_ended = false; next_ < cuts_.size() && !adds_macros() && !has_ended;) {
      if (!is_a_stop(next_)) {
        ++next_;
      } else if (!take_turn()) {
        has_ended = read_to_next_cut();
      }
    }
    claim_.reset();
    Worker& last = worker();

    const orders::OrderT order = script_.order_to_end(
        Stage::last, adds_macros() ? snapshot_->open_options() : script_.open_options());
    TaskResult result{.report = staged_.execute(last, order, stop_, time_.to_compile,
                                                [&] { work_beside_last_stage(); }),
                      .was_warm = is_warm_};
    if (snapshot_) store_.give_spare(snapshot_);
    return result;
  }

  void work_beside_last_stage() {
    // A spare's work would slow a compile or a hit that had to share its core.
    if (snapshot_ && staged_.has_idle_core()) store_.give_spare(snapshot_);
    // What a stage reads is checked when it ends, but a snapshot's stages ended long ago.
    staged_.toolchain().require_unchanged(std::span(toolchain_lookups_).first(inherited_lookups_));
  }

  // Of the cuts after the includes, only the last that an earlier source had too is of use.
  [[nodiscard]] bool is_a_stop(std::size_t at) const {
    return at == 0 ||
           ((cuts_[at].ends_a_prefix || at == last_shared_) && !store_.is_refused(cuts_[at].key));
  }

  [[nodiscard]] bool adds_macros() const {
    return snapshot_ && snapshot_->open_options() != script_.open_options();
  }

  Worker& worker() {
    if (!worker_) worker_ = snapshot_ ? snapshot_->take_worker() : staged_.new_worker();
    return *worker_;
  }

  // Claims the next cut, or waits once for the compile that has. True if there is a better snapshot
  // by then.
  bool take_turn() {
    const std::size_t at = std::max<std::size_t>(next_, 1);
    if (at >= cuts_.size() || !is_a_stop(at) || std::exchange(turn_taken_at_, at) == at)
      return false;
    claim_.reset();
    const auto start = Clock::now();
    claim_ = store_.claim(cuts_[at].key, stop_, start + time_.to_wait);
    time_.to_wait -= Clock::now() - start;
    return find_snapshot();
  }

  // True if NVRTC has given up before it.
  bool read_to_next_cut() {
    is_at_a_stop_ = true;
    orders::ReportT report = execute(worker(), script_.order_up_to(cuts_[next_]));
    is_at_a_stop_ = false;
    const std::size_t checked = toolchain_lookups_.size();
    std::ranges::move(report.lookups->toolchain, std::back_inserter(toolchain_lookups_));
    const bool has_ended = report.has_ended;
    SnapshotPtr left = has_ended ? nullptr : leave_snapshot(worker(), std::move(report));
    // The worker and its fork copy their heap meanwhile.
    staged_.toolchain().require_unchanged(std::span(toolchain_lookups_).subspan(checked));
    if (left) keep(std::move(left));
    ++next_;
    return has_ended;
  }

  // True if it has found a better one than it had.
  bool find_snapshot() {
    for (std::size_t at = cuts_.size(); at-- > next_;) {
      for (SnapshotPtr& snapshot : store_.find(cuts_[at].key)) {
        if (!tried_.insert(snapshot).second || !snapshot->holds_for(staged_.task().sources) ||
            !suits_macros(*snapshot, cuts_[at]))
          continue;
        snapshot_ = std::move(snapshot);
        snapshot_at_ = at;
        heap_at_snapshot_ = snapshot_->heap_bytes();
        toolchain_lookups_ = snapshot_->toolchain_lookups();
        inherited_lookups_ = toolchain_lookups_.size();
        next_ = at + 1;
        is_warm_ = at > 0;
        worker_.reset();
        store_.note_used(snapshot_);
        return true;
      }
    }
    return false;
  }

  // A macro that a snapshot was made without can be defined after it, if it never met that name.
  bool suits_macros(Snapshot& snapshot, const Cut& cut) {
    std::vector<std::string> added = script_.open_options();
    if (added == snapshot.open_options()) return true;
    if (!script_.can_add_macros_at(cut, snapshot.open_options())) return false;
    std::erase_if(added, [&](const std::string& name) {
      return std::ranges::binary_search(snapshot.open_options(), name);
    });
    return snapshot.has_met_none_of(added, [&](Worker& worker) {
      orders::OrderT order;
      order.stage = Stage::identifiers;
      return execute(worker, order);
    });
  }

  // Null if none is to be kept here.
  SnapshotPtr leave_snapshot(const Worker& worker, orders::ReportT report) try {
    // The start saves too little to be worth a copy until it comes a second time.
    if (next_ == 0 && asked_[0] == 0) heap_at_snapshot_ = report.heap_bytes;
    if (!is_worth_keeping(report.heap_bytes, heap_at_snapshot_, next_ == last_shared_) ||
        !store_.has_room(worker.memory(), asked_[next_]))
      return nullptr;
    heap_at_snapshot_ = report.heap_bytes;
    report.lookups->toolchain = toolchain_lookups_;
    return std::make_shared<Snapshot>(worker.leave_fork(), std::move(report),
                                      staged_.task().sources, script_.open_options(),
                                      time_.to_compile);
  } catch (const std::exception& error) {
    // As at a limit on processes or descriptors. The compile itself may yet succeed.
    log::debug("No snapshot of ", file_name_of(staged_.order().main), ": ", error.what());
    return nullptr;
  }

  void keep(SnapshotPtr snapshot) {
    snapshot_ = std::move(snapshot);
    snapshot_at_ = next_;
    store_.offer(cuts_[next_].key, snapshot_, asked_[next_]);
    log::debug("A snapshot of ", file_name_of(staged_.order().main), " after ", cuts_[next_].bytes,
               " bytes takes ", snapshot_->bytes(), " bytes");
  }

  // A part that was declined would be so again. After a prefix, the rest may be at fault instead.
  void note_declined() {
    if (is_at_a_stop_ && !script_.has_open_macros()) {
      for (const Cut& cut : std::span(cuts_).subspan(std::max<std::size_t>(next_, 1)))
        store_.refuse(cut.key);
    }
    if (snapshot_at_ > 0 && !cuts_[snapshot_at_].ends_a_prefix)
      store_.refuse(cuts_[snapshot_at_].key);
  }

  orders::ReportT execute(Worker& worker, const orders::OrderT& order) {
    return staged_.execute(worker, order, stop_, time_.to_compile);
  }

  SnapshotStore& store_;
  WorkerPool::StagedTask& staged_;
  const Script& script_;
  const std::vector<Cut>& cuts_;
  const std::stop_token& stop_;
  TimeLeft& time_;
  std::vector<SnapshotStore::Time> asked_;
  std::size_t last_shared_ = 0;
  SnapshotPtr snapshot_;  // The last one on the way.
  std::size_t snapshot_at_ = 0;
  std::uint64_t heap_at_snapshot_ = 0;
  std::vector<std::string> toolchain_lookups_;  // Of the stages so far,
  std::size_t inherited_lookups_ = 0;           // of which so many came with a snapshot.
  std::size_t next_ = 0;                        // The first cut that the compile has not reached.
  bool is_at_a_stop_ = false;
  bool is_warm_ = false;
  std::set<std::weak_ptr<Snapshot>, std::owner_less<>> tried_;
  std::optional<Worker> worker_;
  std::size_t turn_taken_at_ = 0;
  std::unique_ptr<SnapshotStore::Claim> claim_;
};

}  // namespace

TaskResult run_whole(WorkerPool::StagedTask& staged, const Script& script, bool keeps_unrolling,
                     const std::stop_token& stop, TimeLeft& time) {
  orders::OrderT order = script.order_to_end(Stage::whole, {});
  order.keeps_unrolling = keeps_unrolling;
  Worker worker = staged.new_worker();
  return {.report = staged.execute(worker, order, stop, time.to_compile)};
}

std::optional<TaskResult> run_in_stages(SnapshotStore& store, WorkerPool::StagedTask& staged,
                                        const Script& script, const std::stop_token& stop,
                                        TimeLeft& time) {
  return StagedRun(store, staged, script, stop, time).carry_out();
}

}  // namespace kiln::server
