#include "server/worker/self_test.hpp"

#include "server/worker/hooks/path_uses.hpp"
#include "server/worker/pause/stages.hpp"
#include "server/worker/sandbox/caller_view.hpp"
#include "server/worker/sandbox/file_watch.hpp"

namespace kiln::server {
namespace {

using proto::Locations;

// The locations that a compile depends on, whose headers in two folders hold these lines.
proto::Locations::Set probe(const Nvrtc& nvrtc, const std::string& first,
                            const std::string& second) {
  const auto file = [](const std::string& text) {
    return proto::SourceEntry{.contents = std::make_shared<const proto::Contents>(text),
                              .link = {}};
  };
  const proto::SourceSet sources{
      .entries = {{"@0", {}},
                  {std::string(proto::call_source), file("")},
                  {"@1", {}},
                  {"@1/a.h", file("#pragma once\n" + first)},
                  {"@2", {}},
                  {"@2/b.h", file("#ifndef B\n#define B\n" + second + "\n#endif\n")}},
      .main = std::string(proto::call_source),
      .include_dirs = {}};
  orders::OrderT order;
  proto::add_main_file(sources, order);
  proto::SourcePack files;
  files.load(order, proto::pack_headers(sources).get());
  proto::NvrtcCall call;
  call.name = "/program/probe.cu";
  call.working_folder = call.shell_folder = proto::hidden_working_folder;
  call.folders = {"/first", "/second"};
  call.folder_entries = {"@1", "@2"};
  std::vector<std::string> options = nvrtc.own_options();
  options.insert(options.end(), {"-I/first", "-I/second", "-arch=sm_80", "--pre-include=a.h"});
  if (first.empty()) options.emplace_back("-lineinfo");  // A line table's copies are harmless too.
  const std::string source =
      "#include <a.h>\n#include \"b.h\"\n#include <b.h>\n#include <c.h>\n"
      "#if __has_include(\"a.h\") && !__has_include(<none.h>)\n"
      "template <class T> __global__ void probe(T* x) { *x = 1; }\n#endif\n";
  const std::vector<std::string> expressions = {"probe<int>"};
  const std::vector<std::string> headers = {""};
  const std::vector<std::string> header_names = {"c.h"};

  CallerView view(call, proto::NvrtcOptions::read(options), order, files, false);
  const FileView::OverNvrtc hooks(view);
  const PathUses uses(std::bind_front(&CallerView::note_shown, &view),
                      first.empty() ? PathUses::Mode::learning : PathUses::Mode::usual);
  const int status =
      nvrtc.call({source, call.name, expressions, headers, header_names}, options).status;
  if (status != Nvrtc::success) return {};
  Locations::Set used;
  for (const Locations::Index location :
       {Locations::name_folder, Locations::first_include_dir, Locations::first_include_dir + 1}) {
    if (view.depends_on(location)) used.insert(location);
  }
  return used;
}

bool sees_path_uses(const Nvrtc& nvrtc) {
  PathUses::watch(nvrtc.library());
  probe(nvrtc, "", "");
  return probe(nvrtc, "enum { a = sizeof(__FILE__) + sizeof(__BASE_FILE__) };\n",
               "constexpr char b = __builtin_FILE()[1];")
             .size() == 3;
}

// Says whether the compile can be paused.
bool watch_a_compile(const Nvrtc& nvrtc) {
  // /dev/null exists, so only a stand-in function can hide it. The warning quotes an earlier line.
  const std::string source =
      "#if __has_include(\"probe.h\") || __has_include(\"/dev/null\")\n#error unwatched\n#endif\n"
      "template <class T> __global__ void warm(T* x) { int unused;\n"
      "  *x = expf(*x);\n"
      "}\n";
  const proto::SourceSet sources{
      .entries = {{"@0", {}},
                  {"@0/warm.cu",
                   {.contents = std::make_shared<const proto::Contents>(source), .link = {}}}},
      .main = "@0/warm.cu",
      .include_dirs = {}};
  orders::OrderT order;
  proto::add_main_file(sources, order);
  proto::SourcePack files;
  files.load(order, proto::pack_headers(sources).get());

  FileWatch watch(order, files);
  const FileView::OverNvrtc hooks(watch);
  const std::vector<std::string> expressions = {"warm<int>", "warm<float>"};
  const Nvrtc::Input input{.source = source, .name = order.main, .expressions = expressions};
  const proto::NvrtcResult result = nvrtc.call(input, nvrtc.own_options());
  if (result.status != Nvrtc::success)
    throw Error(ErrorCode::internal, "it cannot compile a trivial kernel", result.outputs.at(0));
  if (watch.lookups().sources != std::vector<std::string>{"/dev/null", "@0/probe.h"})
    throw Error(ErrorCode::internal, "Kiln cannot see which headers it reads");
  return can_be_paused(nvrtc, input, nvrtc.own_options(), result);
}

}  // namespace

void test_nvrtc(const Nvrtc& nvrtc, orders::CompilerT& compiler) {
  compiler.pauses = watch_a_compile(nvrtc);
  compiler.sees_path_uses = PathUses::are_seen = sees_path_uses(nvrtc);
}

}  // namespace kiln::server
