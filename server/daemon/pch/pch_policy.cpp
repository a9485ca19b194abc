#include "server/daemon/pch/pch_policy.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "proto/worker/channel.hpp"
#include "server/daemon/key/key.hpp"
#include "server/daemon/pch/prefix.hpp"
#include "server/daemon/process/log.hpp"

namespace kiln::server {
namespace {

// NVRTC's own declarations alone make a PCH of about 7 MB. One that holds little more saves a few
// milliseconds, and is not worth its memory.
constexpr std::uint64_t smallest_useful_pch = std::uint64_t{13} << 20U;

// When one plan fails the next is tried, but a broken first header fails them all.
constexpr int max_builds_for_a_task = 3;

// A source can take over the compiler that precompiles it, which can then lie about what it read.
// What is compiled with that PCH goes to all who make the same request. So a guest's PCH serves
// only requests that hold all that its build could read.
Digest digest_of_all_but_main(const proto::SourceSet& sources) {
  const proto::SourceEntry* main = sources.resolve(sources.main).entry;
  Hasher hasher;
  hasher.add(sources.main);
  for (const auto& [path, entry] : sources.entries) {
    if (&entry != main) add_entry(hasher, path, entry);
  }
  return hasher.finish();
}

// NVRTC looks up none of the headers that the program hands it, so they all count. The program's
// file name counts only where the code names the file that a PCH was made from.
Digest context_of_call(const Task& task) {
  proto::NvrtcCall call = *task.call;
  if (!proto::NvrtcOptions::read(task.added_options).shows_paths())
    call.name = folder_of(call.name);
  call.patience_ms = 0;
  call.takes_a_hint = false;
  Hasher hasher;
  for (std::size_t i = 0; i < call.header_names.size(); ++i)
    hasher.add(digest_of(*task.sources.resolve(proto::call_header(i)).entry->contents));
  return hasher.add(proto::pack(call)).finish();
}

// Makes the report of a compile with `pch` what it would be had the compile read those files.
void account_for(const Pch& pch, orders::ReportT& report) {
  report.outputs->log.insert(0, pch.log);
  using orders::LookupsT;
  for (const auto list :
       {&LookupsT::sources, &LookupsT::unfound, &LookupsT::probed, &LookupsT::spared})
    std::ranges::copy(pch.lookups.*list, std::back_inserter((*report.lookups).*list));
  std::ranges::copy(pch.lookups.locations, std::back_inserter(report.lookups->locations));
}

}  // namespace

PchPolicy::PchPolicy(PchStore& store, WorkerPool& pool,
                     std::shared_ptr<WorkerPool::StagedTask> staged, uid_t user)
    : store_(store), pool_(pool), staged_(std::move(staged)), task_(staged_->task()), user_(user) {
  if (is_allowed()) choices_ = store_.note(plans_for(task_, context(), !owns_daemon(user_)));
}

// Building a PCH takes about as long as the compile that it would shorten. So a free slot builds it
// on the side. With no slot free it is built first, if that is likely to be repaid.
PchStore::Lookup PchPolicy::obtain(const std::stop_token& stop, Deadline deadline) {
  for (int builds = 0;; ++builds) {
    PchStore::Lookup lookup = store_.find(choices_, task_.sources, stop, deadline);
    // The claim is dropped as soon as the build ends, since others wait for that.
    const auto claim = std::exchange(lookup.claim, nullptr);
    if (!claim || builds == max_builds_for_a_task) return lookup;

    staged_->reserve_worker();
    auto on_the_side = [self = shared_from_this(), held = claim]() mutable {
      self->build_on_the_side(std::move(held));
    };
    if (pool_.slots().submit_if_idle(std::move(on_the_side))) return lookup;
    if (lookup.pch || Clock::now() >= deadline ||
        (pool_.slots().has_backlog() && !lookup.asked_before))
      return lookup;
    claim->deliver(build(staged_->next_worker(), claim->plan(), stop, deadline));
  }
}

std::optional<orders::ReportT> PchPolicy::compile_with(const PchStore::Lookup& lookup,
                                                       orders::OrderT order,
                                                       const std::stop_token& stop,
                                                       Deadline deadline) {
  if (!lookup.pch) return std::nullopt;
  const Pch& pch = *lookup.pch;
  // The compile will not open the toolkit's files that the PCH covers.
  if (!staged_->toolchain().still_holds(pch.lookups.toolchain)) throw ToolchainChanged();
  follow(*lookup.plan, pch.open_options, order);
  try {
    orders::ReportT report =
        staged_->execute(staged_->next_worker(), order, pch.file.get(), stop, deadline);
    if (lookup.plan->redefines_open_macro(report.outputs->log) ||
        reads_again_by_another_name(pch, task_.sources, report.lookups->sources))
      return std::nullopt;
    if (report.used_pch) {
      account_for(pch, report);
      return report;
    }
  } catch (const Error& error) {
    if (error.code() != ErrorCode::worker_crashed) throw;
  }
  log::debug("NVRTC could not use the precompiled header for ", order.main);
  suspect_ = lookup.pch;
  return std::nullopt;
}

void PchPolicy::note_compiled_without() {
  if (suspect_) store_.retire(suspect_);
}

// The options of a compile with a PCH would tell the reader of a dump little. Debug information
// names the file that a PCH was made from.
bool PchPolicy::is_allowed() const {
  if (task_.nvcc || task_.reads_clock || task_.skips_missing_headers || store_.is_off() ||
      task_.passes.keeps_dump_files || !staged_->toolchain().precompiles ||
      proto::has_debug_information(task_.options))
    return false;
  if (task_.call && !task_.call->precompiles) return false;
  return !MacroUse::of(task_.sources, staged_->order().options, task_.names).base_file;
}

// All that a PCH depends on but its prefix, the user's macros and the user's files. It is valid
// only in the workers of the fork server that made it.
Digest PchPolicy::context() const {
  const orders::OrderT& order = staged_->order();
  return Hasher()
      .add(staged_->server_number())
      .add(user_)
      .add(owns_daemon(user_) ? Digest() : digest_of_all_but_main(task_.sources))
      .add(options_but_users_macros())
      .add(order.source_dirs)
      .add(order.pre_includes)
      .add(order.alias_folders)
      .add(order.alias_entries)
      .add(folder_of(order.main))
      .add(order.dialect ? proto::pack(*order.dialect) : "")
      .add(task_.call ? context_of_call(task_) : Digest())
      .finish();
}

std::vector<std::string> PchPolicy::options_but_users_macros() const {
  std::vector<std::string> options = staged_->order().options;
  std::erase_if(options, [&](const std::string& option) {
    return is_macro_option(option) && std::ranges::count(task_.options, option) > 0;
  });
  return options;
}

void PchPolicy::follow(const PchPlan& plan, std::span<const std::string> built_with,
                       orders::OrderT& order) const {
  order.options = options_but_users_macros();
  std::ranges::move(plan.options(built_with), std::back_inserter(order.options));
  order.prefix_bytes = plan.bytes;
  order.prefix = order.precompiles ? plan.text : plan.resumption(built_with);
}

void PchPolicy::build_on_the_side(std::shared_ptr<PchStore::Claim> claim) {
  const std::stop_callback on_close(pool_.closing(), [&] { abandon(); });
  const std::stop_token stop = abandoned_.get_token();
  const Deadline deadline = Clock::now() + pool_.limits().time;
  try {
    for (int builds = 1; claim; ++builds) {
      const PchPtr pch = build(staged_->another_worker(), claim->plan(), stop, deadline);
      claim->deliver(pch);
      claim = nullptr;
      if (pch->file || builds == max_builds_for_a_task || Clock::now() >= deadline) return;
      claim = store_.find(choices_, task_.sources, stop, deadline).claim;
    }
  } catch (const std::exception& error) {
    log::debug("No precompiled header for ", task_.sources.main, ": ", error.what());
  }
}

PchPtr PchPolicy::build(Worker worker, const PchPlan& plan, const std::stop_token& stop,
                        Deadline deadline) {
  Descriptor file(::memfd_create("kiln.pch", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file) throw system_error("Cannot make a precompiled header");
  auto pch = std::make_shared<Pch>();
  pch->open_options = plan.open_options();
  orders::OrderT order = staged_->order();
  order.precompiles = true;
  order.hides_main = !owns_daemon(user_);
  follow(plan, pch->open_options, order);
  orders::ReportT report;
  try {
    report = staged_->execute(std::move(worker), order, file.get(), stop, deadline);
    pch->log = std::move(report.outputs->log);
    pch->lookups = std::move(*report.lookups);
    pch->failed = !report.outputs->succeeded || plan.redefines_open_macro(pch->log);
  } catch (const Error& error) {
    // Precompiling needs more of every limit than compiling does, so the source may yet be fine.
    log::debug("No precompiled header for ", order.main, ": ", error.what());
  }

  pch->found = digest_lookups(task_.sources, pch->lookups.sources);
  const auto bytes =
      static_cast<std::uint64_t>(std::max<off_t>(0, ::lseek(file.get(), 0, SEEK_END)));
  log::debug("Precompiling the includes of ", order.main, " gave ", bytes, " bytes");
  // Sealed, so that no later compile can change what the next one reads.
  if (report.outputs && !pch->failed && bytes >= smallest_useful_pch &&
      ::fcntl(file.get(), F_ADD_SEALS,
              F_SEAL_FUTURE_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0) {
    pch->file = std::move(file);
    pch->bytes = bytes;
    pch->identifiers = std::move(report.identifiers);
  } else {
    pch->log = {};
  }
  return pch;
}

}  // namespace kiln::server
