// How a Gatherer turns the real paths that it has kept into the trees of a SourceSet.

#include <algorithm>

#include "proto/gather/gatherer.hpp"

namespace kiln::proto {

// Anchors that lie within one another share a tree, so that a file has one name.
void Gatherer::find_trees() {
  trees_.clear();
  for (const std::string& anchor : anchors_) {
    const std::string* top = &anchor;
    for (const std::string& other : anchors_) {
      if (is_within(*top, other)) top = &other;
    }
    if (std::ranges::find(trees_, *top) == trees_.end()) trees_.push_back(*top);
  }
}

std::string Gatherer::name_of(const std::string& path) const {
  const auto top = std::ranges::find_if(trees_, [&](const auto& t) { return is_within(path, t); });
  const std::string tree = tree_name(static_cast<std::size_t>(top - trees_.begin()));
  return path == *top ? tree : tree + path.substr(*top == "/" ? 0 : top->size());
}

void Gatherer::lay_out() {
  find_trees();
  sources_ = {};
  sources_.main = name_of(main_);
  for (const std::string& folder : include_dirs_) sources_.include_dirs.push_back(name_of(folder));
  for (const auto& [path, is_real] : pre_includes_)
    sources_.pre_includes.push_back(is_real ? name_of(path) : path);
  for (const auto& [spelled, folder] : aliases_) sources_.aliases[spelled] = name_of(folder);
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
