#include "server/worker/sandbox/file_watch.hpp"

#include <algorithm>

#include "base/file_version.hpp"
#include "base/text.hpp"
#include "proto/worker/channel.hpp"
#include "proto/worker/toolchain_names.hpp"
#include "server/scan/stand_ins.hpp"
#include "server/worker/preload/preload.hpp"

namespace kiln::server {
namespace {

constexpr std::string_view working_folder_alias = preload::working_folder;
constexpr std::string_view trees_in_alias = "/kiln/@";

bool goes_up(const std::string& path) {
  return path.find("/../") != std::string::npos;
}

bool passes_bytecode(const std::string& path) {
  return path.find(proto::bytecode_folder) != std::string::npos &&
         std::ranges::count(split(path, '/'), proto::bytecode_folder) > 0;
}

}  // namespace

FileWatch::FileWatch(const orders::OrderT& order, const proto::SourcePack& files)
    : order_(order), files_(files) {
  follow_order();
  if (!proto::needs_real_names(order.include_dirs, order.options, order.alias_folders))
    renamed_dirs_ = order.include_dirs;
  if (!order.nvcc) return;
  host_dirs_ = order.nvcc->host_headers;
  std::ranges::copy_if(order.nvcc->own_headers, std::back_inserter(host_dirs_),
                       [&](const std::string& dir) { return name_for(dir) == dir; });
}

void FileWatch::follow_order() {
  last_status_.reset();
  absolute_names_.erase(sources_.in_place(sources_.main));
  sources_ = {.entries = {},
              .main = order_.main,
              .include_dirs = order_.source_dirs,
              .pre_includes = order_.pre_includes,
              .places = order_.places};
  for (std::size_t i = 0; i < order_.alias_folders.size(); ++i)
    sources_.aliases[order_.alias_folders[i]] = order_.alias_entries.at(i);
  // The compilers write a quote into the PTX as it is, and ptxas then fails.
  for (std::string& place : sources_.places) {
    if (place.find('"') != std::string::npos) place.clear();
  }
  absolute_names_.insert(sources_.in_place(sources_.main));
}

proto::SourceSet FileWatch::sources_read() const {
  proto::SourceSet read = sources_;
  read.entries = files_.entries_with(read_);
  return read;
}

// NVRTC asks for the status of each path several times in a row.
std::string FileWatch::admit(std::string path, bool opening) {
  if (opening) return locate(std::move(path), true);
  if (!last_status_ || last_status_->first != path) last_status_.emplace(path, locate(path, false));
  return last_status_->second;
}

std::string FileWatch::locate(std::string path, bool opening) {
  if (is_within(path, stand_in_folder) || path == last_folder) {
    // Kiln's own headers are the first of the toolchain's folders.
    std::string folder = join_path(order_.include_dirs.front(), "stand-ins");
    if (path == stand_in_folder || path == last_folder) return folder;
    const auto file = stand_in_for(std::string_view(path).substr(stand_in_folder.size() + 1));
    if (!file) return {};
    path = name_for(join_path(folder, *file));
  }
  if (is_within(path, last_folder)) {
    unfound_.insert(path.substr(last_folder.size() + 1));
    return order_.skips_missing_headers
               ? join_path(order_.include_dirs.front(), "stand-ins/empty.h")
               : "";
  }
  if (path == working_folder_alias) return opening ? "" : ".";
  if (path.starts_with(trees_in_alias)) {
    // NVRTC 13.0 spells only the main file's folder so, which is no look-up. The others spell all
    // so.
    path.erase(0, working_folder_alias.size() + 1);
    if (!opening && path == folder_of(sources_.main)) return find_in_trees(path);
  }
  return look_up(path, opening);
}

std::string FileWatch::look_up(const std::string& spelled, bool opening) {
  const std::string name = with_real_names(spelled);
  std::string in_trees = sources_.in_trees(name);
  if (!opening && in_trees == order_.name) in_trees = sources_.main;
  std::string found = in_trees.starts_with('@') ? find_in_trees(in_trees) : "";
  if (opening && text_of(found)) read_.insert(found.substr(2));
  if (name.starts_with('/')) {
    // A tree can hold the toolkit's folder, as a project holds its virtual environment, or lie in
    // it. What was sent comes first.
    const bool reaches_toolchain = renamed_dirs_.empty() || name != spelled;
    if (std::string outside = found.empty() ? look_up_outside(name, reaches_toolchain) : "";
        !outside.empty())
      return outside;
    if (opening && !found.empty()) absolute_names_.insert(name);
  }

  // NVRTC stats the main file, whose text it is handed. That is no look-up unless it is included.
  // g++ opens each header that it looks for, and stats only folders and its own programs.
  const bool seeks_header = opening || (!order_.nvcc && in_trees != sources_.main);
  if (in_trees.starts_with('@') ? seeks_header : opening && name.starts_with('/'))
    source_lookups_.insert(name);
  return found;
}

std::string FileWatch::direct_path(const std::string& path) {
  std::string normal = normal_path(path);
  if (!goes_up(path)) return normal;
  const auto real = real_path(path);
  return real == real_path(normal) ? normal : real.value_or("");
}

std::string FileWatch::look_up_outside(const std::string& name, bool reaches_toolchain) {
  std::string normal = direct_path(name);
  const auto holds = [&](const std::string& dir) { return is_within(normal, dir); };
  const bool is_hosts = std::ranges::any_of(host_dirs_, holds);
  if ((reaches_toolchain || is_hosts) && std::ranges::any_of(order_.include_dirs, holds) &&
      !passes_bytecode(name) && !passes_bytecode(normal)) {
    toolchain_lookups_.insert(normal);
  } else if (is_hosts) {
    const std::string& checked = goes_up(name) ? name : normal;  // A hit must take the same way.
    if (!host_lookups_.contains(checked)) host_lookups_[checked] = version_number(checked);
  } else {
    normal.clear();
  }
  return normal;
}

orders::LookupsT FileWatch::lookups() const {
  require_no_fault();
  orders::LookupsT lookups;
  lookups.sources.assign(source_lookups_.begin(), source_lookups_.end());
  lookups.toolchain.assign(toolchain_lookups_.begin(), toolchain_lookups_.end());
  lookups.unfound.assign(unfound_.begin(), unfound_.end());
  for (const auto& [path, stamp] : host_lookups_) {
    lookups.host.push_back(path);
    lookups.host_stamps.push_back(stamp);
  }
  return lookups;
}

orders::LookupsT FileWatch::lookups_of_stage() {
  orders::LookupsT so_far = lookups();
  toolchain_lookups_.clear();
  return so_far;
}

std::string FileWatch::find_in_trees(const std::string& name) const {
  const auto file = files_.find(name);
  return file ? "./" + file->path : "";
}

std::optional<std::string_view> FileWatch::text_of(const std::string& real) const {
  const auto file = real.starts_with("./") ? files_.find(real.substr(2)) : std::nullopt;
  return file ? file->text : std::nullopt;
}

// A snapshot has seen another request's main file.
std::string_view FileWatch::identity_of(const std::string& real) const {
  return real == "./" + files_.main() ? "the main file" : std::string_view(real);
}

// A line table records a file's time and size, and 0 is unknown. The user's file can differ in size
// from this one, by its line ends, and a debugger would then take it for another.
void FileWatch::status_of(const std::string& real, struct stat& status) const {
  status = {};
  status.st_mode = text_of(real) ? S_IFREG | 0644 : S_IFDIR | 0755;
  status.st_nlink = 1;
}

std::string_view FileWatch::working_folder() const {
  return working_folder_alias;
}

std::string FileWatch::with_tree_names(std::string log) const {
  for (const std::string& name : absolute_names_) {
    const std::string in_trees = sources_.in_trees(name);
    for (std::size_t at = log.find(name); at != std::string::npos; at = log.find(name, at + 1)) {
      // Elsewhere it is the user's own text, as in a quoted #include line.
      if (at == 0 || log[at - 1] == '\n' || log[at - 1] == ' ')
        log.replace(at, name.size(), in_trees);
    }
  }
  replace_all(log, trees_in_alias, "@");
  return log;
}

std::string FileWatch::name_for(const std::string& path) const {
  return proto::fixed_name(renamed_dirs_, path);
}

std::string FileWatch::with_real_names(std::string text) const {
  return proto::with_real_names(renamed_dirs_, std::move(text));
}

std::string FileWatch::tree_name(const std::string& path) const {
  const std::string name = is_within(path, working_folder_alias) && path != working_folder_alias
                               ? path.substr(working_folder_alias.size() + 1)
                               : sources_.in_trees(path);
  return name.starts_with('@') ? name : "";
}

}  // namespace kiln::server
