#include "server/daemon/resolve/carried.hpp"

#include <algorithm>
#include <filesystem>

#include "base/hash.hpp"
#include "base/text.hpp"

namespace kiln::server {
namespace {

std::uint64_t mark_of(const std::string& source, std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  return fnv1a(concat(source, '\n', path));
}

}  // namespace

void add_to_carried(proto::CarriedKernel& carried, const std::string& source,
                    const proto::Gatherer& gatherer) {
  const proto::SourceSet& sources = carried.sources.emplace_back(source, gatherer.sources()).second;
  const std::vector<std::string> trees = gatherer.tree_folders();
  for (std::size_t tree = 0; tree < trees.size(); ++tree) {
    const std::string top = proto::tree_name(tree);
    for (const auto& [folder, entry] : sources.entries) {
      if (!entry.is_folder() || !is_within(folder, top)) continue;
      std::error_code unreadable;
      for (std::filesystem::directory_iterator
               it(trees[tree] + folder.substr(top.size()), unreadable),
           end;
           it != end; it.increment(unreadable)) {
        const std::string path = join_path(folder, it->path().filename().native());
        if (!sources.entries.contains(path)) carried.left_out.push_back(mark_of(source, path));
      }
    }
  }
}

Resolved resolve_carried(const proto::CarriedKernel& carried, const proto::CompileRequest& request,
                         const proto::Target& target, const proto::FeatureSet& features) {
  const LibraryName name{.library = carried.library,
                         .kernel = carried.kernel,
                         .manifest = std::make_shared<const proto::Contents>(carried.manifest)};
  Resolved resolved = NamedRecipe::from(name, "kiln.yaml").resolve(request, target, features);
  for (Resolved* input : resolved.inputs()) {
    if (!input->name) continue;
    const auto file = std::ranges::find(carried.sources, input->source,
                                        [](const auto& each) { return each.first; });
    if (file == carried.sources.end()) {
      throw Error(ErrorCode::not_found,
                  concat("The recording of ", request.name, " lacks ", input->source, "."));
    }
    file->second.validate();
    if (file->second.is_object() != proto::names_an_object(input->source))
      throw Error(ErrorCode::protocol,
                  concat("The recording has the wrong form of ", input->source, "."));
    input->job.sources = file->second;
  }
  return resolved;
}

void require_nothing_left_out(const proto::CarriedKernel& carried, const std::string& source,
                              std::span<const std::string> missing) {
  for (const std::string& path : missing) {
    if (std::ranges::find(carried.left_out, mark_of(source, path)) == carried.left_out.end())
      continue;
    throw Error(
        ErrorCode::not_found,
        concat(
            "This build of ", carried.kernel, " reads ", path.substr(path.find('/') + 1),
            ", which no recorded request did, so the recording lacks it. Replay with the library ",
            carried.library, " in KILN_LIBRARY."));
  }
}

}  // namespace kiln::server
