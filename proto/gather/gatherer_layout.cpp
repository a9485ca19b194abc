// How a Gatherer turns the real paths that it has kept into the trees of a SourceSet.

#include <algorithm>

#include "proto/gather/gatherer.hpp"

namespace kiln::proto {
namespace {

// Empty for a path that has none.
std::string_view parent_of(std::string_view path) {
  return path == "/" ? "" : folder_of(path);
}

}  // namespace

// Anchors that lie within one another share a tree, so that a file has one name.
void Gatherer::find_trees() {
  const std::unordered_set<std::string_view> anchors(anchors_.begin(), anchors_.end());
  std::unordered_set<std::string_view> tops;
  trees_.clear();
  for (const std::string& anchor : anchors_) {
    std::string_view top = anchor;
    for (auto above = parent_of(anchor); !above.empty(); above = parent_of(above)) {
      if (anchors.contains(above)) top = above;
    }
    if (tops.insert(top).second) trees_.emplace_back(top);
  }
}

// Empty for a path in no tree.
std::string Gatherer::name_of(const std::string& path) const {
  for (std::string_view top = path; !top.empty(); top = parent_of(top)) {
    const auto found = tree_numbers_.find(top);
    if (found == tree_numbers_.end()) continue;
    const std::string tree = tree_name(found->second);
    return path == top ? tree : tree + path.substr(top == "/" ? 0 : top.size());
  }
  return {};
}

// All of `sources_` but the entries.
void Gatherer::name_roots() {
  tree_numbers_.clear();
  for (std::size_t tree = 0; tree < trees_.size(); ++tree)
    tree_numbers_.emplace(trees_[tree], tree);
  sources_ = {};
  sources_.main = name_of(main_);
  for (const std::string& folder : include_dirs_) sources_.include_dirs.push_back(name_of(folder));
  for (const auto& [path, is_real] : pre_includes_)
    sources_.pre_includes.push_back(is_real ? name_of(path) : path);
  for (const auto& [spelled, folder] : aliases_) sources_.aliases[spelled] = name_of(folder);
}

void Gatherer::lay_out() {
  find_trees();
  name_roots();
  SourceEntries::Map entries;
  std::map<std::string, std::string> real_paths;
  for (const auto& [path, entry] : kept_) {
    const std::string name = name_of(path);
    if (entry.contents && lookups_.look(path).has_other_names) real_paths[name] = path;
    entries[name] = {.contents = entry.contents,
                     .link = entry.link.empty() ? "" : name_of(entry.link)};
    auto parent = folder_of(name);
    while (!parent.empty() && !entries.contains(parent)) {
      entries.try_emplace(std::string(parent));
      parent = folder_of(parent);
    }
  }
  if (!real_paths.empty()) join_hard_links(entries, real_paths);
  sources_.entries = SourceEntries(std::move(entries));
  sources_.validate();
  if (guesses_) list_file_names();
}

void Gatherer::list_file_names() {
  std::unordered_set<std::string_view> names;
  for (const auto& [path, entry] : sources_.entries) {
    names.insert(file_name_of(path));
    if (!entry.contents) continue;
    for (const Include& include : entry.contents->includes())
      names.insert(file_name_of(include.name));
  }
  file_names_.clear();
  for (const std::string_view name : names) file_names_.append(name) += '/';
}

// Only `#pragma once` can tell hard links from copies. Other files stay apart, so that a checkout
// and a store that links equal files give one key.
void Gatherer::join_hard_links(SourceEntries::Map& entries,
                               const std::map<std::string, std::string>& real_paths) {
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::string> first_names;
  for (const auto& [name, path] : real_paths) {
    const std::string& text = entries[name].contents->text();
    if (text.find("once") == std::string::npos) continue;
    const FileStamp& stamp = lookups_.look(path).stamp;
    const std::string& first =
        first_names.try_emplace({stamp.device, stamp.inode}, name).first->second;
    if (first != name && entries[first].contents->text() == text)
      entries[name] = {.contents = nullptr, .link = first};
  }
  // A link must lead straight to a file.
  for (auto& [name, entry] : entries) {
    const auto target = entries.find(entry.link);
    if (target != entries.end() && !target->second.link.empty()) entry.link = target->second.link;
  }
}

}  // namespace kiln::proto
