#include "server/worker/compile_fork.hpp"

#include <unistd.h>

#include <cerrno>

#include "proto/limits.hpp"
#include "proto/os/file.hpp"
#include "server/adapt/stand_ins.hpp"
#include "server/inspect/inspect.hpp"
#include "server/job.hpp"
#include "server/prune/prune.hpp"
#include "server/worker/channel.hpp"
#include "server/worker/confine.hpp"
#include "server/worker/declared_kernels.hpp"
#include "server/worker/file_watch.hpp"
#include "server/worker/last_words.hpp"
#include "server/worker/line_table.hpp"
#include "server/worker/next_help.hpp"
#include "server/worker/parameters.hpp"
#include "server/worker/ptxas_log.hpp"
#include "server/worker/system_calls.hpp"
#include "server/worker/vocabulary.hpp"

namespace kiln::server {
namespace {

using proto::concat;

// NVRTC writes the header at the first token that is no directive. Nothing after that is wanted.
constexpr std::string_view prefix_ending = "\ntypedef int kiln_end_of_prefix;\n#error\n";

// Where the log's line about the precompiled header starts and ends.
std::pair<std::size_t, std::size_t> find_header_line(const std::string& log,
                                                     const std::string& main,
                                                     std::string_view verb) {
  const std::string line = concat('"', main, "\": ", verb, " precompiled header file \"",
                                  FileWatch::header_path, "\"\n");
  const std::size_t start = log.find(line);
  return {start, start + line.size()};
}

// A missing pre-include is reported in a form of its own, which nothing would take for an error.
std::string with_a_position(std::string log) {
  constexpr std::string_view start = "Command-line error: cannot open";
  if (const std::size_t at = log.find(start); at != std::string::npos)
    log.replace(at, start.size(), "<command-line>: error: cannot open");
  return log;
}

void confine(const orders::OrderT& order) {
  if (::chdir(order.folder.c_str()) != 0)
    throw proto::system_error(concat("Cannot enter ", order.folder));
  cap_memory(order.memory_limit);
  std::vector<std::string> readable = order.include_dirs;
  readable.insert(readable.end(), order.linked_headers.begin(), order.linked_headers.end());
  readable.push_back(order.folder);
  confine_to(readable);
  prepare_last_words();
  limit_system_calls();
}

// How the request's files are named, without the files.
proto::SourceSet names_in(const orders::OrderT& order) {
  proto::SourceSet names{.entries = {},
                         .main = order.main,
                         .include_dirs = order.source_dirs,
                         .pre_includes = order.pre_includes,
                         .places = order.places};
  for (std::size_t i = 0; i < order.alias_folders.size(); ++i)
    names.aliases[order.alias_folders[i]] = order.alias_entries.at(i);
  // NVRTC writes a quote into the PTX as it is, and ptxas then fails.
  for (std::string& place : names.places) {
    if (place.find('"') != std::string::npos) place.clear();
  }
  return names;
}

// The user's folders are searched first, and their pre-includes may need Kiln's.
void add_search_options(orders::OrderT& order, const proto::SourceSet& names) {
  for (const std::string& file : names.pre_includes)
    order.options.push_back("--pre-include=" + names.in_place(file));
  for (const std::string& dir : names.include_dirs)
    order.options.push_back("--include-path=" + names.in_place(dir));
  if (std::erase(order.options, stand_ins_option) > 0)
    order.options.push_back(concat("--include-path=", stand_in_folder));
  for (const std::string& dir : order.include_dirs)
    order.options.push_back("--include-path=" + dir);
}

std::vector<proto::DumpFile> workings_of(const Nvrtc& nvrtc, const orders::OrderT& order,
                                         const Nvrtc::Output& output) {
  std::vector<std::string> options = nvrtc.own_options();
  options.insert(options.end(), order.options.begin(), order.options.end());
  std::vector<proto::DumpFile> files = {{"options.txt", proto::join(options, "\n") + '\n'}};
  if (!output.ptx.empty()) files.push_back({"code.ptx", output.ptx});
  if (order.wants_ptx && !output.cubin.empty()) files.push_back({"code.cubin", output.cubin});
  return files;
}

// The parsers of users' text run here, within the compile's limits.
void look_into_failure(const orders::OrderT& order, proto::SourceSet sources,
                       const std::string& log, orders::ReportT& report) {
  const bool lacks_a_kernel =
      report.succeeded || log.find("parsing name expression") != std::string::npos;
  if (!order.wants_help && !lacks_a_kernel) return;
  sources.entries = read_trees(order.folder);
  if (lacks_a_kernel) report.declared = declared_kernels(sources);
  if (order.wants_help) report.help = next_help(order, std::move(sources), log);
}

// The daemon reads the log, and caches it. Errors can come after any number of warnings.
std::string abridged(std::string log) {
  constexpr std::size_t kept = proto::limits::mebibyte / 2;
  if (log.size() <= 2 * kept) return log;
  return log.replace(kept, log.size() - 2 * kept, "\n[The log is cut to its limit of 1 MiB.]\n");
}

orders::ReportT carry_out(const Nvrtc& nvrtc, orders::OrderT order, int header) {
  confine(order);
  const bool pruning = allows_pruning(order.options);
  std::erase(order.options, no_prune_option);
  std::string source = proto::read_file(order.main, proto::limits::source_bytes).bytes;
  const bool precompiling = order.precompiles;
  if (precompiling) source.replace(order.prefix_bytes, std::string::npos, prefix_ending);
  source.replace(0, order.prefix_bytes, order.prefix);
  if (header >= 0)
    order.options.push_back(
        concat(precompiling ? "--create-pch=" : "--use-pch=", FileWatch::header_path));
  const proto::SourceSet names = names_in(order);
  add_search_options(order, names);

  const FileWatch watch(names, order.include_dirs, header);
  Nvrtc::Output output =
      nvrtc.compile(source, names.in_place(order.main), order.options, order.expressions);
  const FileWatch::Record& record = watch.record();
  if (record.fault != 0) {
    errno = record.fault;
    throw proto::system_error("The compiler could not open a header");
  }

  orders::ReportT report;
  report.succeeded = output.succeeded;
  report.out_of_memory = output.out_of_memory;
  report.symbols = std::move(output.symbols);
  report.source_lookups.assign(record.sources.begin(), record.sources.end());
  report.toolchain_lookups.assign(record.toolchain.begin(), record.toolchain.end());

  proto::Artifact artifact;
  const auto users_name = [&](const std::string& path) { return watch.tree_name(path); };
  artifact.log = explain_ptxas(with_a_position(watch.with_tree_names(std::move(output.log))),
                               output.ptx, users_name);
  const auto [start, end] =
      find_header_line(artifact.log, order.main, precompiling ? "creating" : "using");
  const bool mentioned = header >= 0 && start != std::string::npos;
  if (precompiling) {
    report.succeeded = output.header_created && mentioned;
    if (mentioned) artifact.log.erase(start);  // What is left is what the headers warn of.
    if (report.succeeded) report.vocabulary = vocabulary_of(header, nvrtc.version());
  } else if (mentioned) {
    report.header_used = true;
    artifact.log.erase(start, end - start);
  }

  if (!names.places.empty()) mend_line_table(output.cubin, output.ptx);
  if (order.keeps_workings) artifact.workings = workings_of(nvrtc, order, output);
  if (output.succeeded) {
    if (order.wants_ptx) output.cubin.clear();
    if (pruning) prune(output.cubin, output.ptx, report.symbols);
    Inventory inventory = inspect(output.cubin, output.ptx);
    describe_parameters(inventory.kernels, read_trees(order.folder), order.job_options);
    artifact.kernels = std::move(inventory.kernels);
    artifact.variables = std::move(inventory.variables);
    artifact.code = std::move(output.cubin.empty() ? output.ptx : output.cubin);
  }
  if (!precompiling && !output.out_of_memory && artifact.kernels.empty())
    look_into_failure(order, names, artifact.log, report);
  artifact.log = abridged(std::move(artifact.log));
  report.artifact = proto::encode_artifact(artifact);
  return report;
}

}  // namespace

void serve_order(const Nvrtc& nvrtc, int line) {
  const auto descriptors = receive_descriptors(line);
  if (!descriptors) return;

  orders::ReportT report;
  try {
    const std::string bytes = proto::read_until_closed(line, proto::Deadline::max()).value_or("");
    report = carry_out(nvrtc, unpack<orders::OrderT>(bytes),
                       descriptors->empty() ? -1 : descriptors->front().get());
  } catch (const std::bad_alloc&) {
    report.out_of_memory = true;
  } catch (const std::exception& error) {
    report.problem = error.what();
  }
  send_all(line, pack(report));
  ::close(line);  // Now, since giving back the compiler's memory at exit takes milliseconds.
}

}  // namespace kiln::server
