#include "server/compile/runner.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "server/compile/prefix.hpp"
#include "server/compile/source_folder.hpp"
#include "server/compile/zygote.hpp"
#include "server/daemon/guests.hpp"
#include "server/job.hpp"
#include "server/key/key.hpp"
#include "server/log.hpp"
#include "server/worker/channel.hpp"

namespace kiln::server {
namespace {

// NVRTC's own declarations alone make a header of about 7 MB. One that holds little more saves a
// few milliseconds, and is not worth its memory.
constexpr std::uint64_t smallest_useful_header = std::uint64_t{13} << 20U;

// When one plan fails the next is tried, but a broken first header fails them all.
constexpr int most_builds_for_a_task = 3;

template <class Table>
std::unique_ptr<Table> copy_of(const std::optional<Table>& table) {
  return table ? std::make_unique<Table>(*table) : nullptr;
}

orders::OrderT order_for(const Task& task, const Toolchain& toolchain) {
  orders::OrderT order;
  order.main = task.sources.main;
  order.source_dirs = task.sources.include_dirs;
  order.pre_includes = task.sources.pre_includes;
  for (const auto& [spelled, folder] : task.sources.aliases) {
    order.alias_folders.push_back(spelled);
    order.alias_entries.push_back(folder);
  }
  order.places = task.sources.places;
  order.options = task.added_options;
  order.options.insert(order.options.end(), task.options.begin(), task.options.end());
  order.user_options = task.options;
  order.nvcc = copy_of(task.nvcc);
  order.dialect = copy_of(task.dialect);
  order.passes = std::make_unique<orders::PassesT>(task.passes);
  order.reads_clock = task.reads_clock;
  order.skips_missing_headers = task.skips_missing_headers;
  order.include_dirs = toolchain.include_dirs;
  order.linked_headers = toolchain.linked_headers;
  return order;
}

// A source can take over the compiler that precompiles it, which can then lie about what it read.
// What is compiled with that header goes to all who make the same request. So a guest's header
// serves only requests that hold all that its build could read.
Digest digest_of_all_but_main(const proto::SourceSet& sources) {
  const proto::SourceEntry* main = sources.resolve(sources.main).entry;
  Hasher hasher;
  hasher.add(sources.main);
  for (const auto& [path, entry] : sources.entries) {
    if (&entry != main) add_entry(hasher, path, entry);
  }
  return hasher.finish();
}

// Makes the report of a compile with `header` what it would be had the compile read those files.
void account_for(const PrecompiledHeader& header, orders::ReportT& report) {
  report.outputs->log.insert(0, header.log);
  using orders::LookupsT;
  for (const auto list :
       {&LookupsT::sources, &LookupsT::unfound, &LookupsT::probed, &LookupsT::spared})
    std::ranges::copy(header.lookups.*list, std::back_inserter((*report.lookups).*list));
}

}  // namespace

/// A toolchain and its zygote, which starts on first use.
class Runner::Worker {
 public:
  Worker(ToolchainPtr toolchain, std::uint64_t serial)
      : toolchain_(std::move(toolchain)), serial_(serial) {}

  [[nodiscard]] const Toolchain& toolchain() const { return *toolchain_; }

  /// A precompiled header is valid only in forks of the zygote that made it.
  [[nodiscard]] std::uint64_t serial() const { return serial_; }

  Zygote& zygote() {
    const std::scoped_lock lock(mutex_);
    if (!zygote_) zygote_ = std::make_unique<Zygote>(*toolchain_);
    return *zygote_;
  }

 private:
  ToolchainPtr toolchain_;
  std::uint64_t serial_;
  std::mutex mutex_;
  std::unique_ptr<Zygote> zygote_;
};

/// One task on one worker. Shared, since building its header can outlast its compile.
class Runner::Run : public std::enable_shared_from_this<Run> {
 public:
  Run(Runner& runner, std::shared_ptr<Worker> worker, Task task, uid_t user)
      : busy_(runner.idle_),
        user_(user),
        runner_(runner),
        worker_(std::move(worker)),
        task_(std::move(task)),
        folder_(task_.sources),
        order_(order_for(task_, worker_->toolchain())) {
    order_.folder = folder_.path();
    order_.memory_limit = runner_.limits_.memory;
  }

  orders::ReportT compile(const std::stop_token& stop, Spent& spent) try {
    if (may_precompile())
      choices_ = runner_.headers_.note(plans_for(task_, context(), !owns_daemon(user_)));
    // A source may be fine though its header takes too long, so that has a time of its own.
    const auto begun = proto::Clock::now();
    const HeaderStore::Lookup lookup =
        obtain_header(stop, begun + runner_.limits_.time / 4 - spent.precompiling);
    const auto start = proto::Clock::now();
    spent.precompiling += start - begun;
    const proto::Deadline deadline = start + runner_.limits_.time - spent.compiling;

    orders::OrderT order = order_;
    order.expressions = task_.names;
    std::optional<orders::ReportT> report;
    if (lookup.header) report = execute_with(lookup.header, *lookup.plan, order, stop, deadline);
    if (report) {
      account_for(*lookup.header, *report);
    } else {
      report = execute(order, -1, stop, deadline);
      // Only now is the header to blame, and not a source that kills workers either way.
      if (suspect_) runner_.headers_.retire(suspect_);
    }
    spent.compiling += proto::Clock::now() - start;
    return std::move(*report);
  } catch (...) {
    abandoned_.request_stop();  // Whatever stopped this compile may lie in its headers.
    throw;
  }

 private:
  // The options of a warm compile would tell the reader of a dump little. Debug information names
  // the file that a precompiled header was made from.
  [[nodiscard]] bool may_precompile() const {
    if (task_.nvcc || task_.reads_clock || task_.skips_missing_headers ||
        runner_.headers_.is_off() || task_.passes.keeps_workings ||
        !worker_->toolchain().precompiles || has_debug_information(task_.options))
      return false;
    return !MacroUse::of(task_.sources, task_.options, task_.names).base_file;
  }

  orders::ReportT execute(const orders::OrderT& order, int header, const std::stop_token& stop,
                          proto::Deadline deadline) {
    orders::ReportT report = worker_->zygote().take_fork().run(order, header, runner_.limits_,
                                                               runner_.memory_, deadline, stop);
    if (!worker_->toolchain().still_holds(report.lookups->toolchain)) throw ToolchainChanged();
    return report;
  }

  // All that a header depends on but its prefix, the user's macros and the user's files.
  Digest context() const {
    std::vector<std::string> options = order_.options;
    std::erase_if(options, [&](const std::string& option) { return is_users_macro(option); });
    return Hasher()
        .add(worker_->serial())
        .add(user_)
        .add(owns_daemon(user_) ? Digest() : digest_of_all_but_main(task_.sources))
        .add(options)
        .add(order_.source_dirs)
        .add(order_.pre_includes)
        .add(order_.alias_folders)
        .add(order_.alias_entries)
        .add(proto::folder_of(order_.main))
        .add(order_.dialect ? pack(*order_.dialect) : "")
        .finish();
  }

  bool is_users_macro(const std::string& option) const {
    return is_macro_option(option) &&
           std::ranges::find(task_.options, option) != task_.options.end();
  }

  void follow_plan(orders::OrderT& order, const HeaderPlan& plan,
                   std::span<const std::string> built_with) const {
    std::erase_if(order.options, [&](const std::string& option) { return is_users_macro(option); });
    std::ranges::move(plan.options(built_with), std::back_inserter(order.options));
    order.prefix_bytes = plan.bytes;
    order.prefix = order.precompiles ? plan.text : plan.resumption(built_with);
  }

  // Nothing if the compile must be run again without the header. One that NVRTC crashes with, or
  // turns down, is not offered again.
  std::optional<orders::ReportT> execute_with(const HeaderPtr& header, const HeaderPlan& plan,
                                              orders::OrderT order, const std::stop_token& stop,
                                              proto::Deadline deadline) {
    // The compile will not open the toolkit's files that the header covers.
    if (!worker_->toolchain().still_holds(header->lookups.toolchain)) throw ToolchainChanged();
    follow_plan(order, plan, header->open_options);
    try {
      orders::ReportT report = execute(order, header->file.get(), stop, deadline);
      if (plan.redefines_open_macro(report.outputs->log)) return std::nullopt;
      if (reads_again_by_another_name(*header, task_.sources, report.lookups->sources))
        return std::nullopt;
      if (report.header_used) return report;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::worker_crashed) throw;
    }
    log::debug("NVRTC could not use the precompiled header for ", order.main);
    suspect_ = header;
    return std::nullopt;
  }

  // Building a header takes about as long as the compile that it would shorten. So a free slot
  // builds it on the side. With none free it is built first, if that is likely to be repaid.
  HeaderStore::Lookup obtain_header(const std::stop_token& stop, proto::Deadline deadline) {
    for (int builds = 0;; ++builds) {
      HeaderStore::Lookup lookup = runner_.headers_.find(choices_, task_.sources, stop, deadline);
      // Let go of as soon as the build ends, since others wait for that.
      const auto claim = std::exchange(lookup.claim, nullptr);
      if (!claim || builds == most_builds_for_a_task) return lookup;

      auto on_the_side = [self = shared_from_this(), held = claim]() mutable {
        self->precompile_on_the_side(std::move(held));
      };
      if (runner_.slots_.submit_if_idle(std::move(on_the_side))) return lookup;
      if (lookup.header || proto::Clock::now() >= deadline ||
          (runner_.slots_.has_backlog() && !lookup.asked_before))
        return lookup;
      claim->deliver(precompile(claim->plan(), stop, deadline));
    }
  }

  void precompile_on_the_side(std::shared_ptr<HeaderStore::Claim> claim) {
    const std::stop_callback on_close(runner_.closing_.get_token(),
                                      [&] { abandoned_.request_stop(); });
    const std::stop_token stop = abandoned_.get_token();
    const proto::Deadline deadline = proto::Clock::now() + runner_.limits_.time;
    try {
      for (int builds = 1; claim; ++builds) {
        const HeaderPtr header = precompile(claim->plan(), stop, deadline);
        claim->deliver(header);
        claim = nullptr;
        if (header->file || builds == most_builds_for_a_task || proto::Clock::now() >= deadline)
          return;
        claim = runner_.headers_.find(choices_, task_.sources, stop, deadline).claim;
      }
    } catch (const std::exception& error) {
      log::debug("No precompiled header for ", order_.main, ": ", error.what());
    }
  }

  HeaderPtr precompile(const HeaderPlan& plan, const std::stop_token& stop,
                       proto::Deadline deadline) {
    proto::Descriptor file(::memfd_create("kiln.pch", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!file) throw proto::system_error("Cannot make a precompiled header");
    orders::OrderT order = order_;
    auto header = std::make_shared<PrecompiledHeader>();
    header->open_options = plan.open_options();
    order.precompiles = true;
    order.hides_main = !owns_daemon(user_);
    follow_plan(order, plan, header->open_options);
    orders::ReportT report;
    try {
      report = execute(order, file.get(), stop, deadline);
      header->log = std::move(report.outputs->log);
      header->lookups = std::move(*report.lookups);
      header->failed = !report.outputs->succeeded || plan.redefines_open_macro(header->log);
    } catch (const Error& error) {
      // Precompiling needs more of every limit than compiling does, so the source may yet be fine.
      log::debug("No precompiled header for ", order_.main, ": ", error.what());
    }

    header->found = digest_lookups(task_.sources, header->lookups.sources);
    const auto bytes =
        static_cast<std::uint64_t>(std::max<off_t>(0, ::lseek(file.get(), 0, SEEK_END)));
    log::debug("Precompiling the includes of ", order_.main, " gave ", bytes, " bytes");
    // Sealed, so that no later compile can change what the next one reads.
    if (report.outputs && !header->failed && bytes >= smallest_useful_header &&
        ::fcntl(file.get(), F_ADD_SEALS,
                F_SEAL_FUTURE_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0) {
      header->file = std::move(file);
      header->bytes = bytes;
      header->vocabulary = std::move(report.vocabulary);
    } else {
      header->log = {};
    }
    return header;
  }

  IdleTimer::Busy busy_;
  uid_t user_;
  Runner& runner_;
  std::shared_ptr<Worker> worker_;
  Task task_;
  SourceFolder folder_;
  orders::OrderT order_;
  std::vector<HeaderStore::Choice> choices_;
  HeaderPtr suspect_;
  std::stop_source abandoned_;
};

Runner::Runner(unsigned jobs, const CompileLimits& limits, const WarmLimits& warm)
    : limits_(limits),
      memory_(limits.total_memory),
      headers_(warm.header_bytes),
      idle_(warm.idle, [this] { release_memory(); }),
      slots_(jobs) {}

Runner::~Runner() {
  closing_.request_stop();
}

void Runner::prepare(const ToolchainPtr& toolchain) {
  const IdleTimer::Busy busy(idle_);
  try {
    worker_for(toolchain)->zygote();
  } catch (const std::exception& error) {
    log::warn("The worker for NVRTC ", toolchain->name(), " did not start: ", error.what());
  }
}

orders::ReportT Runner::Series::operator()(const Task& task) {
  for (int losses = 0; losses < 2;) {
    if (stop_.stop_requested()) throw Cancelled();
    const std::shared_ptr<Worker> worker = runner_.worker_for(toolchain_);
    try {
      return std::make_shared<Run>(runner_, worker, task, user_)->compile(stop_, spent_);
    } catch (const CrowdedOut&) {
      log::info("Memory is short, so ", proto::file_name_of(task.sources.main),
                " waits for another compile to end");
      runner_.memory_.wait_for_room(stop_);
    } catch (const ZygoteLost&) {
      log::warn("The worker for NVRTC ", toolchain_->name(), " is gone");
      runner_.forget(worker);
      ++losses;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::worker_crashed || error.code() == ErrorCode::limit_exceeded)
        ++runner_.lost_workers_;
      throw;
    }
  }
  throw Error(ErrorCode::worker_crashed,
              "The worker that starts compiles died twice in a row. Check the machine's memory and "
              "process limits.");
}

std::shared_ptr<Runner::Worker> Runner::worker_for(const ToolchainPtr& toolchain) {
  const std::scoped_lock lock(mutex_);
  for (const auto& worker : workers_) {
    if (&worker->toolchain() == toolchain.get()) return worker;
  }
  std::erase_if(workers_, [&](const auto& worker) {
    return worker->toolchain().version == toolchain->version;
  });
  return workers_.emplace_back(std::make_shared<Worker>(toolchain, ++workers_started_));
}

void Runner::forget(const std::shared_ptr<Worker>& worker) {
  const std::scoped_lock lock(mutex_);
  lost_workers_ += std::erase(workers_, worker);
}

void Runner::release_memory() {
  headers_.clear();
  {
    const std::scoped_lock lock(mutex_);
    workers_.clear();
  }
  ::malloc_trim(0);
  log::debug("Released the idle workers and their precompiled headers");
}

}  // namespace kiln::server
