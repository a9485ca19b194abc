#include "server/daemon/build/plan.hpp"

#include <algorithm>
#include <set>

#include "base/file_version.hpp"
#include "base/text.hpp"
#include "proto/values/diagnostics.hpp"
#include "proto/worker/channel.hpp"
#include "proto/worker/clock_trap.hpp"
#include "server/daemon/build/advice.hpp"
#include "server/daemon/build/outcome.hpp"
#include "server/daemon/build/tasks.hpp"
#include "server/daemon/toolchain/linked_headers.hpp"
#include "server/scan/host_definitions.hpp"
#include "server/scan/survey.hpp"

namespace kiln::server {
namespace {

using proto::Compiler;

// With no nvcc to ask, these are taken to be among the system's headers: C++'s, and GCC's own.
constexpr std::string_view headers_of_any_host =
    "barrier coroutine csetjmp csignal cuchar execution expected format generator latch mdspan "
    "memory_resource print ranges scoped_allocator semaphore shared_mutex source_location "
    "spanstream stacktrace stdfloat stop_token strstream syncstream typeindex bits/* "
    "experimental/* ext/* tr1/* sys/* linux/* *intrin.h cxxabi.h complex.h cpuid.h omp.h pthread.h "
    "stdatomic.h unistd.h";

/// One compiler's answer to a job.
struct Attempt {
  Task task;
  proto::Artifact artifact = {};

  /// Why it is not nvcc's answer, as a clause that starts with a place: "@0/k.cu:3 launches a
  /// kernel". Empty if it is, errors and all.
  std::string objection = {};
  bool may_be_the_sources_fault = false;  ///< The objection is an error that nvcc may have too.
};

bool fails_in_ptxas(const proto::Artifact& artifact) {
  return std::ranges::any_of(proto::errors_in(artifact.log), &proto::Diagnostic::from_ptxas);
}

// A source for NVRTC alone has further errors under nvcc, which would hide its real one.
bool has_the_same_fault(const proto::Artifact& by_nvrtc, const proto::Artifact& by_nvcc) {
  const std::vector<proto::Diagnostic> errors = proto::errors_in(by_nvrtc.log);
  const std::vector<proto::Diagnostic> others = proto::errors_in(by_nvcc.log);
  if (errors.empty() || others.empty()) return false;
  // Only a macro of the request breaks both compilers' own headers.
  if (errors.front().file.ends_with(builtin_header) && others.front().file.starts_with('/'))
    return true;
  return errors.size() <= others.size() &&
         std::ranges::count(others, errors.front().place(), &proto::Diagnostic::place) > 0;
}

class Plan {
 public:
  Plan(const Job& job, const Toolchain& toolchain, Host& host, const RunTask& run)
      : job_(job),
        toolchain_(toolchain),
        host_(host),
        run_(run),
        reads_clock_(spells_the_clock(job.sources, job.options, job.kernels)) {}

  Compiled carry_out() {
    Attempt attempt = first_attempt();
    if (!attempt.objection.empty()) attempt = with_nvcc(std::move(attempt));
    place_ptxas_errors(attempt);
    list_further_headers(attempt);

    Compiled compiled{.artifact = std::move(attempt.artifact), .keep = Keep::disk};
    proto::Artifact& artifact = compiled.artifact;
    artifact.missing.assign(missing_.begin(), missing_.end());
    if (nvcc_) host_.bind(artifact, toolchain_, *nvcc_, host_lookups_);
    if (artifact.failure) {
      for (const std::string& note : artifact.notes) artifact.failure->message += "\nnote: " + note;
      if (!lacks_a_header(artifact) && !artifact.needs_link) compiled.keep = Keep::memory;
    }
    if (reads_clock_) {
      compiled.keep = Keep::never;
      artifact.notes.emplace_back(
          "The source uses __TIME__, __DATE__ or __TIMESTAMP__, so it is not cached.");
    }
    return compiled;
  }

 private:
  // From here on the result depends on this machine.
  const orders::NvccT& nvcc() {
    if (!nvcc_) nvcc_ = host_.nvcc_for(toolchain_);
    return nvcc_->description;
  }

  // A header that any task lacked would have made that task, and so the result, another.
  orders::ReportT run(Task task) {
    task.reads_clock = reads_clock_;
    orders::ReportT report = run_(task);
    if (!reads_clock_ && !report.outputs->succeeded &&
        proto::clock_trap::shows_in(report.outputs->log)) {
      task.reads_clock = true;
      report = run_(task);
      reads_clock_ = report.outputs->succeeded || !proto::clock_trap::shows_in(report.outputs->log);
    }
    for (const std::string& path : report.lookups->sources) {
      proto::Resolution found = job_.sources.resolve(path);
      if (found.entry == nullptr && !found.path.empty()) missing_.insert(std::move(found.path));
    }
    return report;
  }

  Attempt first_attempt() {
    if (job_.switches.compiler == Compiler::nvcc) return with_nvcc({});
    if (job_.switches.emit == proto::Emit::code || job_.switches.strict ||
        job_.switches.compiler == Compiler::nvrtc || !plain_host_code(job_.sources).empty())
      return with_nvrtc();
    if (std::string reason = host_definition(job_.sources); !reason.empty()) {
      // If nvcc fails, the source may be for NVRTC alone, and mean that definition for the device.
      Attempt attempt = with_nvcc({.task = {}, .objection = std::move(reason)});
      if (!attempt.artifact.failure) return attempt;
    }
    return with_nvrtc();
  }

  Attempt with_nvrtc() {
    Attempt attempt{.task = task_for_nvrtc(job_), .objection = false_end_of_main(job_.sources)};
    if (attempt.objection.empty() && !job_.switches.strict)
      attempt.objection = plain_host_code(job_.sources);
    if (!attempt.objection.empty()) return attempt;

    orders::ReportT report = run(attempt.task);
    const std::string amendment = report.amendment;
    if (report.amended) {
      attempt.task.dialect = *report.amended;
      report = run(attempt.task);
    }
    if (attempt.task.dialect && narrow_nvrtc_folders(*attempt.task.dialect, *report.lookups))
      report = run(attempt.task);

    attempt.artifact = make_artifact(job_, toolchain_, report);
    if (!amendment.empty()) attempt.artifact.notes.push_back(amendment);
    if (!job_.switches.strict) judge(attempt, report);
    return attempt;
  }

  // A folder keeps its conditionals only if a file in it that was read knows NVRTC. True if one has
  // kept a doubtful conditional without that.
  bool narrow_nvrtc_folders(orders::DialectT& dialect, const orders::LookupsT& lookups) const {
    if (lookups.spared.empty()) return false;
    std::vector<std::string> read;
    read.reserve(lookups.sources.size());
    for (const std::string& path : lookups.sources) read.push_back(job_.sources.resolve(path).path);
    std::vector<std::string> folders = folders_that_know_nvrtc(job_.sources, read);
    const auto is_rightly_spared = [&](const std::string& file) {
      return std::ranges::any_of(
          folders, [&](const std::string& folder) { return is_within(file, folder); });
    };
    if (std::ranges::all_of(lookups.spared, is_rightly_spared)) return false;
    dialect.nvrtc_folders = std::move(folders);
    return true;
  }

  void judge(Attempt& attempt, const orders::ReportT& report) {
    // NVRTC takes a host function's launch for a device function's. ptxas sees only the second.
    bool& needs_link = attempt.artifact.needs_link;
    needs_link = needs_link &&
                 (fails_in_ptxas(attempt.artifact) || plainly_launches_from_device(job_.sources));
    attempt.objection = report.stop.empty() ? host_header_among(*report.lookups) : report.stop;
    if (!attempt.objection.empty() || report.outputs->succeeded || needs_link ||
        fails_in_ptxas(attempt.artifact))
      return;
    const std::vector<proto::Diagnostic> errors = proto::errors_in(attempt.artifact.log);
    const proto::Diagnostic first = errors.empty() ? proto::Diagnostic() : errors.front();
    const std::string place =
        first.file.empty() ? job_.sources.main : concat(first.file, ':', first.line);
    const std::string header = first.missing_header();
    attempt.objection = header.empty()
                            ? concat(place, " is an error to NVRTC (", first.text, ')')
                            : concat(place, " includes ", header, ", which NVRTC does not have");
    attempt.may_be_the_sources_fault = true;
  }

  // NVRTC's `__has_include` does not see the system's headers.
  std::string host_header_among(const orders::LookupsT& lookups) {
    const auto is_probed = [&](const std::string& name) {
      return std::ranges::count(lookups.probed, name) > 0;
    };
    for (const std::string& header : std::set(lookups.unfound.begin(), lookups.unfound.end())) {
      if (!is_probed(header) && !is_probed("*")) continue;
      bool exists = matches_any(header, headers_of_any_host) && !nvcc().problem.empty();
      const std::vector<std::string> usual = {"/usr/local/include", "/usr/include"};
      for (const std::string& folder : nvcc().problem.empty() ? nvcc().host_headers : usual) {
        const std::string path = normal_path(join_path(folder, header));
        if (!is_within(path, folder)) continue;
        host_lookups_.host.push_back(path);
        exists = host_lookups_.host_stamps.emplace_back(version_number(path)) != 0 || exists;
      }
      if (exists)
        return printable(concat(job_.sources.main, " asks whether the system has ", header,
                                ", which NVRTC cannot see"));
    }
    return {};
  }

  // `first` is NVRTC's attempt, unless the job asks for nvcc.
  Attempt with_nvcc(Attempt first) {
    if (job_.switches.strict || job_.switches.compiler == Compiler::nvrtc) {
      return refusal(std::move(first),
                     concat("The request allows only NVRTC. Leave out ",
                            job_.switches.strict ? "--strict." : "--compiler nvrtc."));
    }
    if (!nvcc().problem.empty()) return refusal(std::move(first), nvcc().problem);

    Attempt attempt{.task = task_for_nvcc(job_, nvcc())};
    orders::ReportT report = run(attempt.task);
    // Few sources read a linked header, and finding the links takes longer than this run did.
    if (!report.outputs->succeeded &&
        report.outputs->log.find(": Permission denied\n") != std::string::npos) {
      std::ranges::move(linked_headers(nvcc().host_headers),
                        std::back_inserter(attempt.task.nvcc->host_headers));
      report = run(attempt.task);
    }
    std::ranges::move(report.lookups->host, std::back_inserter(host_lookups_.host));
    std::ranges::move(report.lookups->host_stamps, std::back_inserter(host_lookups_.host_stamps));
    host_lookups_.toolchain = report.lookups->toolchain;
    attempt.artifact = make_artifact(job_, toolchain_, report);
    if (first.may_be_the_sources_fault && !attempt.artifact.needs_link &&
        has_the_same_fault(first.artifact, attempt.artifact))
      return first;
    attempt.artifact.compiler = "nvcc";
    if (!first.objection.empty())
      attempt.artifact.notes.push_back(concat("This went to nvcc, since ", first.objection, '.'));
    return attempt;
  }

  [[nodiscard]] Attempt refusal(Attempt attempt, const std::string& why_not) const {
    proto::Artifact& artifact = attempt.artifact;
    if (attempt.may_be_the_sources_fault) {
      artifact.notes.push_back(
          "These are NVRTC's errors. A source that has host code, or GNU extensions, needs nvcc. " +
          why_not);
      return attempt;
    }
    // Errors that follow a stop are of a source that nvcc would have read differently.
    artifact = {};
    artifact.target = job_.target.name();
    artifact.toolchain = toolchain_.name();
    if (job_.switches.compiler == Compiler::nvcc) artifact.compiler = "nvcc";
    artifact.failure = {ErrorCode::compile_failed,
                        attempt.objection.empty()
                            ? why_not
                            : concat(attempt.objection, ", so it needs nvcc. ", why_not)};
    return attempt;
  }

  // ptxas names lines of the PTX, and only line information leads from those to the source.
  void place_ptxas_errors(Attempt& attempt) {
    if (!fails_in_ptxas(attempt.artifact) || attempt.artifact.needs_link ||
        proto::has_debug_information(job_.options))
      return;
    attempt.task.options.emplace_back("--generate-line-info");
    proto::Artifact again = make_artifact(job_, toolchain_, run(attempt.task));
    if (!fails_in_ptxas(again)) return;
    attempt.artifact.log = std::move(again.log);
    attempt.artifact.failure = std::move(again.failure);
  }

  // A compiler stops at the first header that it lacks. If only a macro names that one, the client
  // may have it and many like it, and would learn of them one compile at a time.
  void list_further_headers(Attempt& attempt) {
    const std::vector<proto::Diagnostic> errors = proto::errors_in(attempt.artifact.log);
    const auto lacks_an_unspelled_header = [&](const proto::Diagnostic& error) {
      const std::string header = error.missing_header();
      const proto::SourceEntry* file = job_.sources.resolve(error.file).entry;
      return !header.empty() && file != nullptr && file->contents &&
             std::ranges::count(file->contents->includes(), header, &proto::Include::name) == 0;
    };
    if (std::ranges::none_of(errors, lacks_an_unspelled_header)) return;
    attempt.task.skips_missing_headers = true;
    attempt.task.passes = {};
    run(attempt.task);
  }

  const Job& job_;
  const Toolchain& toolchain_;
  Host& host_;
  const RunTask& run_;
  bool reads_clock_;
  std::shared_ptr<const Host::Nvcc> nvcc_;
  std::set<std::string> missing_;
  orders::LookupsT host_lookups_;
};

}  // namespace

Compiled compile_job(const Job& job, const Toolchain& toolchain, Host& host, const RunTask& run) {
  return Plan(job, toolchain, host, run).carry_out();
}

}  // namespace kiln::server
