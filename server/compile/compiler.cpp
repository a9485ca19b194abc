#include "server/compile/compiler.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "server/cache/cached_artifact.hpp"
#include "server/compile/help.hpp"
#include "server/compile/outcome.hpp"
#include "server/compile/prefix.hpp"
#include "server/compile/source_folder.hpp"
#include "server/compile/zygote.hpp"
#include "server/log.hpp"

namespace kiln::server {
namespace {

// NVRTC's own declarations alone make a header of about 7 MB. One that holds little more saves a
// few milliseconds, and is not worth its memory.
constexpr std::uint64_t smallest_useful_header = std::uint64_t{13} << 20U;

// When one plan fails the next is tried, but a broken first header fails them all.
constexpr int most_builds_for_a_job = 3;

std::vector<std::string> options_of(const Job& job) {
  // NVRTC checks inline PTX and undefined functions only when it assembles, so it always does.
  proto::Target assembled = job.target;
  assembled.format = Format::cubin;
  std::vector<std::string> options = {"--gpu-architecture=" + assembled.name()};
  for (const proto::Feature& feature : proto::all_features()) {
    options.push_back(
        proto::concat("--define-macro=", feature.macro(), job.features.has(feature) ? "=1" : "=0"));
  }
  options.insert(options.end(), job.options.begin(), job.options.end());
  return options;
}

void add_adapted_files(std::vector<proto::DumpFile>& files, const Job& asked, const Job& helped) {
  for (const auto& [path, entry] : helped.sources.entries) {
    const auto sent = asked.sources.entries.find(path);
    if (entry.contents &&
        (sent == asked.sources.entries.end() || sent->second.contents != entry.contents))
      files.push_back({"adapted/" + path, entry.contents->text()});
  }
}

}  // namespace

/// A toolchain and its zygote, which starts on first use.
class Compiler::Worker {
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

/// One job on one worker. Shared, since building its header can outlast its compile.
class Compiler::Run : public std::enable_shared_from_this<Run> {
 public:
  Run(Compiler& compiler, std::shared_ptr<Worker> worker, Job job, proto::Clock::duration spent)
      : busy_(compiler.idle_),
        spent_(spent),
        compiler_(compiler),
        worker_(std::move(worker)),
        job_(std::move(job)),
        folder_(job_.sources) {
    order_.folder = folder_.path();
    order_.main = job_.sources.main;
    order_.source_dirs = job_.sources.include_dirs;
    order_.pre_includes = job_.sources.pre_includes;
    for (const auto& [spelled, folder] : job_.sources.aliases) {
      order_.alias_folders.push_back(spelled);
      order_.alias_entries.push_back(folder);
    }
    order_.places = job_.sources.places;
    order_.keeps_workings = job_.keeps_workings;
    order_.wants_help = job_.wants_help;
    order_.job_options = job_.options;
    order_.options = options_of(job_);
    order_.include_dirs = worker_->toolchain().include_dirs;
    order_.linked_headers = worker_->toolchain().linked_headers;
    order_.wants_ptx = job_.target.format == Format::ptx;
    order_.memory_limit = compiler_.limits_.memory;
  }

  Compiled compile(uid_t user, const std::stop_token& stop) try {
    const MacroUse macros = MacroUse::of(job_);
    // The options of a warm compile would tell the reader of a dump little. Debug information
    // names the file that a precompiled header was made from.
    const bool may_precompile = !compiler_.headers_.is_off() && !job_.keeps_workings &&
                                worker_->toolchain().precompiles && !macros.clock &&
                                !macros.base_file && !job_.has_debug_information();
    if (may_precompile) choices_ = compiler_.headers_.note(plans_for(job_, context(user)));
    const HeaderStore::Lookup lookup = obtain_header(stop);
    HeaderPtr header = lookup.header;

    orders::OrderT order = order_;
    order.expressions = job_.kernels;
    const auto start = proto::Clock::now();
    orders::ReportT report;
    if (auto warm = header ? execute_with(header, *lookup.plan, order, stop) : std::nullopt) {
      report = std::move(*warm);
    } else {
      header = nullptr;
      report = execute(order, -1, stop);
      // Only now is the header to blame, and not a source that kills workers either way.
      if (suspect_) compiler_.headers_.retire(suspect_);
    }

    Compiled compiled{.artifact = make_artifact(job_, worker_->toolchain(), report, header.get()),
                      .keep = Keep::disk,
                      .warm = header != nullptr,
                      .time = proto::Clock::now() - start,
                      .help = std::move(report.help)};
    if (compiled.artifact.failure && !lacks_a_header(compiled.artifact))
      compiled.keep = Keep::memory;
    if (macros.clock) {
      compiled.keep = Keep::never;
      compiled.artifact.notes.emplace_back(
          "The source uses __TIME__, __DATE__ or __TIMESTAMP__, so it is not cached.");
    }
    return compiled;
  } catch (...) {
    abandoned_.request_stop();  // Whatever stopped this compile may lie in its headers.
    throw;
  }

 private:
  orders::ReportT execute(const orders::OrderT& order, int header, const std::stop_token& stop) {
    const auto spent = order.precompiles ? proto::Clock::duration() : spent_;
    orders::ReportT report =
        worker_->zygote().take_fork().run(order, header, compiler_.limits_, spent, stop);
    if (!worker_->toolchain().still_holds(report.toolchain_lookups)) throw ToolchainChanged();
    return report;
  }

  // All that a header depends on but its prefix, the user's macros and the user's files.
  Digest context(uid_t user) const {
    std::vector<std::string> options = order_.options;
    std::erase_if(options, [&](const std::string& option) { return is_users_macro(option); });
    return Hasher()
        .add(worker_->serial())
        .add(user)
        .add(options)
        .add(order_.source_dirs)
        .add(order_.pre_includes)
        .add(order_.alias_folders)
        .add(order_.alias_entries)
        .add(proto::folder_of(order_.main))
        .finish();
  }

  bool is_users_macro(const std::string& option) const {
    return is_macro_option(option) && std::ranges::find(job_.options, option) != job_.options.end();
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
                                              orders::OrderT order, const std::stop_token& stop) {
    // The compile will not open the toolkit's files that the header covers.
    if (!worker_->toolchain().still_holds(header->toolchain_lookups)) throw ToolchainChanged();
    follow_plan(order, plan, header->open_options);
    try {
      orders::ReportT report = execute(order, header->file.get(), stop);
      if (plan.redefines_open_macro(proto::decode_artifact(report.artifact).log))
        return std::nullopt;
      if (reads_again_by_another_name(*header, job_.sources, report.source_lookups))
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
  HeaderStore::Lookup obtain_header(const std::stop_token& stop) {
    for (int builds = 0;; ++builds) {
      HeaderStore::Lookup lookup = compiler_.headers_.find(choices_, job_.sources, stop);
      // Let go of as soon as the build ends, since others wait for that.
      const auto claim = std::exchange(lookup.claim, nullptr);
      if (!claim || builds == most_builds_for_a_job) return lookup;

      auto on_the_side = [self = shared_from_this(), held = claim]() mutable {
        self->precompile_on_the_side(std::move(held));
      };
      if (compiler_.slots_.submit_if_idle(std::move(on_the_side))) return lookup;
      if (lookup.header || (compiler_.slots_.has_backlog() && !lookup.asked_before)) return lookup;
      claim->deliver(precompile(claim->plan(), stop));
    }
  }

  void precompile_on_the_side(std::shared_ptr<HeaderStore::Claim> claim) {
    const std::stop_callback on_close(compiler_.closing_.get_token(),
                                      [&] { abandoned_.request_stop(); });
    const std::stop_token stop = abandoned_.get_token();
    try {
      for (int builds = 1; claim; ++builds) {
        const HeaderPtr header = precompile(claim->plan(), stop);
        claim->deliver(header);
        claim = nullptr;
        if (header->file || builds == most_builds_for_a_job) return;
        claim = compiler_.headers_.find(choices_, job_.sources, stop).claim;
      }
    } catch (const std::exception& error) {
      log::debug("No precompiled header for ", order_.main, ": ", error.what());
    }
  }

  HeaderPtr precompile(const HeaderPlan& plan, const std::stop_token& stop) {
    proto::Descriptor file(::memfd_create("kiln.pch", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!file) throw proto::system_error("Cannot make a precompiled header");
    orders::OrderT order = order_;
    auto header = std::make_shared<PrecompiledHeader>();
    header->open_options = plan.open_options();
    order.precompiles = true;
    follow_plan(order, plan, header->open_options);
    orders::ReportT report;
    try {
      report = execute(order, file.get(), stop);
      header->log = proto::decode_artifact(report.artifact).log;
      header->failed = !report.succeeded || plan.redefines_open_macro(header->log);
    } catch (const Error& error) {
      // Precompiling needs more of every limit than compiling does, so the source may yet be fine.
      log::debug("No precompiled header for ", order_.main, ": ", error.what());
    }

    header->toolchain_lookups = std::move(report.toolchain_lookups);
    header->lookups = std::move(report.source_lookups);
    header->found = digest_lookups(job_.sources, header->lookups);
    const auto bytes =
        static_cast<std::uint64_t>(std::max<off_t>(0, ::lseek(file.get(), 0, SEEK_END)));
    log::debug("Precompiling the includes of ", order_.main, " gave ", bytes, " bytes");
    // Sealed, so that no later compile can change what the next one reads.
    if (report.succeeded && !header->failed && bytes >= smallest_useful_header &&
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
  proto::Clock::duration spent_;
  Compiler& compiler_;
  std::shared_ptr<Worker> worker_;
  Job job_;
  SourceFolder folder_;
  orders::OrderT order_;
  std::vector<HeaderStore::Choice> choices_;
  HeaderPtr suspect_;
  std::stop_source abandoned_;
};

Compiler::Compiler(unsigned jobs, const CompileLimits& limits, const WarmLimits& warm)
    : limits_(limits),
      headers_(warm.header_bytes),
      idle_(warm.idle, [this] { release_memory(); }),
      slots_(jobs) {}

Compiler::~Compiler() {
  closing_.request_stop();
}

void Compiler::prepare(const ToolchainPtr& toolchain) {
  const IdleTimer::Busy busy(idle_);
  try {
    worker_for(toolchain)->zygote();
  } catch (const std::exception& error) {
    log::warn("The worker for NVRTC ", toolchain->name(), " did not start: ", error.what());
  }
}

Compiled Compiler::compile(const Job& job, const ToolchainPtr& toolchain, uid_t user,
                           const std::stop_token& stop) {
  const IdleTimer::Busy busy(idle_);
  proto::Clock::duration spent{};
  const auto attempt = [&](const Job& each) {
    Compiled compiled = compile_as_it_is(each, toolchain, user, spent, stop);
    spent += compiled.time;
    return compiled;
  };
  Helped helped = compile_with_help(job, attempt);
  if (job.keeps_workings) add_adapted_files(helped.compiled.artifact.workings, job, helped.job);
  return std::move(helped.compiled);
}

Compiled Compiler::compile_as_it_is(const Job& job, const ToolchainPtr& toolchain, uid_t user,
                                    proto::Clock::duration spent, const std::stop_token& stop) {
  for (int attempt = 0; attempt < 2; ++attempt) {
    if (stop.stop_requested()) throw Cancelled();
    const std::shared_ptr<Worker> worker = worker_for(toolchain);
    try {
      return std::make_shared<Run>(*this, worker, job, spent)->compile(user, stop);
    } catch (const ZygoteLost&) {
      log::warn("The worker for NVRTC ", toolchain->name(), " is gone");
      forget(worker);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::worker_crashed || error.code() == ErrorCode::limit_exceeded)
        ++lost_workers_;
      throw;
    }
  }
  throw Error(ErrorCode::worker_crashed,
              "The worker that starts compiles died twice in a row. Check the machine's memory and "
              "process limits.");
}

std::shared_ptr<Compiler::Worker> Compiler::worker_for(const ToolchainPtr& toolchain) {
  const std::scoped_lock lock(mutex_);
  for (const auto& worker : workers_) {
    if (&worker->toolchain() == toolchain.get()) return worker;
  }
  std::erase_if(workers_, [&](const auto& worker) {
    return worker->toolchain().version == toolchain->version;
  });
  return workers_.emplace_back(std::make_shared<Worker>(toolchain, ++workers_started_));
}

void Compiler::forget(const std::shared_ptr<Worker>& worker) {
  const std::scoped_lock lock(mutex_);
  lost_workers_ += std::erase(workers_, worker);
}

void Compiler::release_memory() {
  headers_.clear();
  {
    const std::scoped_lock lock(mutex_);
    workers_.clear();
  }
  ::malloc_trim(0);
  log::debug("Released the idle workers and their precompiled headers");
}

}  // namespace kiln::server
