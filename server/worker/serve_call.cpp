#include "server/worker/serve_call.hpp"

#include <algorithm>

#include "base/file.hpp"
#include "base/text.hpp"
#include "proto/worker/channel.hpp"
#include "proto/worker/clock_trap.hpp"
#include "proto/worker/shared_names.hpp"
#include "server/worker/hooks/environment.hpp"
#include "server/worker/hooks/path_uses.hpp"
#include "server/worker/sandbox/caller_view.hpp"
#include "server/worker/tools/cccl_unrolling.hpp"

namespace kiln::server {
namespace {

using proto::Locations;

// The option keeps NVRTC from loading the driver, for the driver's cache. Neither that nor the trap
// changes a result.
std::vector<std::string> options_for_call(const Nvrtc& nvrtc, const orders::OrderT& order,
                                          const proto::NvrtcOptions& given) {
  std::vector<std::string> options;
  if (nvrtc.version() >= 12090 && !given.skips_driver_cache) options.emplace_back("--no-cache");
  for (const std::string_view macro : proto::clock_trap::macros)
    options.push_back(concat("--define-macro=", macro));
  options.insert(options.end(), order.options.begin(), order.options.end());
  return options;
}

void note_inputs(CallerView& view, const Nvrtc::Input& input, std::vector<std::string> options,
                 const proto::NvrtcOptions& given) {
  for (const proto::NvrtcOptions::Value& folder : given.include_dirs) options[folder.word].clear();
  for (const auto texts :
       {input.headers, input.header_names, std::span<const std::string>(options)}) {
    for (const std::string& text : texts) view.note_read(text);
  }
}

// NVRTC puts the program's file name into the symbols of what has internal linkage.
void note_outputs(CallerView& view, const proto::NvrtcResult& result) {
  view.note_shown(result.outputs.at(0));
  const auto has_internal_symbol = [](std::string_view text) {
    return std::ranges::any_of(
        std::array{"_INTERNAL_", "_GLOBAL__N_", "__nv_static_"},
        [&](const char* mark) { return text.find(mark) != std::string_view::npos; });
  };
  if (std::ranges::any_of(result.outputs, has_internal_symbol) ||
      std::ranges::any_of(result.symbols, has_internal_symbol))
    view.depend_on(Locations::file_name);
}

std::string refusal_of(const proto::NvrtcResult& result, const CallerView& view,
                       const proto::NvrtcOptions& given) {
  if (result.status != Nvrtc::success && proto::clock_trap::shows_in(result.outputs.at(0)))
    return "The source may use __TIME__, __DATE__ or __TIMESTAMP__.";
  if (!given.shows_paths() && view.depends_on(Locations::shell_folder))
    return "The result names the working folder.";
  return {};
}

}  // namespace

// All stages have the same call, but for its source and its name expressions.
orders::ReportT serve_call(const Nvrtc& nvrtc, Stages& stages) {
  const orders::OrderT& order = stages.order();
  const auto call = proto::unpack<proto::NvrtcCall>(order.call);
  const auto given = proto::NvrtcOptions::read(order.options);
  std::vector<std::string> headers;
  headers.reserve(call.header_names.size());
  for (std::size_t i = 0; i < call.header_names.size(); ++i)
    headers.push_back(stages.files().text_of(proto::call_header(i)));
  const Nvrtc::Input input{
      .source = {}, .name = call.name, .headers = headers, .header_names = call.header_names};

  CallerView view(call, given, order, stages.files(), order.minds_named_file);
  note_inputs(view, input, order.options, given);
  if (!PathUses::are_seen) view.depend_on_all();
  show_shell_folder(call.shell_folder);

  CcclUnrolling unrolling(order.keeps_unrolling, order.options);
  proto::NvrtcResult result;
  {
    const FileView::OverNvrtc hooks(
        view, [&](std::string_view path, const std::string& /*real*/, std::string text) {
          unrolling.shorten(path, text);
          return text;
        });
    const PathUses uses(std::bind_front(&CallerView::note_shown, &view));
    result = stages.compile(
        input, options_for_call(nvrtc, order, given),
        {.source = [&] { return order.source; }, .lookups = [&] { return view.lookups(); }});
  }
  view.note_read(order.source);
  for (const std::string& expression : order.expressions) view.note_read(expression);
  const bool has_met_name = view.depends_on(Locations::file_name);
  note_outputs(view, result);

  orders::ReportT report;
  report.outputs = std::make_unique<orders::OutputsT>();
  report.out_of_memory = result.status == Nvrtc::out_of_memory;
  report.outputs->succeeded = result.status == Nvrtc::success;
  const std::string& log = result.outputs.at(0);
  report.needs_unrolling = unrolling.may_show_in(log) || unrolling.may_be_counted_in(log);
  report.lookups = std::make_unique<orders::LookupsT>(view.lookups());
  if (report.out_of_memory) return report;
  if (order.own_name != call.name) {
    // NVRTC takes an include of the program's name for its source.
    const auto seeks_own_name = [&](const std::string& path) {
      return file_name_of(path) == file_name_of(order.own_name);
    };
    report.needs_own_name = has_met_name ||
                            std::ranges::any_of(report.lookups->sources, seeks_own_name) ||
                            !proto::restore_own_name(result, order.own_name);
  }

  if (result.status != Nvrtc::success && result.status != Nvrtc::invalid_option &&
      result.status != Nvrtc::compilation_failed)
    throw Error(ErrorCode::internal, concat("NVRTC gave status ", result.status));
  result.variables = variables_asked_for();
  proto::Artifact artifact;
  artifact.result.emplace().refusal = refusal_of(result, view, given);
  if (artifact.result->refusal.empty()) artifact.result = std::move(result);
  report.facts = proto::encode_artifact(artifact);
  return report;
}

}  // namespace kiln::server
