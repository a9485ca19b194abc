#include "client/core/input.hpp"

#include <charconv>
#include <utility>

#include "base/text.hpp"
#include "client/core/access.hpp"
#include "client/core/source.hpp"
#include "proto/values/diagnostics.hpp"

namespace kiln::client {
namespace {

// With `relative`, the paths under the working folder are given from there.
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

Input::Input(const Source& source, const Request& request, const IncludeFlags& includes,
             proto::GathererPool& gatherers, const proto::GathererPool::Recall& recall) {
  const auto& state = *detail::Access::state(source);
  proto::SourceSpec spec = state.spec.value();  // NOLINT(*-unchecked-optional-access)
  relative_paths_ = !spec.main.starts_with('/');
  if (relative_paths_ && !spec.main_in_memory)
    spec.main = join_path(request.working_folder, spec.main);
  if (!spec.is_object && !includes.empty()) {
    if (state.frozen) {
      throw Error(ErrorCode::invalid_argument,
                  "The source is a snapshot, so its include folders are fixed, and it takes no "
                  "-include. Give the folders to Source::snapshot.");
    }
    spec.include_dirs = includes.folders;
    spec.pre_includes = includes.pre_includes;
  }
  gatherer_ = state.frozen ? gatherers.copy(*state.frozen) : gatherers.borrow(spec, recall);
  has_own_cccl_ = !request.strict && gatherer_->has_own_cccl();
}

bool Input::must_ask_again(proto::Artifact& built, std::span<const std::uint64_t> toolkit_folders) {
  if (!gatherer_) return false;
  if (!built.failure) gatherer_->drop_toolkit_lookups(built.missing, toolkit_folders);
  if (gatherer_->add_existing(built.missing)) return true;
  // The caller's CCCL lacks a header, so the toolkit's is to be read after all.
  return built.compiler == "nvcc" && proto::lacks_a_header(built.log) &&
         std::exchange(has_own_cccl_, false);
}

void Input::restore_paths(std::string& text, std::span<const std::string> daemons_folders) const {
  if (text.find('@') == std::string::npos) return;
  text = gatherer_ ? with_real_paths(text, gatherer_->tree_folders(), relative_paths_)
                   : with_real_paths(text, daemons_folders, false);
}

void Input::restore_paths(proto::Artifact& built,
                          std::span<const std::string> daemons_folders) const {
  restore_paths(built.log, daemons_folders);
  for (std::string& note : built.notes) restore_paths(note, daemons_folders);
  if (built.failure) restore_paths(built.failure->message, daemons_folders);
}

}  // namespace kiln::client
