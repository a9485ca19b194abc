#include "server/daemon/snapshots/warm_compile.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "base/file.hpp"
#include "proto/wire/nvrtc_call.hpp"
#include "proto/worker/channel.hpp"
#include "server/daemon/key/key.hpp"
#include "server/daemon/process/log.hpp"
#include "server/daemon/queue/client_id.hpp"

namespace kiln::server {
namespace {

// NVRTC looks up none of the headers that the program hands it, so they all count.
Digest context_of_call(const Task& task) {
  proto::NvrtcCall call = *task.call;
  call.name = folder_of(call.name);
  call.patience_ms = 0;
  call.takes_a_hint = false;
  Hasher hasher;
  for (std::size_t i = 0; i < call.header_names.size(); ++i)
    hasher.add(digest_of(*task.sources.resolve(proto::call_header(i)).entry->contents));
  return hasher.add(proto::pack(call)).finish();
}

// All that a snapshot depends on but its script and the files that it has looked for.
//
// A source can take over the compiler, which can then lie about what it has read. What is compiled
// from that snapshot goes to all who make the same request. So a guest's snapshot serves only
// requests that hold all that it could read.
Digest context_of(const WorkerPool::StagedTask& staged, uid_t user) {
  const orders::OrderT& order = staged.order();
  return Hasher()
      .add(staged.server_number())
      .add(user)
      .add(owns_daemon(user) ? Digest() : staged.headers_digest())
      .add(order.source_dirs)
      .add(order.pre_includes)
      .add(order.alias_folders)
      .add(order.alias_entries)
      .add(order.places)
      .add(order.dialect ? proto::pack(*order.dialect) : "")
      .add(order.minds_named_file ? 1U : 0U)
      .add(staged.task().call ? context_of_call(staged.task()) : Digest())
      .finish();
}

bool can_pause(WorkerPool::StagedTask& staged) {
  const Task& task = staged.task();
  return !task.nvcc && !task.reads_clock && !task.skips_missing_headers &&
         staged.order().source.size() <= proto::max_paused_source &&
         task.names.size() <= proto::max_paused_expressions &&
         std::ranges::count(task.names, "") == 0 && staged.compiler().pauses;
}

class WarmCompile {
 public:
  WarmCompile(SnapshotStore& store, WorkerPool::StagedTask& staged, uid_t user)
      : store_(store),
        staged_(staged),
        context_(context_of(staged, user)),
        pauses_(!store.is_off() && can_pause(staged)),
        choices_{.shares_name = staged.compiler().sees_path_uses,
                 .opens_macros = pauses_,
                 .keys_own_text = !owns_daemon(user)} {
    if (staged.task().call) choose_name_for_call();
  }

  // Each shortcut is tried first. The worker says if one may have shown in the result, and the task
  // then runs again without it.
  TaskResult carry_out(const std::stop_token& stop, TimeLeft& time) {
    std::vector<Digest> in_vain;
    while (true) {
      const Script script = script_with(choices_);
      std::optional<TaskResult> result;
      try {
        result = run(script, stop, time);
      } catch (const ForkLost&) {
        log::info("A snapshot was lost, so ", file_name_of(staged_.order().main), " starts anew");
        give_up_pauses();
        continue;
      }
      if (script.has_open_macros() && (!result || result->report.needs_fixed_macros)) {
        choices_.opens_macros = false;
        in_vain.push_back(key_of_shortcuts(script));
      } else if (!result) {
        give_up_pauses();
      } else if (result->report.needs_own_name && choices_.shares_name) {
        choices_.shares_name = false;
        if (is_sharing_in_vain(script)) in_vain.push_back(key_of_shortcuts(script));
      } else if (result->report.needs_unrolling && !keeps_unrolling_) {
        keeps_unrolling_ = true;
        give_up_pauses();
      } else {
        if (result->report.outputs->succeeded) learn_from(script, in_vain);
        return std::move(*result);
      }
    }
  }

 private:
  void give_up_pauses() { pauses_ = choices_.opens_macros = false; }

  // A request's symbols have the shared name, so what came before must not decide that.
  bool is_sharing_in_vain(const Script& script) {
    const auto& call = staged_.task().call;
    return call && !call->name_is_a_hash && store_.note_doubt(key_of_shortcuts(script), true);
  }

  void learn_from(const Script& successful, std::span<const Digest> in_vain) {
    if (choices_.shares_name) store_.note_doubt(key_of_shortcuts(successful), false);
    for (const Digest& key : in_vain) store_.refuse(key);
  }

  [[nodiscard]] Script script_with(const Script::Choices& choices) const {
    return {staged_.task(), staged_.order(), context_, choices};
  }

  static Digest key_of_shortcuts(const Script& script) {
    return Hasher().add(script.last_prefix().key).add(script.open_options()).finish();
  }

  // Most programs give all their sources one name, and then a shared one could only cost a second
  // compile. One that makes up a new name each time would never use a snapshot under its own.
  void choose_name_for_call() {
    const proto::NvrtcCall& call = *staged_.task().call;
    const proto::Locations locations(call, proto::NvrtcOptions::read(staged_.order().options));
    const bool may_share =
        pauses_ && choices_.shares_name && !locations.always.contains(proto::Locations::file_name);
    choices_.shares_name = may_share && call.name_is_a_hash;
    if (choices_.shares_name || !pauses_) return;

    const Digest own = key_of_shortcuts(script_with(choices_));
    Script::Choices sharing = choices_;
    sharing.shares_name = true;
    const Digest shared = key_of_shortcuts(script_with(sharing));
    const std::vector<SnapshotStore::Time> asked = store_.note_asked(std::array{own, shared});
    if (asked[0] != 0 || asked[1] == 0) return;
    pauses_ = choices_.shares_name = may_share && !store_.is_refused(shared);
  }

  std::optional<TaskResult> run(const Script& script, const std::stop_token& stop, TimeLeft& time) {
    if (script.has_open_macros() && store_.is_refused(key_of_shortcuts(script)))
      return std::nullopt;
    if (pauses_) return run_in_stages(store_, staged_, script, stop, time);
    return run_whole(staged_, script, keeps_unrolling_, stop, time);
  }

  SnapshotStore& store_;
  WorkerPool::StagedTask& staged_;
  Digest context_;
  bool pauses_;
  bool keeps_unrolling_ = false;
  Script::Choices choices_;
};

}  // namespace

TaskResult compile_warm(SnapshotStore& store, WorkerPool::StagedTask& staged, uid_t user,
                        const std::stop_token& stop, TimeLeft& time) {
  return WarmCompile(store, staged, user).carry_out(stop, time);
}

}  // namespace kiln::server
