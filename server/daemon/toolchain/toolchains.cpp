#include "server/daemon/toolchain/toolchains.hpp"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <ranges>

#include "server/daemon/process/log.hpp"

namespace kiln::server {
namespace {

std::vector<std::optional<FileStamp>> stamps_of(const Toolkit& toolkit) {
  return {stamp_of(toolkit.nvrtc), stamp_of(toolkit.builtins)};
}

// Even a local watch misses a write through a memory map. On a slow file system, the checks take a
// twentieth of the time at most.
Clock::duration pause_between_checks(const FolderWatch& watch, Clock::duration cost) {
  return std::max<Clock::duration>(std::chrono::seconds(watch.sees_all() ? 60 : 3), 20 * cost);
}

}  // namespace

Toolchains::Toolchains(std::vector<std::string> named, bool search, std::string memo_folder)
    : named_(std::move(named)), search_(search), memo_folder_(std::move(memo_folder)) {
  renew_state();
  next_check_ = Clock::now() + pause_between_checks(watch_, {});
  // The first hit would take a third longer if it waited for this.
  starter_ = std::jthread([this] {
    const std::scoped_lock lock(searching_);
    watch_each_file();
  });
}

std::shared_ptr<const Toolchains::State> Toolchains::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

void Toolchains::replace(const Toolchain& stale) {
  const std::scoped_lock lock(searching_);
  const auto now = state();
  if (std::ranges::find(now->usable, &stale, &ToolchainPtr::get) == now->usable.end()) return;
  log::warn("The files of NVRTC ", stale.name(),
            " or Kiln's headers have changed; identifying them again");
  ::unlink(stale.memo_of_facts.c_str());  // A library can stop loading and keep its stamp.
  identify();
}

std::shared_ptr<const Toolchains::State> Toolchains::find_new() {
  const std::scoped_lock lock(searching_);
  if (has_others_installed(nullptr)) identify();
  return state();
}

// In this order, since the check is marked as due before the news is taken.
bool Toolchains::may_be_stale() {
  return watch_.has_news() || watch_.is_blind() || Clock::now() >= next_check_.load();
}

void Toolchains::refresh() {
  const std::scoped_lock lock(searching_);
  if (!may_be_stale()) return;
  const auto start = Clock::now();
  const Deadline due = next_check_.exchange(start);
  // A blind watch is set up again at each pause's end. After a mount, the search passes through
  // folders that are not watched yet.
  const bool is_stale = watch_.take_news() || (watch_.is_blind() && start >= due) ||
                        has_others_installed(&watch_) ||
                        !std::ranges::all_of(state()->usable, &Toolchain::is_current);
  auto cost = Clock::now() - start;
  if (is_stale) identify();
  if (has_one_to_retry()) cost = Clock::now() - start;
  next_check_ =
      watch_.is_blind() && !is_stale ? due : Clock::now() + pause_between_checks(watch_, cost);
}

bool Toolchains::has_one_to_retry() const {
  return std::ranges::any_of(broken_, &Broken::may_pass);
}

bool Toolchains::has_others_installed(FolderWatch* watch) {
  return has_one_to_retry() || installed(watch) != toolkits_ ||
         broken_.size() != state()->problems.size();
}

// A broken toolkit is left out, so that it hides no other of its version.
std::vector<Toolkit> Toolchains::installed(FolderWatch* watch) {
  std::vector<std::string> prefixes = named_;
  if (search_) std::ranges::move(usual_prefixes(watch), std::back_inserter(prefixes));
  std::vector<Broken> still_broken;
  const auto is_broken = [&](const Toolkit& toolkit) {
    const auto known = std::ranges::find_if(broken_, [&](const Broken& each) {
      return each.toolkit.nvrtc == toolkit.nvrtc &&
             each.toolkit.include_dirs == toolkit.include_dirs;
    });
    if (known == broken_.end() || known->stamps != stamps_of(toolkit)) return false;
    // Two prefixes can lead to one toolkit, as a Python environment and its site-packages do.
    if (std::ranges::count(still_broken, known->toolkit, &Broken::toolkit) == 0)
      still_broken.push_back(*known);
    return true;
  };
  std::vector<Toolkit> found = find_toolkits(prefixes, is_broken, watch);
  broken_ = std::move(still_broken);
  return found;
}

// Gives the usable ones among those that are installed, and adds the others to `broken_`.
std::vector<ToolchainPtr> Toolchains::identify_each(bool forgives_crashes) {
  toolkits_ = installed(&watch_);
  std::vector<std::future<ToolchainPtr>> pending;
  pending.reserve(toolkits_.size());
  for (const Toolkit& toolkit : toolkits_)
    pending.push_back(std::async(std::launch::async, Toolchain::identify, toolkit, memo_folder_,
                                 std::ref(watch_)));

  std::vector<ToolchainPtr> usable;
  for (std::size_t i = 0; i < pending.size(); ++i) {
    try {
      usable.push_back(pending[i].get());
    } catch (const Error& error) {
      if (std::ranges::count(state_->problems, error.what()) == 0) log::warn(error.what());
      // A worker that was killed has said nothing of the toolkit.
      const bool has_crashed = error.code() == ErrorCode::worker_crashed;
      if (has_crashed && forgives_crashes) continue;
      broken_.push_back(
          {.toolkit = toolkits_[i],
           .stamps = stamps_of(toolkits_[i]),
           .problem = error.what(),
           .may_pass = !has_crashed && error.code() != ErrorCode::unsupported_target});
    }
  }
  return usable;
}

void Toolchains::renew_state() {
  constexpr int max_rounds = 5;
  next_check_ = Clock::now();  // Hits must wait, since the news goes with the old watches.
  watch_.clear();
  broken_.clear();
  State found{.usable = identify_each(true), .problems = {}};
  for (int round = 1; round < max_rounds && found.usable.size() < toolkits_.size(); ++round)
    found.usable = identify_each(false);

  for (ToolchainPtr& each : found.usable) {
    // One that has not changed keeps its worker and its snapshots.
    const auto same = std::ranges::find_if(state_->usable, [&](const ToolchainPtr& old) {
      return old->toolkit == each->toolkit && old->identity == each->identity &&
             old->versions == each->versions && old->folder_stamps == each->folder_stamps;
    });
    if (same != state_->usable.end()) {
      each = *same;
    } else {
      log::info("Toolchain ", each->name(), ": ", each->toolkit.nvrtc);
    }
  }
  for (const Broken& each : broken_) found.problems.push_back(each.problem);
  const std::scoped_lock lock(mutex_);
  if (*state_ != found) state_ = std::make_shared<const State>(std::move(found));
}

// A folder's watch tells neither of a new hard link to a file in it, nor of a write through that.
void Toolchains::watch_each_file() {
  const auto now = state();
  std::vector<std::string_view> files;
  for (const ToolchainPtr& toolchain : now->usable)
    std::ranges::copy(std::views::keys(toolchain->versions), std::back_inserter(files));
  watch_.add_files_if_few(files);
  if (!std::ranges::all_of(now->usable, &Toolchain::is_current)) watch_.note_change();
  if (watch_.is_blind() && !was_blind_) {
    log::warn(
        "inotify is at a limit, so each request checks every file of the toolkits. For fast "
        "hits, raise fs.inotify.max_user_instances and fs.inotify.max_user_watches.");
  }
  was_blind_ = watch_.is_blind();
}

void Toolchains::identify() {
  renew_state();
  watch_each_file();
}

}  // namespace kiln::server
