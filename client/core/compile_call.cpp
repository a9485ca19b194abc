#include "client/core/compile_call.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <utility>

#include "base/text.hpp"
#include "client/core/access.hpp"
#include "client/core/artifact.hpp"
#include "client/core/connection.hpp"
#include "client/core/dump.hpp"
#include "client/core/include_flags.hpp"
#include "client/core/source.hpp"
#include "proto/values/diagnostics.hpp"

namespace kiln::client {
namespace {

using detail::Access;

// Puts the user's own paths where the daemon's text has "@0/scale.cu". With `relative`, those
// under the working folder are given from there.
std::string with_real_paths(std::string_view text, std::span<const std::string> tree_folders,
                            bool relative) {
  std::string out;
  for (std::size_t at = text.find('@'); at != std::string_view::npos; at = text.find('@')) {
    out += text.substr(0, at);
    std::size_t tree = tree_folders.size();
    const char* end = std::from_chars(text.begin() + at + 1, text.end(), tree).ptr;
    if (end == text.begin() + at + 1 || end == text.end() || *end != '/' ||
        (tree >= tree_folders.size() && !tree_folders.empty())) {
      out += '@';
      text.remove_prefix(at + 1);
      continue;
    }

    text = {end + 1, text.end()};
    if (tree_folders.empty()) continue;  // From a bundle or a recording, so it has no folder here.
    std::string folder = join_path(tree_folders[tree], "");
    const std::string here = relative ? join_path(real_path(".").value_or(""), "") : "";
    if (folder.starts_with(here)) {
      folder.erase(0, here.size());
    } else if (here.starts_with(folder) && !folder.empty() &&
               text.starts_with(here.substr(folder.size()))) {
      text.remove_prefix(here.size() -
                         folder.size());  // The tree's top lies above the working folder.
      folder.clear();
    }
    out += printable(folder);
  }
  return out += text;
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
          .compiler = proto::parse_compiler(request.compiler)};
}

CompileCall::CompileCall(const Request& request, std::optional<proto::Device> device,
                         proto::GathererPool& gatherers, const proto::GathererPool::Recall& recall)
    : message_(message_without_sources(request, std::move(device))), dump_root_(dump_root()) {
  const auto& source = *Access::state(request.source);
  relative_paths_ = source.spec && !source.spec->main.starts_with('/');
  IncludeFlags includes = request.strict ? IncludeFlags() : IncludeFlags::take_from(message_.flags);
  includes.folders.insert(includes.folders.begin(), request.include_dirs.begin(),
                          request.include_dirs.end());
  const bool has_includes = !includes.folders.empty() || !includes.pre_includes.empty();
  if (source.frozen) {
    if (has_includes) {
      throw Error(ErrorCode::invalid_argument,
                  "The source is a snapshot, so its include folders are fixed, and it takes no "
                  "-include. Give the folders to Source::snapshot.");
    }
    gatherer_ = gatherers.copy(*source.frozen);
  } else if (source.spec) {
    proto::SourceSpec spec = *source.spec;
    spec.include_dirs = std::move(includes.folders);
    spec.pre_includes = std::move(includes.pre_includes);
    // A dump needs the text of every file.
    gatherer_ = dump_root_.empty() ? gatherers.borrow(spec, recall) : gatherers.borrow(spec);
  } else if (has_includes) {
    throw Error(ErrorCode::invalid_argument,
                concat(source.library_name,
                       " is a library kernel, and takes no include folders or -include. To "
                       "compile a file, give its path."));
  }
  message_.own_cccl = gatherer_ && !request.strict && gatherer_->has_own_cccl();
}

CompileCall::CompileCall(proto::CompileRequest message)
    : message_(std::move(message)), dump_root_(dump_root()) {
  message_.dump = !dump_root_.empty();
}

proto::CompileRequest CompileCall::message_without_places() const {
  proto::CompileRequest message = message_;
  if (gatherer_) gatherer_.fill(message);
  return message;
}

proto::CompileRequest CompileCall::message() const {
  proto::CompileRequest message = message_without_places();
  if (!gatherer_ || !message.sources || !proto::has_debug_information(message.flags))
    return message;

  std::vector<std::string> places = gatherer_->tree_folders();
  const auto in_memory = std::ranges::find(places, "");
  if (in_memory != places.end() && !dump_root_.empty()) {
    *in_memory = Dump(dump_root_, message, places)
                     .folder_of_tree(static_cast<std::size_t>(in_memory - places.begin()));
  }
  message.sources->places = std::move(places);
  return message;
}

std::string CompileCall::dump(const proto::Artifact& built,
                              const proto::CompileReply& reply) const {
  const Dump folder = gatherer_
                          ? Dump(dump_root_, message_without_places(), gatherer_->tree_folders())
                          : Dump(dump_root_, message_, reply.tree_folders, built.key);
  return folder.write(built, reply.dump);
}

std::optional<Artifact> CompileCall::accept(proto::Body body) {
  if (gatherer_ && gatherer_.recovers_from(body)) return std::nullopt;
  if (auto* failure = std::get_if<proto::Failure>(&body)) {
    if (gatherer_)
      failure->message =
          with_real_paths(failure->message, gatherer_->tree_folders(), relative_paths_);
    if (!dump_root_.empty()) {
      proto::Artifact none;
      none.failure = *failure;
      failure->message += "\nnote: " + dump(none, {});
    }
  }
  auto reply = proto::expect<proto::CompileReply>(std::move(body));
  proto::Artifact built = proto::decode_artifact(*reply.artifact);
  // A daemon of release 0.1 does not know the field, and gives NVRTC's code.
  if (message_.compiler == proto::Compiler::nvcc && built.compiler != "nvcc") {
    throw Error(ErrorCode::protocol,
                "The request asks for nvcc, but the daemon is too old to run it. Upgrade kilnd.");
  }
  if (message_.call && !built.result) {
    throw Error(ErrorCode::protocol,
                "The daemon is too old to serve a program's call of NVRTC. Upgrade kilnd.");
  }
  if (gatherer_ && !built.failure)
    gatherer_->drop_toolkit_lookups(built.missing, reply.toolkit_folders);
  if (gatherer_ && gatherer_->add_existing(built.missing)) return std::nullopt;
  // The caller's CCCL lacks a header, so the toolkit's is to be read after all.
  if (gatherer_ && built.compiler == "nvcc" && proto::lacks_a_header(built.log) &&
      std::exchange(message_.own_cccl, false))
    return std::nullopt;

  const std::vector<std::string> folders =
      gatherer_ ? gatherer_->tree_folders() : reply.tree_folders;
  const auto restore = [&](std::string& text) {
    text = with_real_paths(text, folders, relative_paths_);
  };
  restore(built.log);
  built.notes.insert(built.notes.begin(), reply.notes.begin(), reply.notes.end());
  for (std::string& note : built.notes) restore(note);
  if (built.failure) restore(built.failure->message);
  if (!dump_root_.empty()) {
    built.notes.push_back(dump(built, reply));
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
