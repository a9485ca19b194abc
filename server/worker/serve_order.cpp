#include "server/worker/serve_order.hpp"

#include <unistd.h>

#include <cerrno>

#include "base/file.hpp"
#include "base/text.hpp"
#include "proto/values/compiler_log.hpp"
#include "proto/values/limits.hpp"
#include "proto/worker/channel.hpp"
#include "proto/worker/clock_trap.hpp"
#include "server/scan/stand_ins.hpp"
#include "server/worker/passes.hpp"
#include "server/worker/pch_order.hpp"
#include "server/worker/sandbox/confine.hpp"
#include "server/worker/sandbox/fatal_signals.hpp"
#include "server/worker/sandbox/system_calls.hpp"
#include "server/worker/serve_call.hpp"
#include "server/worker/tools/nvcc.hpp"
#include "server/worker/tools/pch_identifiers.hpp"

namespace kiln::server {
namespace {

// How the request's files are named, without the files.
proto::SourceSet names_in(const orders::OrderT& order) {
  proto::SourceSet names{.entries = {},
                         .main = order.main,
                         .include_dirs = order.source_dirs,
                         .pre_includes = order.pre_includes,
                         .places = order.places};
  for (std::size_t i = 0; i < order.alias_folders.size(); ++i)
    names.aliases[order.alias_folders[i]] = order.alias_entries.at(i);
  // The compilers write a quote into the PTX as it is, and ptxas then fails.
  for (std::string& place : names.places) {
    if (place.find('"') != std::string::npos) place.clear();
  }
  return names;
}

// The user's folders are searched before the stand-ins, and their pre-includes may need the
// prelude.
std::vector<std::string> nvrtc_options(const orders::OrderT& order, const proto::SourceSet& names,
                                       Dialect* dialect, int pch) {
  std::vector<std::string> options = order.options;
  if (pch >= 0) options.push_back(pch_option(order));
  if (dialect != nullptr) dialect->add_options(options);
  for (const std::string_view macro : proto::clock_trap::macros)
    options.push_back(concat("--define-macro=", macro));
  for (const std::string& file : names.pre_includes)
    options.push_back("--pre-include=" + names.in_place(file));
  for (const std::string& dir : names.include_dirs)
    options.push_back("--include-path=" + names.in_place(dir));
  if (dialect != nullptr) options.push_back(concat("--include-path=", stand_in_folder));
  for (const std::string& dir : order.include_dirs) options.push_back("--include-path=" + dir);
  if (dialect != nullptr || order.skips_missing_headers)
    options.push_back(concat("--include-path=", last_folder));
  return options;
}

// Gives the options that it was run with.
std::vector<std::string> compile_with_nvrtc(const Nvrtc& nvrtc, const orders::OrderT& order,
                                            FileWatch& watch, Dialect* dialect, int pch,
                                            orders::ReportT& report) {
  std::vector<std::string> options = nvrtc_options(order, watch.sources(), dialect, pch);
  std::string source = with_prefix(order, read_file(order.main, proto::limits::source_bytes).bytes);
  if (auto guarded = dialect != nullptr ? dialect->guarded(order.main, source) : std::nullopt)
    source = std::move(*guarded);

  Nvrtc::Output output;
  {
    const FileView::OverNvrtc hooks(watch, pch, dialect, order.reads_clock);
    output =
        nvrtc.compile(source, watch.sources().in_place(order.main), options, order.expressions);
  }
  const bool has_pch_line = pch >= 0 && take_pch_line(order, order.main, output.outputs.log);
  if (order.precompiles) {
    output.outputs.succeeded = output.pch_created && has_pch_line;
    if (output.outputs.succeeded) report.identifiers = identifiers_in_pch(pch, nvrtc.version());
  }
  report.used_pch = has_pch_line && !order.precompiles;
  report.out_of_memory = output.out_of_memory;
  *report.outputs = std::move(output.outputs);
  const std::vector<std::string> own = nvrtc.own_options();
  options.insert(options.begin(), own.begin(), own.end());
  return options;
}

// The daemon reads the log, and caches it. Errors can come after any number of warnings.
void abridge(std::string& log) {
  constexpr std::size_t kept = proto::limits::mebibyte / 2;
  if (log.size() > 2 * kept)
    log.replace(kept, log.size() - 2 * kept, "\n[The log is cut to its limit of 1 MiB.]\n");
}

orders::ReportT carry_out(const Nvrtc& nvrtc, const orders::OrderT& order,
                          std::span<const Descriptor> files) {
  const bool is_call = !order.call.empty();
  const int pch = files.size() > (is_call ? 1 : 0) ? files.back().get() : -1;
  if (!is_call && ::chdir(order.folder.c_str()) != 0)
    throw system_error(concat("Cannot enter ", order.folder));
  cap_memory(order.memory_limit);
  if (!order.nvcc) {
    confine_to(access_for(order));
    catch_fatal_signals();
    limit_system_calls(Starts::nothing);
  }
  if (is_call)
    return serve_call(nvrtc, order, proto::SourcePack(order, files.empty() ? -1 : files[0].get()),
                      pch);

  std::vector<std::string> host_dirs;
  if (order.nvcc) {
    host_dirs = order.nvcc->own_headers;
    host_dirs.insert(host_dirs.end(), order.nvcc->host_headers.begin(),
                     order.nvcc->host_headers.end());
  }
  FileWatch watch(names_in(order), order.include_dirs, std::move(host_dirs));
  if (order.skips_missing_headers) watch.skip_missing_headers();
  if (order.hides_main) watch.hide_main();
  const auto dialect = order.dialect
                           ? std::make_unique<Dialect>(*order.dialect, order.options, order.main)
                           : nullptr;

  orders::ReportT report;
  report.outputs = std::make_unique<orders::OutputsT>();
  const std::vector<std::string> commands =
      order.nvcc ? compile_with_nvcc(order, watch, report)
                 : compile_with_nvrtc(nvrtc, order, watch, dialect.get(), pch, report);
  report.lookups = std::make_unique<orders::LookupsT>(watch.lookups());
  if (dialect) {
    report.stop = dialect->stop_among_warnings(*report.outputs, [&](std::string_view line) {
      return proto::tidy_log(watch.with_tree_names(std::string(line)));
    });
    dialect->add_lookups(*report.lookups);
  }
  if (!order.passes->inspect || report.out_of_memory) return report;

  explain_log(*report.outputs, watch);
  if (!order.precompiles) finish_code(order, watch, commands, report);
  if (!order.precompiles && dialect && !report.outputs->succeeded)
    look_into_failure(order, watch, *dialect, report);
  abridge(report.outputs->log);
  return report;
}

}  // namespace

void serve_order(const Nvrtc& nvrtc, int line) {
  const auto descriptors = proto::receive_descriptors(line);
  if (!descriptors) return;

  orders::ReportT report;
  try {
    const std::string bytes = read_until_closed(line, Deadline::max()).value_or("");
    report = carry_out(nvrtc, proto::unpack<orders::OrderT>(bytes), *descriptors);
  } catch (const std::bad_alloc&) {
    report.out_of_memory = true;
  } catch (const std::exception& error) {
    report.problem = error.what();
  }
  proto::send_all(line, proto::pack(report));
  ::close(line);  // Now, since giving back the compiler's memory at exit takes milliseconds.
}

}  // namespace kiln::server
