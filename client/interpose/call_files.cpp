#include "client/interpose/call_files.hpp"

#include <algorithm>
#include <charconv>

#include "base/process.hpp"
#include "base/text.hpp"
#include "proto/source/macro_includes.hpp"

namespace kiln::interpose {
namespace {

using proto::Locations;

bool is_no_folder(const std::string& path) {
  const auto status = fresh_status(path, true);
  return status && !S_ISDIR(status->mode);
}

}  // namespace

CallFiles::CallFiles(const proto::NvrtcCall& call, const proto::NvrtcOptions& options,
                     proto::GathererPool& known, proto::GathererPool::Recall recall)
    : options_(options), known_(known), locations_(call, options) {
  // Debug information has the date of each entry, so those must be at hand.
  if (!options.shows_paths()) recall_ = std::move(recall);
  const std::string& own_folder = locations_.values[Locations::name_folder];
  foresee(own_folder, call.source, call.header_names);
  for (std::size_t i = 0; i < call.headers.size(); ++i) {
    want(call.header_names[i]);
    foresee(folder_of(call.header_names[i]), call.headers[i], call.header_names);
  }
  is_name_sought_ = proto::minds_named_file(options, call.source);
  if (is_name_sought_) want(call.name);
  for (const proto::NvrtcOptions::Value& file : options.pre_includes) {
    wanted_.insert(file.text);
    want(file.text);
    want(join_path(own_folder, file.text));
  }
  for (const proto::NvrtcOptions::Value& macro : options.macros) {
    std::string line = "#define " + macro.text;
    std::ranges::replace(line, '=', ' ');
    foresee(own_folder, line, {});
  }
  gather();
}

// A guess saves a compile that would fail. The compiler's own look-ups decide.
void CallFiles::foresee(std::string_view folder, std::string_view text,
                        std::span<const std::string> in_memory) {
  for (const proto::Include& include : proto::scan_includes(text)) {
    if (std::ranges::count(in_memory, include.name) > 0) continue;
    wanted_.insert(include.name);
    if (include.quoted && !include.name.starts_with('/')) want(join_path(folder, include.name));
  }
  const auto lines = proto::MacroLines::of(text);
  for (const std::string_view macro : lines.definitions) {
    if (proto::defines_a_path(macro)) macros_ += concat("#define ", macro, '\n');
  }
  for (const std::string_view operand : lines.includes)
    macros_ += concat("#include ", operand, '\n');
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
  std::string includes = macros_;
  for (const std::string& path : wanted_) includes += concat("#include \"", path, "\"\n");
  folders_.assign(opened_.rbegin(), opened_.rend());
  for (const proto::NvrtcOptions::Value& folder : options_.include_dirs)
    folders_.push_back(folder.text);
  const std::string main = ".includes";
  gatherer_ =
      known_.borrow({.main = main,
                     .main_in_memory = true,
                     .in_memory = {{main, std::make_shared<const proto::Contents>(includes)}},
                     .include_dirs = folders_,
                     .guesses = true},
                    recall_);
}

// NVRTC takes an include of the program's own name for its source. So the result of a program with
// another name does not hold for this one.
bool CallFiles::spells_name(const proto::CompileRequest& request) const {
  const std::string& name = locations_.values[Locations::file_name];
  const auto spells = [&](std::string_view text) {
    return text.find(name) != std::string_view::npos;
  };
  const proto::NvrtcCall& call = request.call.value();
  return spells(call.source) || std::ranges::any_of(call.headers, spells) ||
         std::ranges::any_of(call.header_names, spells) ||
         std::ranges::any_of(request.flags, spells) || gatherer_->has_a_name_ending_in(name);
}

void CallFiles::fill(proto::CompileRequest& request) const {
  const proto::Gatherer& gatherer = *gatherer_;
  proto::NvrtcCall& call = request.call.value();
  gatherer_.fill(request);
  for (const std::string& folder : folders_) {
    std::string entry = gatherer.entry_of(folder);
    if (entry.empty()) continue;
    call.folders.push_back(folder);
    call.folder_entries.push_back(std::move(entry));
  }
  call.name_is_sought = is_name_sought_ || spells_name(request);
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
  const auto is_own_name = [&](const std::string& path) {
    return file_name_of(path) == locations_.values[Locations::file_name];
  };
  if (!is_name_sought_ && std::ranges::any_of(missing, is_own_name)) {
    is_name_sought_ = true;
    return true;
  }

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
  return is_wanted || gatherer_->add_existing(in_trees);
}

}  // namespace kiln::interpose
