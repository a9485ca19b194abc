#include "server/worker/sandbox/caller_view.hpp"

#include <algorithm>
#include <cctype>
#include <cstring>

#include "base/file.hpp"
#include "base/text.hpp"

namespace kiln::server {
namespace {

using proto::Locations;

std::string_view rest_of(std::string_view path, std::string_view folder) {
  return path.substr(folder == "/" ? 0 : folder.size());
}

bool has_word(std::string_view text, std::string_view word) {
  for (std::size_t at = text.find(word); at != std::string_view::npos;
       at = text.find(word, at + 1)) {
    const auto before = static_cast<unsigned char>(at == 0 ? ' ' : text[at - 1]);
    if (before != '_' && std::isalnum(before) == 0) return true;
  }
  return false;
}

}  // namespace

CallerView::CallerView(const proto::NvrtcCall& call, const proto::NvrtcOptions& options,
                       const orders::OrderT& order, const proto::SourcePack& files,
                       bool minds_named_file)
    : call_(call), files_(files), locations_(call, options), minds_named_file_(minds_named_file) {
  for (Locations::Index location = 0; location < locations_.values.size(); ++location) {
    const bool is_absolute = locations_.is_absolute_folder(location);
    if (location == Locations::shell_folder || location == Locations::file_name) continue;
    Root root{.path = plain(locations_.values[location]),
              .entry = {},
              .location = is_absolute ? location : Locations::working_folder};
    for (std::size_t i = 0; i < call.folders.size(); ++i) {
      if (plain(call.folders[i]) == root.path) root.entry = call.folder_entries.at(i);
    }
    if (is_absolute || !root.entry.empty()) roots_.push_back(std::move(root));
  }
  for (std::size_t i = 0; i < order.alias_folders.size(); ++i)
    roots_.push_back({plain(order.alias_folders[i]), order.alias_entries.at(i)});
  std::ranges::stable_sort(roots_, std::greater(),
                           [](const Root& root) { return root.path.size(); });
  add_descents();
  for (std::size_t i = 0; i < call.dated_files.size(); ++i)
    dates_["./" + call.dated_files[i]] = call.dates.at(i);
}

// The key says which include folders lie within one another. It does not say so of the program's
// own folder, since that would bring the path of an installation in a project into it.
void CallerView::add_descents() {
  for (const Root& outer : roots_) {
    for (const Root& inner : roots_) {
      const bool is_programs =
          outer.location == Locations::name_folder || inner.location == Locations::name_folder;
      if (!is_programs || inner.path == outer.path || !is_within(inner.path, outer.path)) continue;
      descents_.push_back({split(rest_of(inner.path, outer.path), '/').front() + '/',
                           outer.location, inner.location});
    }
  }
}

std::string CallerView::plain(std::string_view path) const {
  return proto::comparable_path(path.starts_with('/') ? std::string(path)
                                                      : join_path(call_.working_folder, path));
}

std::string CallerView::folder_for(const std::string& path, const char* if_not_gathered) const {
  const auto root = std::ranges::find(roots_, path, &Root::path);
  return root == roots_.end() || root->entry.empty() ? if_not_gathered : "./" + root->entry;
}

std::string CallerView::admit(std::string path, bool opening) {
  const bool is_named_file = path == call_.name || plain(path) == plain(call_.name);
  path = plain(path);
  if (!opening) {
    // NVRTC compares these folders with one another.
    const std::string working = plain(".");
    const bool is_programs = path == plain(locations_.values[Locations::name_folder]);
    if (path == working || path == plain(call_.shell_folder) ||
        (is_programs && call_.name_is_in_working_folder))
      return folder_for(working, ".");
    if (is_programs) return folder_for(path, "./@0");
  }

  std::string real = look_up(path, opening || !is_named_file || minds_named_file_);
  if (!opening) return real;
  const auto text = text_of(real);
  if (text && read_.insert(real).second) note_read(*text);
  return text ? real : "";
}

std::string CallerView::look_up(const std::string& path, bool is_recorded) {
  const Root* innermost = nullptr;
  for (const Root& root : roots_) {
    if (!is_within(path, root.path)) continue;
    if (innermost == nullptr) innermost = &root;
    const std::string name = concat(root.entry, rest_of(path, root.path));
    const auto file = root.entry.empty() ? std::nullopt : files_.find(name);
    if (!file) continue;
    if (is_recorded && root.path != innermost->path)
      used_.insert({root.location, innermost->location});
    if (is_recorded) lookups_.insert(name);
    return "./" + file->path;
  }
  if (!is_recorded) return {};
  if (innermost == nullptr) {
    lookups_.insert(path);
  } else {
    lookups_.insert(
        concat(innermost->entry.empty() ? concat('$', innermost->location) : innermost->entry,
               rest_of(path, innermost->path)));
  }
  return {};
}

std::optional<std::string_view> CallerView::text_of(const std::string& real) const {
  const auto file = real.starts_with("./") ? files_.find(real.substr(2)) : std::nullopt;
  return file ? file->text : std::nullopt;
}

void CallerView::status_of(const std::string& real, struct stat& status) const {
  const auto text = text_of(real);
  status = {};
  status.st_mode = text ? S_IFREG | 0644 : S_IFDIR | 0755;
  status.st_nlink = 1;
  status.st_size = std::ssize(text.value_or(""));
  constexpr std::int64_t second = 1'000'000'000;
  const auto known = dates_.find(real);
  const std::int64_t date = known != dates_.end() ? known->second : 0;
  status.st_mtim = {.tv_sec = date / second, .tv_nsec = date % second};
}

void CallerView::note_shown(std::string_view text) {
  for (Locations::Index location = 0; location < locations_.values.size(); ++location) {
    const std::string& path = locations_.values[location];
    if (text.size() >= path.size() &&
        ::memmem(text.data(), text.size(), path.data(), path.size()) != nullptr)
      used_.insert(location);
  }
}

void CallerView::note_read(std::string_view text) {
  note_shown(text);
  // Nothing else shows that this one is used.
  constexpr std::string_view builtin = "__builtin_FILE_NAME";
  if (::memmem(text.data(), text.size(), builtin.data(), builtin.size()) != nullptr)
    used_.insert(Locations::file_name);
  for (const Descent& descent : descents_) {
    if (has_word(text, descent.name)) used_.insert({descent.outer, descent.inner});
  }
}

void CallerView::depend_on_all() {
  for (Locations::Index location = Locations::name_folder; location < locations_.values.size();
       ++location)
    used_.insert(location);
}

orders::LookupsT CallerView::lookups() const {
  require_no_fault();
  orders::LookupsT lookups;
  lookups.sources.assign(lookups_.begin(), lookups_.end());
  lookups.locations.assign(used_.begin(), used_.end());
  return lookups;
}

}  // namespace kiln::server
