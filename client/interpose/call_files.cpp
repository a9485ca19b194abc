#include "client/interpose/call_files.hpp"

#include <algorithm>
#include <charconv>

#include "base/process.hpp"
#include "base/text.hpp"

namespace kiln::interpose {
namespace {

using proto::Locations;

bool is_no_folder(const std::string& path) {
  struct stat status{};
  return fresh_status(path, status, true) && !S_ISDIR(status.st_mode);
}

}  // namespace

CallFiles::CallFiles(const ProgramText& text, const proto::NvrtcCall& call,
                     const proto::NvrtcOptions& options, proto::FileCache& cache)
    : text_(text), options_(options), cache_(cache), locations_(call, options) {
  const std::string& own_folder = locations_.values[Locations::name_folder];
  foresee(own_folder, *text.source);
  for (std::size_t i = 0; i < text.headers.size(); ++i) {
    want(text.header_names[i]);
    foresee(folder_of(text.header_names[i]), *text.headers[i]);
  }
  if (proto::minds_named_file(options, text.source->text())) want(call.name);
  for (const proto::NvrtcOptions::Value& file : options.pre_includes) {
    wanted_.insert(file.text);
    want(file.text);
    want(join_path(own_folder, file.text));
  }
  gather();
}

// A guess saves a compile that would fail. The compiler's own look-ups decide.
void CallFiles::foresee(std::string_view folder, const proto::Contents& text) {
  for (const proto::Include& include : text.includes()) {
    if (include.quoted && !include.name.starts_with('/')) want(join_path(folder, include.name));
  }
}

// True if there is such a file, and it was not wanted before.
bool CallFiles::want(const std::string& path) {
  if (!is_no_folder(path)) return false;
  const std::string& own_folder = locations_.values[Locations::name_folder];
  if (!own_folder.empty() && is_within(path, own_folder)) {
    const bool is_new = opened_.insert(own_folder).second;
    return wanted_.insert(path.substr(path.find_first_not_of('/', own_folder.size()))).second ||
           is_new;
  }
  const bool is_new = !path.starts_with('/') && opened_.insert(".").second;
  return wanted_.insert(path).second || is_new;
}

void CallFiles::gather() {
  proto::SourceSpec spec{.main = std::string(proto::call_source), .main_in_memory = true};
  spec.in_memory[spec.main] = text_.source;
  for (std::size_t i = 0; i < text_.headers.size(); ++i)
    spec.in_memory[proto::call_header(i)] = text_.headers[i];
  std::string includes;
  for (const std::string& path : wanted_) includes += concat("#include \"", path, "\"\n");
  if (!includes.empty())
    spec.in_memory[".wanted"] = std::make_shared<const proto::Contents>(includes);

  folders_.assign(opened_.rbegin(), opened_.rend());
  for (const proto::NvrtcOptions::Value& folder : options_.include_dirs)
    folders_.push_back(folder.text);
  spec.include_dirs = folders_;
  gatherer_.emplace(spec, cache_);
}

void CallFiles::fill(proto::CompileRequest& request) const {
  const proto::Gatherer& gatherer = gatherer_.value();
  proto::NvrtcCall& call = request.call.value();
  request.sources = gatherer.sources();
  for (const std::string& folder : folders_) {
    std::string entry = gatherer.entry_of(folder);
    if (entry.empty()) continue;
    call.folders.push_back(folder);
    call.folder_entries.push_back(std::move(entry));
  }
  if (!options_.shows_paths()) return;

  proto::SourceSet placed = gatherer.sources();
  placed.places = gatherer.tree_folders();
  for (const auto& [name, entry] : placed.entries) {
    if (!entry.contents || is_within(name, "@0")) continue;
    call.dated_files.push_back(name);
    call.dates.push_back(stamp_of(placed.in_place(name)).value_or(FileStamp()).modified_ns);
  }
}

// A look-up in no tree, as this process would spell it.
std::string CallFiles::path_of(const std::string& name) const {
  if (!name.starts_with('$')) return name;
  std::size_t location = locations_.values.size();
  const char* rest = std::from_chars(name.data() + 1, name.data() + name.size(), location).ptr;
  return (location == Locations::working_folder ? "." : locations_.values.at(location)) + rest;
}

bool CallFiles::add_existing(std::span<const std::string> missing) {
  std::vector<std::string> in_trees;
  std::string stray;
  bool is_wanted = false;
  for (const std::string& name : missing) {
    if (name.starts_with('@')) {
      in_trees.push_back(name);
    } else if (const std::string path = path_of(name); is_no_folder(path)) {
      // Another user's daemon must not be able to draw out whatever file it names.
      const bool is_near = name.starts_with('$') && name.find("/../") == std::string::npos;
      if (is_near || environment("KILN_DAEMON_USER").empty()) is_wanted = want(path) || is_wanted;
      stray = path;
    }
  }
  if (is_wanted) {
    gather();
  } else if (!stray.empty()) {
    throw Error(ErrorCode::not_found, concat("Kiln cannot follow the include of ", stray, '.'));
  }
  return is_wanted || gatherer_.value().add_existing(in_trees);
}

}  // namespace kiln::interpose
