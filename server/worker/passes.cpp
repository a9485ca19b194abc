#include "server/worker/passes.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "proto/values/compiler_log.hpp"
#include "proto/values/limits.hpp"
#include "proto/worker/channel.hpp"
#include "server/worker/dialect/supplied_names.hpp"
#include "server/worker/image/inspect.hpp"
#include "server/worker/image/line_table.hpp"
#include "server/worker/image/ptxas_log.hpp"
#include "server/worker/image/user_words.hpp"
#include "server/worker/prune/prune.hpp"
#include "server/worker/signatures/declared_kernels.hpp"
#include "server/worker/signatures/parameters.hpp"
#include "server/worker/signatures/variable_declarations.hpp"

namespace kiln::server {
namespace {

// A missing pre-include is reported in a form of its own, which nothing would take for an error.
std::string with_a_position(std::string log) {
  constexpr std::string_view start = "Command-line error: cannot open";
  if (const std::size_t at = log.find(start); at != std::string::npos)
    log.replace(at, start.size(), "<command-line>: error: cannot open");
  return log;
}

// LTO-IR cannot be read, so all that is known of its kernels is the symbols that were asked for.
Inventory inventory_of_ltoir(const orders::OutputsT& outputs) {
  Inventory inventory;
  for (const std::string& symbol : outputs.symbols) {
    if (!symbol.empty()) inventory.kernels.emplace_back().symbol = symbol;
  }
  return inventory;
}

void add_facts(const orders::OrderT& order, const FileWatch& watch, orders::OutputsT& outputs,
               proto::Artifact& facts) {
  const orders::PassesT& passes = *order.passes;
  if (passes.wants_ptx) outputs.cubin.clear();
  const proto::SourceEntries files = watch.sources_read().entries;
  UserWords words(files, order.user_options);
  const bool is_object = facts.emit != proto::Emit::code;
  if (passes.prune && !is_object && !proto::has_debug_information(order.options))
    prune(outputs.cubin, outputs.ptx, outputs.symbols, std::ref(words));
  Inventory inventory = facts.emit == proto::Emit::ltoir
                            ? inventory_of_ltoir(outputs)
                            : inspect(outputs.cubin, outputs.ptx, std::ref(words));
  if (order.expressions.empty()) std::erase_if(inventory.kernels, is_toolkit_kernel);

  const bool needs_types = is_object || std::ranges::any_of(inventory.kernels, has_c_linkage);
  std::vector<KernelInfo> declared = declared_parameters(files, order.user_options, needs_types);
  describe_parameters(inventory.kernels, declared);
  if (is_object) {
    facts.outline = {.kernels = std::move(declared),
                     .words = words.hashes(),
                     .declares_variables = seems_to_declare_variables(files)};
  }
  facts.kernels = std::move(inventory.kernels);
  facts.variables = std::move(inventory.variables);
}

}  // namespace

orders::ReportT report_of(const std::function<orders::ReportT()>& task) {
  orders::ReportT report;
  try {
    report = task();
  } catch (const std::bad_alloc&) {
    report.out_of_memory = true;
  } catch (const std::exception& error) {
    report.problem = error.what();
  }
  return report;
}

void abridge(std::string& log) {
  constexpr std::size_t kept = proto::limits::mebibyte / 2;
  if (log.size() > 2 * kept)
    log.replace(kept, log.size() - 2 * kept, "\n[The log is cut to its limit of 1 MiB.]\n");
}

std::vector<proto::DumpFile> dump_files_of(const std::vector<std::string>& commands,
                                           const orders::OutputsT& outputs, bool wants_ptx) {
  std::vector<proto::DumpFile> files = {{"options.txt", join(commands, "\n") + '\n'}};
  if (!outputs.ptx.empty()) files.push_back({"code.ptx", outputs.ptx});
  if (wants_ptx && !outputs.cubin.empty()) files.push_back({"code.cubin", outputs.cubin});
  return files;
}

void explain_log(orders::OutputsT& outputs, const FileWatch& watch) {
  const auto users_name = [&](const std::string& path) { return watch.tree_name(path); };
  outputs.log = explain_ptxas(with_a_position(watch.with_tree_names(std::move(outputs.log))),
                              outputs.ptx, users_name);
}

void finish_code(const orders::OrderT& order, const FileWatch& watch,
                 const std::vector<std::string>& commands, orders::ReportT& report) {
  const orders::PassesT& passes = *order.passes;
  orders::OutputsT& outputs = *report.outputs;
  proto::Artifact facts;
  facts.emit = static_cast<proto::Emit>(passes.emit);
  if (!order.places.empty()) unescape_line_table(outputs.cubin, outputs.ptx);
  if (passes.keeps_dump_files)
    facts.dump_files = dump_files_of(commands, outputs, passes.wants_ptx);
  if (outputs.succeeded) add_facts(order, watch, outputs, facts);
  if (!passes.wants_ptx || !outputs.succeeded) outputs.ptx.clear();

  const auto says = [&](std::string_view words) {
    return outputs.log.find(words) != std::string::npos;
  };
  if (outputs.succeeded ? facts.kernels.empty() && facts.emit == proto::Emit::code
                        : says("parsing name expression") || says(proto::kernel_names_file))
    report.declared = declared_kernels(watch.sources_read());
  report.facts = proto::encode_artifact(facts);
}

void look_into_failure(const orders::OrderT& order, const FileWatch& watch, const Dialect& dialect,
                       orders::ReportT& report) {
  const std::string log = proto::tidy_log(report.outputs->log);
  if (std::string stop = dialect.stop_in(log); !stop.empty()) report.stop = std::move(stop);
  if (!report.stop.empty()) return;
  auto amended = std::make_unique<orders::DialectT>(*order.dialect);
  report.amendment = amend_names(*amended, watch.sources_read(), order.expressions, log);
  if (!report.amendment.empty()) report.amended = std::move(amended);
}

}  // namespace kiln::server
