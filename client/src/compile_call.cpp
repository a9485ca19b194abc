#include "client/src/compile_call.hpp"

#include <charconv>
#include <cstdlib>

#include "client/src/access.hpp"
#include "client/src/artifact.hpp"
#include "client/src/daemon/connection.hpp"
#include "client/src/source.hpp"
#include "proto/text.hpp"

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
    std::string folder = proto::join_path(tree_folders[tree], "");
    const std::string here =
        relative ? proto::join_path(proto::real_path(".").value_or(""), "") : "";
    if (folder.starts_with(here)) {
      folder.erase(0, here.size());
    } else if (here.starts_with(folder) && !folder.empty() &&
               text.starts_with(here.substr(folder.size()))) {
      text.remove_prefix(here.size() -
                         folder.size());  // The tree's top lies above the working folder.
      folder.clear();
    }
    out += proto::printable(folder);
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
          .strict = request.strict};
}

CompileCall::CompileCall(const Request& request, std::optional<proto::Device> device,
                         proto::GathererPool& gatherers)
    : message_(message_without_sources(request, std::move(device))) {
  const auto& source = *Access::state(request.source);
  relative_paths_ = source.spec && !source.spec->main.starts_with('/');
  if (source.frozen) {
    if (!request.include_dirs.empty()) {
      throw Error(ErrorCode::invalid_argument,
                  "The source is a snapshot, so its include folders are fixed. Give them to "
                  "Source::snapshot.");
    }
    gatherer_ = gatherers.copy(*source.frozen);
  } else if (source.spec) {
    proto::SourceSpec spec = *source.spec;
    spec.include_dirs = request.include_dirs;
    gatherer_ = gatherers.borrow(spec);
  } else if (!request.include_dirs.empty()) {
    throw Error(ErrorCode::invalid_argument,
                proto::concat(source.library_name,
                              " is a library kernel, and takes no include folders. To compile a "
                              "file, give its path."));
  }
}

proto::CompileRequest CompileCall::message() const {
  proto::CompileRequest message = message_;
  if (gatherer_) message.sources = gatherer_->sources();
  return message;
}

std::optional<Artifact> CompileCall::accept(proto::Body body) {
  if (auto* failure = std::get_if<proto::Failure>(&body); failure != nullptr && gatherer_) {
    failure->message =
        with_real_paths(failure->message, gatherer_->tree_folders(), relative_paths_);
  }
  auto reply = expect<proto::CompileReply>(std::move(body));
  proto::Artifact built = proto::decode_artifact(*reply.artifact);
  if (gatherer_ && gatherer_->add_existing(built.missing)) return std::nullopt;

  const std::vector<std::string> folders =
      gatherer_ ? gatherer_->tree_folders() : reply.tree_folders;
  const auto restore = [&](const std::string& text) {
    return with_real_paths(text, folders, relative_paths_);
  };
  built.log = restore(built.log);
  if (built.failure) throw Error(built.failure->code, restore(built.failure->message), built.log);
  built.notes.insert(built.notes.begin(), reply.notes.begin(), reply.notes.end());
  for (std::string& note : built.notes) note = restore(note);

  using State = Access::State<Artifact>;
  return Access::make<Artifact>(
      std::make_shared<const State>(State{.built = std::move(built),
                                          .variant = std::move(reply.variant),
                                          .launch = reply.launch,
                                          .origin = reply.origin,
                                          .fleeting = reply.fleeting}));
}

}  // namespace kiln::client
