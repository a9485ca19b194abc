#include "proto/gather/lookups.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/text.hpp"

namespace kiln::proto {
namespace {

using Node = Lookups::Node;

Node node_at(const std::string& path) {
  const auto status = fresh_status(path, false);
  if (!status) return {.settled = errno == ENOENT};

  Node node{.kind = Node::Kind::other, .stamp = status->stamp};
  if (S_ISLNK(status->mode)) {
    node.link = real_path(path).value_or("");
    node.kind = node.link.empty() ? Node::Kind::absent : Node::Kind::link;
    return node;
  }
  if (S_ISDIR(status->mode)) node.kind = Node::Kind::folder;
  if (S_ISREG(status->mode)) node.kind = Node::Kind::file;
  node.settled = node.stamp.vouches_for(path);
  node.has_other_names = status->has_hard_links;
  return node;
}

bool is_no_name(const Node& node) {
  return node.kind == Node::Kind::absent && node.settled;
}

bool has_appeared(const std::string& path) {
  return !is_no_name(node_at(path));
}

}  // namespace

bool Lookups::add_in_memory(std::string_view path, Node::Kind kind) {
  const auto [found, is_new] = nodes_.emplace(path, Node{.kind = kind});
  return is_new || (kind == Node::Kind::folder && found->second.kind == kind);
}

const Node& Lookups::look(const std::string& path) {
  // Never destroyed, since a client can be used while its process exits.
  static const Node& nothing = *new Node();
  if (const auto found = nodes_.find(path); found != nodes_.end()) return found->second;
  if (!path.starts_with('/') || absent_.contains(path)) return nothing;

  Node node = node_at(path);
  if (is_no_name(node) && nodes_.contains(std::string(folder_of(path)))) {
    absent_.add(path);
    return nothing;
  }
  if (node.kind == Node::Kind::absent) node.settled = false;
  return add(path, std::move(node));
}

const Node& Lookups::add(std::string path, Node node) {
  const auto added = nodes_.emplace(std::move(path), std::move(node)).first;
  watched_.push_back(added->first);
  return added->second;
}

// False if a file is too fresh for a check to tell whether it has changed.
bool Lookups::list_files() {
  bool are_settled = true;
  std::erase_if(watched_, [&](const std::string& path) {
    const Node& node = nodes_.at(path);
    if (node.kind != Node::Kind::file) return false;
    if (node.settled) watched_files_.add(path, {node.stamp, node.checksum});
    are_settled = are_settled && node.settled;
    return node.settled;
  });
  return are_settled;
}

ContentsPtr Lookups::read_text(const std::string& path, FileCache& files) {
  Node& node = nodes_.at(path);
  auto [contents, checksum] = files.read(path, node.stamp);
  node.checksum = checksum;
  return contents;
}

Lookups::Route Lookups::walk(const std::string& start, std::string_view relative) {
  Route route{.kind = Node::Kind::folder, .end = start};
  for (const std::string& component : split(relative, '/')) {
    if (route.kind != Node::Kind::folder) {
      route.kind = Node::Kind::absent;
      break;
    }
    if (component == ".") continue;

    route.folder = std::move(route.end);
    route.end = component == ".." ? std::string(folder_of(route.folder))
                                  : join_path(route.folder, component);
    const Node& node = look(route.end);
    route.kind = node.kind;
    if (node.kind == Node::Kind::link) {
      route.steps.push_back(std::exchange(route.end, node.link));
      route.kind = look(route.end).kind;
    }
    if (route.kind == Node::Kind::folder) route.steps.push_back(route.end);
  }
  return route;
}

std::optional<std::string> Lookups::find_root(const std::string& folder) {
  auto root = real_path(folder);
  if (root && look(*root).kind != Node::Kind::folder) root.reset();
  roots_.emplace_back(folder, root.value_or(""));
  return root;
}

std::string Lookups::root_of(const std::string& folder) const {
  for (const auto& [spelled, real] : roots_) {
    if (spelled == folder && !real.empty()) return real;
  }
  return {};
}

bool Lookups::is_current() {
  if (!list_files() || !watched_files_.is_current()) return false;
  bool folders_are_unchanged = true;
  for (const std::string& path : watched_) {
    Node& node = nodes_.at(path);
    const Node now = node_at(path);
    if (now.kind != node.kind || now.link != node.link) return false;
    if (node.kind == Node::Kind::folder && (!node.settled || now.stamp != node.stamp)) {
      folders_are_unchanged = false;
      node = now;
      if (std::ranges::any_of(absent_.in(path), has_appeared)) return false;
    }
  }
  return still_has_roots(folders_are_unchanged);
}

// The working folder can change, and so can a link on the way to a root.
bool Lookups::still_has_roots(bool folders_are_unchanged) {
  return std::ranges::all_of(roots_, [&](const auto& root) {
    const auto& [spelled, real] = root;
    if (real.empty()) return !stamp_of(spelled);
    return folders_are_unchanged ? stamp_of(spelled) == look(real).stamp
                                 : real_path(spelled) == real;
  });
}

}  // namespace kiln::proto
