#include "client/core/compile_call.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/text.hpp"
#include "client/core/access.hpp"
#include "client/core/artifact.hpp"
#include "client/core/connection.hpp"
#include "client/core/dump.hpp"
#include "client/core/source.hpp"

namespace kiln::client {
namespace {

using detail::Access;

// An older daemon skips the fields that it does not know, and answers another question.
void require_understood(const proto::CompileRequest& asked, std::size_t linked,
                        const proto::CompileReply& reply, const proto::Artifact& built) {
  const auto refuse = [](std::string_view what) {
    throw Error(ErrorCode::protocol, concat("The daemon is too old to ", what, ". Upgrade kilnd."));
  };
  if (reply.inputs.size() < linked + asked.link.size() ||
      (!built.failure && built.emit != asked.emit))
    refuse("link device code");
  if (asked.compiler == proto::Compiler::nvcc && built.compiler != "nvcc")
    refuse("run nvcc, which the request asks for");
  if (asked.call && !built.result) refuse("serve a program's call of NVRTC");
}

void take_over_report(proto::Artifact& whole, proto::Artifact part) {
  whole.log += part.log;
  if (whole.failure && !part.failure) {
    for (const std::string& note : part.notes) whole.failure->message += "\nnote: " + note;
  }
  std::ranges::move(part.notes, std::back_inserter(whole.notes));
  if (whole.failure && part.failure) whole.failure->message += '\n' + part.failure->message;
}

}  // namespace

proto::TargetRequest target_of(const Request& request, std::optional<proto::Device> device) {
  proto::TargetRequest target{.target = request.target,
                              .device = std::move(device),
                              .without = request.without,
                              .toolchain = request.toolchain};
  if (!target.device && proto::is_native(target.target)) {
    if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) target.visible_devices = visible;
    if (const char* order = std::getenv("CUDA_DEVICE_ORDER")) target.device_order = order;
  }
  return target;
}

proto::CompileRequest message_without_sources(const Request& request,
                                              std::optional<proto::Device> device) {
  return {.name = Access::state(request.source)->library_name,
          .kernels = request.kernels,
          .target = target_of(request, std::move(device)),
          .defines = request.defines,
          .flags = request.flags,
          .prune = request.prune,
          .strict = request.strict,
          .dump = !dump_root().empty(),
          .compiler = proto::parse_compiler(request.compiler),
          .lto = request.lto,
          .emit = proto::parse_emit(request.emit)};
}

CompileCall::CompileCall(const Request& request, std::optional<proto::Device> device,
                         proto::GathererPool& gatherers, const proto::GathererPool::Recall& recall)
    : message_(message_without_sources(request, std::move(device))), dump_root_(dump_root()) {
  IncludeFlags includes = request.strict ? IncludeFlags() : IncludeFlags::take_from(message_.flags);
  includes.folders.insert(includes.folders.begin(), request.include_dirs.begin(),
                          request.include_dirs.end());
  includes.start_at(request.working_folder);
  if (message_.name.empty()) {
    // A dump needs the text of every file.
    source_ = dump_root_.empty() ? Input(request.source, request, includes, gatherers, recall)
                                 : Input(request.source, request, includes, gatherers, {});
  } else if (!includes.empty() && request.link.empty()) {
    throw Error(ErrorCode::invalid_argument,
                concat(message_.name,
                       " is a library kernel, and takes no include folders or -include. To "
                       "compile a file, give its path."));
  }

  proto::require_linkable_count(request.link.size());
  for (const Source& source : request.link) {
    if (const std::string& name = Access::state(source)->library_name; !name.empty()) {
      throw Error(ErrorCode::invalid_argument,
                  concat(name,
                         " is a library kernel, so it can be a request's source, but not "
                         "one of those that it links."));
    }
    link_.emplace_back(source, request, includes, gatherers, proto::GathererPool::Recall());
  }
}

CompileCall::CompileCall(proto::CompileRequest message)
    : message_(std::move(message)), dump_root_(dump_root()) {
  message_.dump = !dump_root_.empty();
}

proto::CompileRequest CompileCall::message_without_places() const {
  proto::CompileRequest message = message_;
  if (source_.files()) {
    source_.files().fill(message);
    message.own_cccl = source_.has_own_cccl();
  }
  for (const Input& input : link_)
    message.link.push_back({input.files()->sources(), input.has_own_cccl()});
  return message;
}

proto::CompileRequest CompileCall::message() const {
  proto::CompileRequest message = message_without_places();
  if (!proto::has_debug_information(message.flags)) return message;

  // A debugger finds the files that are in memory in the dump.
  const auto give_places = [&](proto::SourceSet& sources, const Input& input, std::size_t number) {
    std::vector<std::string>& places = sources.places = input.files()->tree_folders();
    const auto in_memory = std::ranges::find(places, "");
    if (in_memory != places.end() && !dump_root_.empty() && source_.files())
      *in_memory = dump_of({}, {}).folder_of_tree(
          number, static_cast<std::size_t>(in_memory - places.begin()));
  };
  if (source_.files() && message.sources) give_places(*message.sources, source_, 0);
  for (std::size_t i = 0; i < link_.size(); ++i)
    give_places(message.link[i].sources, link_[i], i + 1);
  return message;
}

Dump CompileCall::dump_of(const proto::Artifact& built, const proto::CompileReply& reply) const {
  return source_.files()
             ? Dump(dump_root_, message_without_places(), source_.files()->tree_folders())
             : Dump(dump_root_, message_without_places(), reply.tree_folders, built.key);
}

std::optional<Artifact> CompileCall::accept(proto::Body body) {
  if (source_.files() && source_.files().recovers_from(body)) return std::nullopt;
  if (auto* failure = std::get_if<proto::Failure>(&body)) {
    if (source_.files()) source_.restore_paths(failure->message, {});
    if (!dump_root_.empty()) {
      proto::Artifact none;
      none.failure = *failure;
      failure->message += "\nnote: " + dump_of(none, {}).write(none, {});
    }
  }
  auto reply = proto::expect<proto::CompileReply>(std::move(body));
  proto::Artifact built = proto::decode_artifact(*reply.artifact);
  require_understood(message_, link_.size(), reply, built);
  bool must_ask_again = source_.must_ask_again(built, reply.toolkit_folders);
  for (std::size_t i = 0; i < link_.size(); ++i)
    must_ask_again |= link_[i].must_ask_again(reply.inputs[i].built, reply.toolkit_folders);
  message_.mends_failure = must_ask_again && built.failure;
  if (must_ask_again) return std::nullopt;

  built.notes.insert(built.notes.begin(), reply.notes.begin(), reply.notes.end());
  source_.restore_paths(built, reply.tree_folders);
  const Input elsewhere;
  for (std::size_t i = 0; i < reply.inputs.size(); ++i) {
    auto& [part, tree_folders] = reply.inputs[i];
    (i < link_.size() ? link_[i] : elsewhere).restore_paths(part, tree_folders);
    take_over_report(built, std::move(part));
  }
  if (!dump_root_.empty()) {
    built.notes.push_back(dump_of(built, reply).write(built, reply.dump));
    if (built.failure) built.failure->message += "\nnote: " + built.notes.back();
  }
  if (built.failure) throw Error(built.failure->code, built.failure->message, built.log);

  using State = Access::State<Artifact>;
  return Access::make<Artifact>(
      std::make_shared<const State>(State{.built = std::move(built),
                                          .variant = std::move(reply.variant),
                                          .launch = reply.launch,
                                          .origin = reply.origin,
                                          .uncacheable = reply.uncacheable}));
}

}  // namespace kiln::client
