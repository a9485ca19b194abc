#include "server/worker/serve_call.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "proto/worker/channel.hpp"
#include "proto/worker/clock_trap.hpp"
#include "server/worker/hooks/environment.hpp"
#include "server/worker/hooks/path_uses.hpp"
#include "server/worker/pch_order.hpp"

namespace kiln::server {
namespace {

using proto::Locations;

bool sees_path_uses = false;  // NOLINT(*-avoid-non-const-global-variables): forks inherit it.

// The option keeps NVRTC from loading the driver, for the driver's cache. Neither that nor the trap
// changes a result.
std::vector<std::string> options_for_call(const Nvrtc& nvrtc, const orders::OrderT& order,
                                          const proto::NvrtcOptions& given, int pch) {
  std::vector<std::string> options;
  if (nvrtc.version() >= 12090 && !given.skips_driver_cache) options.emplace_back("--no-cache");
  if (pch >= 0) options.push_back(pch_option(order));
  for (const std::string_view macro : proto::clock_trap::macros)
    options.push_back(concat("--define-macro=", macro));
  options.insert(options.end(), order.options.begin(), order.options.end());
  return options;
}

void note_inputs(CallerView& view, const Nvrtc::Input& input, std::vector<std::string> options,
                 const proto::NvrtcOptions& given) {
  for (const proto::NvrtcOptions::Value& folder : given.include_dirs) options[folder.word].clear();
  view.note_read(input.source);
  for (const auto texts : {input.headers, input.header_names, input.expressions,
                           std::span<const std::string>(options)}) {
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

// The locations that a compile depends on, whose headers in two folders hold these lines.
proto::Locations::Set probe(const Nvrtc& nvrtc, const std::string& first,
                            const std::string& second) {
  const auto file = [](const std::string& text) {
    return proto::SourceEntry{.contents = std::make_shared<const proto::Contents>(text),
                              .link = {}};
  };
  orders::OrderT order;
  const Descriptor pack =
      proto::pack_sources({{"@1", {}},
                           {"@1/a.h", file("#pragma once\n" + first)},
                           {"@2", {}},
                           {"@2/b.h", file("#ifndef B\n#define B\n" + second + "\n#endif\n")}},
                          order);
  const proto::SourcePack files(order, pack.get());
  proto::NvrtcCall call;
  call.name = "/program/probe.cu";
  call.working_folder = call.shell_folder = proto::hidden_working_folder;
  call.folders = {"/first", "/second"};
  call.folder_entries = {"@1", "@2"};
  std::vector<std::string> options = nvrtc.own_options();
  options.insert(options.end(), {"-I/first", "-I/second", "-arch=sm_80", "--pre-include=a.h"});
  const std::string source =
      "#include <a.h>\n#include \"b.h\"\n#include <b.h>\n#include <c.h>\n"
      "#if __has_include(\"a.h\") && !__has_include(<none.h>)\n"
      "template <class T> __global__ void probe(T* x) { *x = 1; }\n#endif\n";
  const std::vector<std::string> expressions = {"probe<int>"};
  const std::vector<std::string> headers = {""};
  const std::vector<std::string> header_names = {"c.h"};

  CallerView view(call, proto::NvrtcOptions::read(options), order, files, false);
  const FileView::OverNvrtc hooks(view, -1, nullptr);
  const PathUses uses(view, first.empty());
  const int status =
      nvrtc.call({source, call.name, expressions, headers, header_names}, options).result.status;
  if (status != Nvrtc::success) return {};
  Locations::Set used;
  for (const Locations::Index location :
       {Locations::name_folder, Locations::first_include_dir, Locations::first_include_dir + 1}) {
    if (view.depends_on(location)) used.insert(location);
  }
  return used;
}

}  // namespace

void prepare_for_calls(const Nvrtc& nvrtc) {
  PathUses::watch(nvrtc.library());
  probe(nvrtc, "", "");
  sees_path_uses = probe(nvrtc, "enum { a = sizeof(__FILE__) + sizeof(__BASE_FILE__) };\n",
                         "constexpr char b = __builtin_FILE()[1];")
                       .size() == 3;
}

orders::ReportT serve_call(const Nvrtc& nvrtc, const orders::OrderT& order,
                           const proto::SourcePack& files, int pch) {
  const auto call = proto::unpack<proto::NvrtcCall>(order.call);
  const auto given = proto::NvrtcOptions::read(order.options);
  const std::string source = with_prefix(order, files.text_of(order.main));
  std::vector<std::string> headers;
  headers.reserve(call.header_names.size());
  for (std::size_t i = 0; i < call.header_names.size(); ++i)
    headers.push_back(files.text_of(proto::call_header(i)));
  const Nvrtc::Input input{source, call.name, order.expressions, headers, call.header_names};

  CallerView view(call, given, order, files, proto::minds_named_file(given, source));
  note_inputs(view, input, order.options, given);
  if (!sees_path_uses) view.depend_on_all();
  show_shell_folder(call.shell_folder);

  Nvrtc::Answers answers;
  {
    const FileView::OverNvrtc hooks(view, pch, nullptr);
    const PathUses uses(view, false);
    answers = nvrtc.call(input, options_for_call(nvrtc, order, given, pch));
  }
  proto::NvrtcResult& result = answers.result;
  std::string& log = result.outputs.at(0);
  const bool has_pch_line = pch >= 0 && take_pch_line(order, call.name, log);

  orders::ReportT report;
  report.outputs = std::make_unique<orders::OutputsT>();
  report.out_of_memory = result.status == Nvrtc::out_of_memory;
  // Warnings from a precompiled header could not be put back where NVRTC would have them.
  report.outputs->succeeded = answers.pch_created && has_pch_line && log.empty();
  report.used_pch = has_pch_line && !order.precompiles;
  if (!order.precompiles) note_outputs(view, result);
  report.lookups = std::make_unique<orders::LookupsT>(view.lookups());
  if (order.precompiles || report.out_of_memory) return report;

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
