#include "proto/source/source_set.hpp"

#include <algorithm>
#include <atomic>

#include <kiln/error.hpp>

#include "base/file.hpp"
#include "base/text.hpp"
#include "proto/source/encoding.hpp"
#include "proto/values/limits.hpp"

namespace kiln::proto {
namespace {

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> last{0};
  return ++last;
}

bool is_tree_name(std::string_view name) {
  return name.size() > 1 && name[0] == '@' &&
         name.find_first_not_of("0123456789", 1) == std::string_view::npos;
}

void require(bool holds, std::string_view path, std::string_view rule) {
  if (holds) return;
  throw Error(ErrorCode::invalid_argument,
              concat("The request's sources are malformed: '", path.substr(0, limits::path_bytes),
                     "' ", rule, "."));
}

void require_plain(std::string_view path) {
  require(path.size() <= limits::path_bytes && path.find('\0') == std::string::npos, path,
          "is too long or holds a NUL byte");
}

void require_absolute(std::string_view path) {
  require_plain(path);
  require(path.starts_with('/'), path, "is not absolute");
}

bool is_folder(const SourceEntries& entries, std::string_view path) {
  const auto found = entries.original().find(path);
  return found != entries.original().end() && found->second.is_folder();
}

void require_within_limits(std::size_t entries, std::size_t bytes) {
  if (entries <= limits::source_entries && bytes <= limits::source_bytes) return;
  throw Error(ErrorCode::limit_exceeded,
              concat("The source and its headers are ", entries, " files and folders of ", bytes,
                     " bytes in all; the limits are ", limits::source_entries, " and ",
                     limits::source_bytes, "."));
}

}  // namespace

Contents::Contents(std::string text, Form form)
    : text_(form == Form::plain ? plain_text(std::move(text)) : std::move(text)),
      form_(form),
      serial_(next_serial()) {}

const std::vector<Include>& Contents::includes() const {
  if (form_ != Form::object) std::call_once(scanned_, [&] { includes_ = scan_includes(text_); });
  return includes_;
}

const MacroLines& Contents::macro_lines() const {
  std::call_once(skimmed_, [&] { macro_lines_ = MacroLines::of(text_); });
  return macro_lines_;
}

const Contents::Digest& Contents::digest(Digest (*hash)(std::string_view)) const {
  std::call_once(digested_, [&] { digest_ = hash(text_); });
  return digest_;
}

unsigned Contents::marks(unsigned (*survey)(std::string_view)) const {
  std::call_once(surveyed_, [&] { marks_ = survey(text_); });
  return marks_;
}

constexpr std::string_view object_names = "*.ptx *.cubin *.ltoir *.fatbin *.o *.a";

void check_source_text(const Contents& contents, std::string_view name) {
  if (contents.form() == Contents::Form::object) return;
  const std::string_view text = contents.text();
  const std::size_t nul = text.find('\0');
  if (nul == std::string_view::npos) return;
  const auto line = 1 + std::ranges::count(text.substr(0, nul), '\n');
  throw Error(
      ErrorCode::invalid_argument,
      concat(name, ":", line,
             ": the file holds a NUL byte, so it is binary, or UTF-16 with no byte order mark. ",
             "Save it as UTF-8 text. If it is compiled code, give it one of these names: ",
             object_names, "."));
}

bool names_an_object(std::string_view path) {
  return matches_any(path, object_names);
}

std::string SourceSet::in_trees(std::string_view path) const {
  std::string found(path);
  std::size_t longest = 0;
  const auto consider = [&](std::string_view folder, std::string_view entry) {
    if (folder.size() <= longest || !is_within(path, folder)) return;
    longest = folder.size();
    found = concat(entry, path.substr(folder == "/" && path != "/" ? 0 : folder.size()));
  };
  for (const auto& [folder, entry] : aliases) consider(folder, entry);
  for (std::size_t tree = 0; tree < places.size(); ++tree) consider(places[tree], tree_name(tree));
  return found;
}

std::string SourceSet::in_place(std::string_view path) const {
  for (std::size_t tree = 0; tree < places.size(); ++tree) {
    const std::string top = tree_name(tree);
    if (places[tree].empty() || !is_within(path, top)) continue;
    return path == top ? places[tree] : join_path(places[tree], path.substr(top.size() + 1));
  }
  return std::string(path);
}

Resolution SourceSet::resolve(std::string_view spelled) const {
  const std::string path = in_trees(spelled);
  if (path.starts_with('/')) return {.path = path};

  const std::vector<std::string> components = split(path, '/');
  Resolution at;
  for (const std::string& component : components) {
    if (at.entry != nullptr && !at.entry->is_folder()) return {};
    if (component == ".") continue;

    const std::string next =
        component == ".." ? std::string(folder_of(at.path)) : join_path(at.path, component);
    if (next.empty()) return {.path = path};

    const auto* found = entries.look_up(next);
    if (found != nullptr && !found->second.link.empty())
      found = entries.look_up(found->second.link);
    if (found == nullptr) {
      if (at.path.empty()) return {};
      return {.path = &component == &components.back() ? next : next + '/'};
    }
    at = {.entry = &found->second, .path = found->first};
  }
  return at;
}

const Contents& SourceSet::main_contents() const {
  const auto* file = entries.look_up(main);
  return *(file != nullptr && file->second.contents ? file->second : *resolve(main).entry).contents;
}

SourceEntries::SourceEntries() {
  // Never destroyed, since a client can be used while its process exits.
  static const SourceEntries& none = *new SourceEntries(Map());
  shared_ = none.shared_;
}

SourceEntries::SourceEntries(Map map) : shared_(std::make_shared<Shared>()) {
  shared_->map = std::move(map);
  shared_->serial = next_serial();
  constexpr std::size_t bytes_of_an_entry = 128;
  for (const auto& [path, entry] : shared_->map) {
    shared_->text_bytes += entry.contents ? entry.contents->text().size() : 0;
    shared_->list_bytes += bytes_of_an_entry + path.size() + entry.link.size();
  }
}

SourceEntries SourceEntries::with_texts(Texts texts) const {
  texts.insert(new_texts().begin(), new_texts().end());
  const SourceEntries& old = original();
  std::size_t bytes = old.text_bytes();
  for (const auto& [path, text] : texts) {
    const auto file = old.find(path);
    require(text && file != old.end() && file->second.contents, path, "is not a file");
    bytes += text->text().size() - file->second.contents->text().size();
  }
  require_within_limits(size(), bytes);
  std::erase_if(texts, [&](const auto& each) {
    return old.find(each.first)->second.contents == each.second;
  });
  if (texts.empty()) return old;

  SourceEntries changed{Map()};
  changed.shared_->original = std::make_unique<const SourceEntries>(old);
  for (const auto& [path, text] : texts) changed.shared_->new_entries[path].contents = text;
  changed.shared_->new_texts = std::move(texts);
  changed.shared_->text_bytes = bytes;
  changed.shared_->list_bytes = old.list_bytes();
  return changed;
}

const SourceEntries& SourceEntries::original() const {
  return shared_->original ? *shared_->original : *this;
}

const SourceEntries::Map::value_type* SourceEntries::look_up(std::string_view path) const {
  for (const Map* entries : {&shared_->new_entries, &original().shared_->map}) {
    if (const auto found = entries->find(path); found != entries->end()) return &*found;
  }
  return nullptr;
}

const SourceEntries::Map& SourceEntries::map() const {
  if (!shared_->original) return shared_->map;
  std::call_once(shared_->mapped, [&] {
    shared_->map = original().shared_->map;
    for (const auto& [path, text] : new_texts()) shared_->map[path].contents = text;
  });
  return shared_->map;
}

const Contents::Digest& SourceEntries::digest(
    Contents::Digest (*hash)(const SourceEntries&)) const {
  std::call_once(shared_->digested, [&] {
    shared_->digest = hash(*this);
    shared_->has_digest = true;
    original().shared_->texts_have_digests = true;
  });
  return shared_->digest;
}

std::size_t SourceEntries::bytes_to_hash() const {
  if (shared_->has_digest) return 0;
  if (!original().shared_->texts_have_digests) return list_bytes() + text_bytes();
  std::size_t bytes = list_bytes();
  for (const auto& [path, text] : new_texts()) bytes += text->text().size();
  return bytes;
}

// with_texts has checked all in which its result differs from the original.
void SourceEntries::validate() const {
  const SourceEntries& entries = original();
  if (entries.shared_->is_valid) return;
  for (const auto& [path, entry] : entries) {
    require_plain(path);
    const std::string_view name = file_name_of(path);
    if (name.size() == path.size()) {
      require(is_tree_name(path) && entry.is_folder(), path, "is not in a tree");
    } else {
      require(is_folder(entries, folder_of(path)), path, "is not in a folder of the request");
      require(!name.empty() && name != "." && name != "..", path, "is not a plain name");
    }
    if (!entry.link.empty()) {
      const auto target = entries.find(entry.link);
      require(!entry.contents && target != entries.end() && target->second.link.empty(), path,
              "does not link to a file or folder of the request");
    }
  }
  require_within_limits(entries.size(), entries.text_bytes());
  entries.shared_->is_valid = true;
}

void SourceSet::validate() const {
  entries.validate();
  const auto found = entries.original().find(main);
  require(found != entries.original().end() &&
              (found->second.contents || resolve(main).entry->contents),
          main, "is not a file");
  for (const std::string& folder : include_dirs)
    require(is_folder(entries, folder), folder, "is not a folder");

  // Every look-up goes through them all.
  if (include_dirs.size() + aliases.size() + places.size() + pre_includes.size() >
      limits::source_roots) {
    throw Error(
        ErrorCode::limit_exceeded,
        concat("The request has more than ", limits::source_roots,
               " include folders, pre-included files and folders that absolute paths name."));
  }
  for (const std::string& name : pre_includes) require_plain(name);
  for (const auto& [spelled, folder] : aliases) {
    require_absolute(spelled);
    require(is_folder(entries, folder), folder, "is not a folder");
  }
  for (const std::string& place : places) {
    if (!place.empty()) require_absolute(place);
  }
}

bool has_debug_information(std::span<const std::string> flags) {
  return std::ranges::any_of(flags, [](const std::string& flag) {
    return flag == "-G" || flag == "--device-debug" || flag == "-lineinfo" ||
           flag == "--generate-line-info";
  });
}

std::string tree_name(std::size_t index) {
  return concat('@', index);
}

}  // namespace kiln::proto
