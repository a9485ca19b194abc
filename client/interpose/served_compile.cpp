#include "client/interpose/served_compile.hpp"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "base/process.hpp"
#include "base/text.hpp"
#include "client/core/per_process.hpp"
#include "client/interpose/call_files.hpp"
#include "client/interpose/daemon_line.hpp"
#include "client/interpose/nvrtc_build.hpp"
#include "client/interpose/tally/tally.hpp"
#include "proto/values/limits.hpp"

namespace kiln::interpose {
namespace {

constexpr std::string_view fixed_folder = "/kiln-temporary";

struct Shared {
  proto::GathererPool files{proto::Contents::Form::verbatim};
  DaemonLine daemon;
  std::mutex mutex;
  std::map<std::uint64_t, proto::NvrtcCall> builds;  // By the library's serial.
};

// Never destroyed, since a program can compile while it exits.
Shared& shared() {
  static auto& instance = *new client::PerProcess<Shared>();
  return instance.get();
}

proto::NvrtcCall build_of(const Library& library) {
  std::unique_lock lock(shared().mutex);
  if (const auto known = shared().builds.find(library.serial); known != shared().builds.end())
    return known->second;
  lock.unlock();  // A library's constructor may compile, and so hold the loader's lock.
  const proto::NvrtcCall build = describe_build(library);
  lock.lock();
  return shared().builds[library.serial] = build;
}

Error refusal(const std::string& reason) {
  return {ErrorCode::invalid_argument, reason};
}

// Takes the options for precompiled headers out of `words`.
proto::NvrtcOptions understand(std::vector<std::string>& words, proto::NvrtcCall& call) {
  const auto given = proto::NvrtcOptions::read(words);
  if (given.unknown || (!given.pch_words.empty() && (!given.precompiles || call.version < 12080))) {
    const std::string word = given.unknown ? *given.unknown : words[given.pch_words.front()];
    throw refusal(concat("Kiln leaves the option ", word.substr(0, word.find('=')), " to NVRTC."));
  }
  for (const std::size_t word : std::views::reverse(given.pch_words))
    words.erase(words.begin() + static_cast<std::ptrdiff_t>(word));
  return proto::NvrtcOptions::read(words);
}

// CuPy names a program for a file in a temporary folder that it has removed by then.
bool is_gone_temporary(const std::string& folder) {
  std::vector<std::string> tops = {"/tmp", "/var/tmp"};
  for (const char* name : {"TMPDIR", "TEMP", "TMP"}) {
    if (const std::string top = environment(name); top.starts_with('/'))
      tops.push_back(normal_path(top));
  }
  return std::ranges::count(tops, folder_of(folder)) > 0 && !stamp_of(folder);
}

void locate(proto::NvrtcCall& call, const std::string& name, const proto::NvrtcOptions& options) {
  const std::string folder(folder_of(name));
  call.name = name;
  if (is_gone_temporary(folder)) {
    constexpr std::size_t shortest_hash = 32;
    call.name = join_path(fixed_folder, file_name_of(name));
    call.name_is_a_hash =
        file_name_of(name).find_first_not_of("0123456789abcdef") >= shortest_hash &&
        file_name_of(name).size() >= shortest_hash;
  }

  const auto here = stamp_of(".");
  const auto working_folder = real_path(".");
  if (!here || !working_folder) throw refusal("The working folder is gone.");
  const auto is_here = [&](const std::string& path) {
    const auto there = path.empty() ? here : stamp_of(path);
    return there && there->device == here->device && there->inode == here->inode;
  };
  call.name_is_in_working_folder = is_here(folder);
  call.working_folder = options.shows_paths() ? *working_folder : proto::hidden_working_folder;
  const std::string shell_folder = environment("PWD");
  const bool follows_shell =
      options.shows_paths() && shell_folder.starts_with('/') && is_here(shell_folder);
  call.shell_folder = follows_shell ? shell_folder : call.working_folder;
}

// A result for a hash may have been made under another hash.
void restore_name(std::string& log, const proto::NvrtcCall& call, const std::string& name) {
  const std::string start = concat(fixed_folder, '/');
  if (!call.name_is_a_hash) return replace_all(log, start, concat(folder_of(name), '/'));
  for (std::size_t at = log.find(start); at != std::string::npos;
       at = log.find(start, at + name.size()))
    log.replace(at, log.find_first_of("\"(:, \n", at) - at, name);
}

}  // namespace

ServedCompile serve_compile(const Library& library, const ProgramText& text,
                            std::vector<std::string> options) {
  const auto start = Clock::now();
  proto::NvrtcCall call = build_of(library);
  const proto::NvrtcOptions understood = understand(options, call);
  shared().daemon.require_hope();
  locate(call, text.name, understood);
  call.source = text.source;
  call.headers = text.headers;
  call.header_names = text.header_names;
  call.takes_a_hint = true;

  CallFiles files(call, understood, shared().files, [](proto::RecallRequest request) {
    return shared().daemon.ask(std::move(request));
  });
  bool has_compiled = false;
  for (int round = 0; round < proto::limits::discovery_rounds; ++round) {
    proto::CompileRequest request{.kernels = text.expressions, .flags = options, .call = call};
    files.fill(request);
    proto::Body answer = shared().daemon.ask(std::move(request));
    if (files.recovers_from(answer)) continue;
    const auto reply = proto::expect<proto::CompileReply>(std::move(answer));
    has_compiled = has_compiled || reply.origin == Origin::compiled;
    proto::Artifact artifact = proto::decode_artifact(*reply.artifact);
    call.takes_a_hint = files.add_existing(artifact.missing);
    if (call.takes_a_hint || !artifact.result) continue;

    proto::NvrtcResult& result = artifact.result.value();
    if (!result.refusal.empty()) throw refusal(result.refusal);
    for (const std::string& name : result.variables) {
      if (std::getenv(name.c_str()) != nullptr) throw refusal(name + " is set.");
    }
    if (result.outputs.size() != result.output_names.size() ||
        result.symbols.size() != text.expressions.size() ||
        result.symbol_statuses.size() != text.expressions.size())
      throw Error(ErrorCode::protocol, "The daemon sent a malformed result.");
    if (call.name != text.name) restore_name(result.outputs.at(0), call, text.name);
    tally_served(
        has_compiled ? Origin::compiled : reply.origin,
        reply.compile_time - std::chrono::ceil<std::chrono::microseconds>(Clock::now() - start));
    return {.result = std::move(result), .options = std::move(options)};
  }
  throw refusal("Only macros name its headers, and there are too many.");
}

}  // namespace kiln::interpose
