#include "proto/gather/gatherer.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "proto/values/limits.hpp"

namespace kiln::proto {
namespace {

// Stands in for a real folder. Every real one starts with a slash, so nothing clashes with it.
constexpr std::string_view memory_root = "memory";

std::string memory_path(const std::string& name) {
  return normal_path(join_path(memory_root, name));
}

bool climbs(std::string_view path) {
  const std::vector<std::string> components = split(path, '/');
  return std::ranges::find(components, "..") != components.end();
}

}  // namespace

Gatherer::Gatherer(const SourceSpec& spec, FileCache& files)
    : files_(&files), guesses_(spec.guesses) {
  for (const auto& [name, contents] : spec.in_memory) add_in_memory(name, contents);

  if (spec.main_in_memory) {
    keep_folder(std::string(memory_root));
    keep(lookups_.walk(std::string(memory_root), spec.main));
    main_ = join_path(memory_root, normal_path(spec.main));
  } else {
    const std::string_view spelled_folder = folder_of(spec.main);
    const auto folder = add_root(spelled_folder.empty() ? "." : std::string(spelled_folder));
    const Route route = folder ? lookups_.walk(*folder, file_name_of(spec.main)) : Route{};
    if (!folder || route.kind != Node::Kind::file) {
      read_file(spec.main, limits::source_bytes);  // Throws, with the system's reason.
      throw Error(ErrorCode::not_found, concat("Cannot read ", spec.main, "."));
    }
    keep(route);
    main_ = join_path(*folder, file_name_of(spec.main));
  }

  if (!spec.in_memory.empty()) {
    keep_folder(std::string(memory_root));
    include_dirs_.emplace_back(memory_root);
  }
  for (const std::string& folder : spec.include_dirs) {
    // As with any compiler, a folder that does not exist is no error.
    const auto root = add_root(folder);
    if (root && std::ranges::find(include_dirs_, *root) == include_dirs_.end()) {
      include_dirs_.push_back(*root);
      has_own_cccl_ = has_own_cccl_ || holds_cccl(*root);
    }
  }
  // The caller chose these, so there is no need to wait until the compiler asks for them.
  for (const auto& [name, contents] : spec.in_memory)
    keep(lookups_.walk(std::string(memory_root), name));
  for (const std::string& name : spec.pre_includes) add_pre_include(name);

  follow_includes();
  lay_out();
}

void Gatherer::take_texts(const SourceSpec& spec) {
  SourceEntries::Texts texts;
  for (const auto& [name, contents] : spec.in_memory) {
    const std::string path = memory_path(name);
    const ContentsPtr& before = in_memory_.at(path);
    if (before == contents || before->text() == contents->text()) continue;
    check_source_text(*contents, name);
    texts[name_of(path)] = kept_[path].contents = in_memory_[path] = contents;
  }
  if (texts.empty()) return;
  sources_.entries = sources_.entries.with_texts(std::move(texts));
  if (unread_) unread_->in_memory = spec.in_memory;
}

bool Gatherer::read_after_all() {
  if (!unread_) return false;
  *this = Gatherer(*unread_, *files_);
  return true;
}

bool Gatherer::has_a_name_ending_in(const std::string& name) const {
  const std::string ending = name + '/';
  return ::memmem(file_names_.data(), file_names_.size(), ending.data(), ending.size()) != nullptr;
}

std::vector<std::string> Gatherer::tree_folders() const {
  std::vector<std::string> folders = trees_;
  for (std::string& folder : folders) {
    if (folder == memory_root) folder.clear();
  }
  return folders;
}

std::string Gatherer::entry_of(const std::string& include_dir) const {
  const std::string real = lookups_.root_of(include_dir);
  return real.empty() ? "" : name_of(real);
}

bool Gatherer::add_existing(std::span<const std::string> missing) {
  // Its look-ups are among `lookups_`, so an unchanged gatherer would find what it found before.
  if (std::ranges::equal(missing, known_absent_)) return false;

  bool added = false;
  for (const std::string& path : missing) added = add_if_exists(path) || added;
  known_absent_.clear();
  if (!added) {
    const auto is_absolute = [](const std::string& path) { return path.starts_with('/'); };
    if (std::ranges::none_of(missing, is_absolute))
      known_absent_.assign(missing.begin(), missing.end());
    return false;
  }

  if (read_after_all()) return true;
  repeatable_ = false;  // Other options may make the macro name another file.

  if (++rounds_ > limits::discovery_rounds) {
    throw Error(ErrorCode::limit_exceeded,
                concat(main_, " needs more than ", limits::discovery_rounds,
                       " headers that only macros name. Spell their names out in #include."));
  }
  follow_includes();
  lay_out();
  return true;
}

void Gatherer::drop_toolkit_lookups(std::vector<std::string>& missing,
                                    std::span<const std::uint64_t> toolkit_folders) {
  const auto is_toolkits = [&](const std::string& folder) {
    const FileStamp& stamp = lookups_.look(folder).stamp;
    for (std::size_t at = 0; at + 1 < toolkit_folders.size(); at += 2) {
      if (toolkit_folders[at] == stamp.device && toolkit_folders[at + 1] == stamp.inode)
        return true;
    }
    return false;
  };
  for (std::size_t dir = 0; dir < include_dirs_.size(); ++dir) {
    if (!is_toolkits(include_dirs_[dir])) continue;
    const std::string& folder = sources_.include_dirs[dir];
    std::erase_if(missing, [&](const std::string& path) {
      if (!is_within(path, folder)) return false;
      // The compiler searched the later folders before the toolkit.
      const auto comes_first = [&](const std::string& later) {
        return !is_toolkits(later) &&
               lookups_.walk(later, std::string_view(path).substr(folder.size())).kind !=
                   Node::Kind::absent;
      };
      return std::ranges::none_of(std::span(include_dirs_).subspan(dir + 1), comes_first);
    });
  }
}

void Gatherer::add_in_memory(const std::string& name, const ContentsPtr& contents) {
  const auto refuse = [&](std::string_view why) {
    return Error(ErrorCode::invalid_argument,
                 concat("'", name, "' cannot name an in-memory file: ", why, "."));
  };
  const std::string path = memory_path(name);
  if (name.starts_with('/') || climbs(name) || path == memory_root) {
    throw refuse("use a relative name with no '..'");
  }
  check_source_text(*contents, name);

  if (!lookups_.add_in_memory(path, Node::Kind::file)) throw refuse("the name is taken");
  in_memory_[path] = contents;
  for (auto folder = folder_of(path); !folder.empty(); folder = folder_of(folder)) {
    if (!lookups_.add_in_memory(folder, Node::Kind::folder))
      throw refuse("another file has the name of its folder");
  }
}

std::optional<std::string> Gatherer::add_root(const std::string& folder) {
  auto root = lookups_.find_root(folder);
  if (!root) return std::nullopt;
  keep_folder(*root);
  roots_.insert(*root);
  return root;
}

bool Gatherer::holds_cccl(const std::string& folder) {
  const auto has = [&](std::string_view name) {
    return lookups_.walk(folder, name).kind == Node::Kind::file;
  };
  return (has("nv/target") || has("cub/version.cuh") || has("thrust/version.h")) &&
         !has("cuda_runtime.h") && !has("../cuda_runtime.h");
}

bool Gatherer::is_current() {
  return repeatable_ = repeatable_ && lookups_.is_current();
}

void Gatherer::keep(const Route& route) {
  if (route.kind == Node::Kind::file) {
    if (!kept_.contains(route.end)) {
      const auto in_memory = in_memory_.find(route.end);
      const ContentsPtr contents = in_memory != in_memory_.end()
                                       ? in_memory->second
                                       : lookups_.read_text(route.end, *files_);
      keep_folder(std::string(folder_of(route.end)));
      kept_[route.end].contents = contents;
      bytes_ += contents->text().size();
    }
    if (followed_.emplace(route.end, route.folder).second) {
      to_follow_.emplace_back(route.folder, kept_[route.end].contents);
      roots_.insert(route.folder);
    }
  }

  for (const std::string& step : route.steps) {
    const Node& node = lookups_.look(step);
    if (node.kind == Node::Kind::folder) {
      keep_folder(step);
    } else if (kept_.contains(node.link) || lookups_.look(node.link).kind == Node::Kind::folder) {
      kept_[step].link = node.link;
    }
  }
}

void Gatherer::keep_folder(const std::string& folder) {
  const bool is_new = kept_.try_emplace(folder).second;
  if (is_new && (folder == "/" || !kept_.contains(folder_of(folder)))) anchors_.push_back(folder);
}

// True if the compiler's search would end here.
bool Gatherer::try_include(const std::string& folder, const std::string& name) {
  const Route route = lookups_.walk(folder, name);
  // Keeping the folders of a failed search saves a round trip, but a needless step above a tree's
  // top would bring that folder's own name into the key.
  if (route.kind != Node::Kind::file && (route.steps.empty() || climbs(name))) return false;
  try {
    keep(route);
  } catch (const Error&) {
    // It may sit under `#if 0`. If the compiler does ask for it, add_existing reports why not.
    repeatable_ = false;
    return true;
  }
  return route.kind == Node::Kind::file;
}

// An alias stands for the way to the file's folder, so the route has none of those steps.
Gatherer::Route Gatherer::walk_absolute(const std::string& path) {
  const Route way = lookups_.walk("/", folder_of(path));
  if (way.kind != Node::Kind::folder) return {};
  Route route = lookups_.walk(way.end, file_name_of(path));
  route.steps.insert(route.steps.begin(), way.end);
  return route;
}

void Gatherer::try_absolute_include(const std::string& path) {
  const Route route = walk_absolute(path);
  if (route.kind != Node::Kind::file) return;
  try {
    keep(route);
    aliases_.emplace(folder_of(path), route.folder);
  } catch (const Error&) {
    repeatable_ = false;  // As in try_include.
    roots_.insert(route.folder);
  }
}

// As for gcc, the working folder comes first. A name that is not there is left for the compiler,
// which searches the include folders and then the toolkit.
void Gatherer::add_pre_include(const std::string& name) {
  const std::string_view spelled_folder = folder_of(name);
  const auto folder =
      lookups_.find_root(spelled_folder.empty() ? "." : std::string(spelled_folder));
  Route route = folder ? lookups_.walk(*folder, file_name_of(name)) : Route{};
  for (const std::string& dir : include_dirs_) {
    if (route.kind != Node::Kind::file && !name.starts_with('/')) route = lookups_.walk(dir, name);
  }
  if (route.kind != Node::Kind::file) {
    pre_includes_.emplace_back(name, false);
    return;
  }
  keep_folder(route.folder);
  keep(route);
  pre_includes_.emplace_back(join_path(route.folder, file_name_of(name)), true);
}

// Level by level, so that a header's depth is that of the shortest way to it.
void Gatherer::follow_includes() {
  for (int depth = 0; !to_follow_.empty(); ++depth) {
    if (depth > limits::include_depth) {
      throw Error(ErrorCode::limit_exceeded,
                  concat("The includes of ", main_, " are nested deeper than the limit of ",
                         limits::include_depth, "."));
    }
    if (guesses_) to_guess_.insert(to_guess_.end(), to_follow_.begin(), to_follow_.end());
    for (const auto& [folder, contents] : std::exchange(to_follow_, {})) follow(folder, *contents);
    if (to_follow_.empty() && guesses_) follow_guesses();
  }
}

// Last, since the macros may be defined in any header.
void Gatherer::follow_guesses() {
  std::vector<const MacroLines*> texts;
  for (const auto& [path, entry] : kept_) {
    if (entry.contents) texts.push_back(&entry.contents->macro_lines());
  }
  MacroGuesses guesses(std::move(texts));
  for (const auto& [folder, contents] : std::exchange(to_guess_, {})) {
    for (const std::string_view operand : contents->macro_lines().includes) {
      for (std::string& name : guesses.names_for(operand, contents->macro_lines()))
        try_everywhere(folder, {.name = std::move(name), .quoted = true, .next = false});
    }
  }
}

void Gatherer::follow(const std::string& folder, const Contents& contents) {
  for (const Include& include : contents.includes()) try_everywhere(folder, include);
}

void Gatherer::try_everywhere(const std::string& folder, const Include& include) {
  // Past the limits there is no point in reading on; SourceSet::validate reports them.
  if (kept_.size() > limits::source_entries || bytes_ > limits::source_bytes) return;
  if (include.name.starts_with('/')) return try_absolute_include(include.name);
  if (include.quoted && try_include(folder, include.name) && !include.next) return;
  if (!searched_.insert(concat(include.next ? '+' : '-', include.name)).second) return;
  for (const std::string& dir : include_dirs_) {
    if (try_include(dir, include.name) && !include.next) return;
  }
}

bool Gatherer::add_if_exists(const std::string& path) {
  if (path.starts_with('/')) {
    if (!stamp_of(path)) return false;
    const Route route = walk_absolute(path);
    const bool added = add_asked_for(route, false);
    if (route.kind != Node::Kind::file) return false;
    return aliases_.emplace(folder_of(path), route.folder).second || added;
  }

  const std::size_t slash = path.find('/');
  std::size_t tree = trees_.size();
  if (path.starts_with('@') && slash != std::string::npos) {
    std::from_chars(path.data() + 1, path.data() + slash, tree);
  }
  if (tree >= trees_.size()) {
    throw Error(ErrorCode::protocol,
                concat("The daemon asked for '", path, "', which is in no tree."));
  }

  const std::string_view relative = std::string_view(path).substr(slash + 1);
  const Route route = lookups_.walk(trees_[tree], relative);
  const bool wants_folder = path.ends_with('/');
  const bool added = add_asked_for(route, wants_folder);
  // A header under an allowed folder may sit in a subfolder that is a link to elsewhere.
  if (wants_folder && route.kind == Node::Kind::folder && !climbs(relative))
    roots_.insert(route.end);
  return added;
}

bool Gatherer::add_asked_for(const Route& route, bool wants_folder) {
  // A folder is of no use where a file was wanted, nor a file where a folder was.
  if (route.kind == Node::Kind::absent || (route.kind == Node::Kind::folder) != wants_folder)
    return false;
  if (unread_) return true;  // Only a gatherer that has read its files can tell more.
  if (route.kind == Node::Kind::other) {
    throw Error(ErrorCode::invalid_argument,
                concat(route.end, " is included, but is not a regular file."));
  }

  // The daemon names these paths, and must not be able to draw out whatever it likes.
  const auto holds_route = [&](const std::string& root) { return is_within(route.folder, root); };
  if (std::ranges::none_of(roots_, holds_route)) {
    throw Error(ErrorCode::invalid_argument,
                concat("A macro or a toolkit header includes ", route.end,
                       ", which lies outside the source's folder and the include folders. Pass its "
                       "folder with -I."));
  }

  const std::size_t before = kept_.size();
  keep(route);
  return kept_.size() > before;
}

}  // namespace kiln::proto
