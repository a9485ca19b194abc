#include "server/daemon/toolchain/header_tree.hpp"

#include <dirent.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <set>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "proto/worker/toolchain_names.hpp"

namespace kiln::server {
namespace {

// A daemon's first hit waits for this walk. So each name is looked up in its open folder, which
// std::filesystem cannot do, and which takes half as long as looking up the whole path.
class TreeWalk {
 public:
  TreeWalk(const std::string& root, FolderWatch& watch) : root_(root), watch_(watch) {}

  HeaderTree run() && {
    watch_.add_way_to(root_);
    add_folder(root_);
    return std::move(tree_);
  }

 private:
  void add_folder(const std::string& path) {
    watch_.add(path);
    const FileStamp stamp = tree_.folders[path] = stamp_of(path).value_or(FileStamp());
    const auto same = std::ranges::find_if(above_, [&](const std::string& earlier) {
      const FileStamp& other = tree_.folders.at(earlier);
      return other.device == stamp.device && other.inode == stamp.inode;
    });
    if (same != above_.end()) {
      tree_.loops[path] = *same;
      return;
    }
    count_visit(stamp);
    above_.push_back(path);
    add_entries(path);
    above_.pop_back();
  }

  // Nine folders that all link to each other have about a million names.
  void count_visit(const FileStamp& folder) {
    constexpr int max_repeats = 2000;
    if (visited_.emplace(folder.device, folder.inode).second || ++repeats_ <= max_repeats) return;
    throw Error(ErrorCode::limit_exceeded,
                concat("Links give the folders under ", root_, " more than ", max_repeats,
                       " further names. Remove the links that lead from one to another."));
  }

  void add_entries(const std::string& path) {
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(path.c_str()), ::closedir);
    if (!folder) throw system_error("Cannot read " + path);
    std::vector<std::string> names;
    for (errno = 0; const dirent* entry = ::readdir(folder.get()); errno = 0)
      names.emplace_back(static_cast<const char*>(entry->d_name));
    if (errno != 0) throw system_error("Cannot read " + path);
    std::ranges::sort(names);
    for (const std::string& name : names) {
      if (name != "." && name != ".." && name != proto::bytecode_folder)
        add_entry(join_path(path, name), name, ::dirfd(folder.get()));
    }
  }

  void add_entry(std::string path, const std::string& name, int folder) {
    auto status = fresh_status(name, false, folder);
    if (!status && errno != ENOENT) throw system_error("Cannot read " + path);
    if (status && S_ISLNK(status->mode)) status = follow(path);
    if (status && S_ISDIR(status->mode)) add_folder(path);
    if (!status || !S_ISREG(status->mode)) return;
    // A write under another name passes this folder's watch by.
    if (status->has_hard_links || status->is_mount_root) {
      watch_.add_file(path);
      status->stamp = stamp_of(path).value_or(FileStamp());
    }
    tree_.files.push_back({std::move(path), status->stamp});
  }

  std::optional<FileStatus> follow(const std::string& link) {
    watch_.add_way_to(link);
    const auto target = real_path(link);
    const auto status = fresh_status(link, true);
    if (!target) tree_.folders[link] = {};
    if (target && !is_within(*target, root_)) tree_.outside.push_back(*target);
    if (target && status && S_ISDIR(status->mode)) tree_.folder_links[link] = *target;
    return status;
  }

  const std::string& root_;
  FolderWatch& watch_;
  std::vector<std::string> above_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> visited_;
  int repeats_ = 0;
  HeaderTree tree_;
};

}  // namespace

HeaderTree HeaderTree::walk(const std::string& root, FolderWatch& watch) {
  return TreeWalk(root, watch).run();
}

}  // namespace kiln::server
