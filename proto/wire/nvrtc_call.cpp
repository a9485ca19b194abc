#include "proto/wire/nvrtc_call.hpp"

#include "base/file.hpp"
#include "base/text.hpp"

namespace kiln::proto {
namespace {

// Such a path shows in a log or a string as it is.
bool is_plain_path(std::string_view path) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.@/";
  constexpr std::size_t longest = 1024;
  return !path.empty() && path.size() <= longest &&
         path.find_first_not_of(plain) == std::string_view::npos &&
         path.find("//") == std::string_view::npos;
}

}  // namespace

std::string call_header(std::size_t index) {
  return concat("@0/.header", index);
}

Locations::Locations(const NvrtcCall& call, const NvrtcOptions& options)
    : values{call.working_folder, call.shell_folder, std::string(folder_of(call.name)),
             std::string(file_name_of(call.name))} {
  for (const NvrtcOptions::Value& folder : options.include_dirs) values.push_back(folder.text);

  for (Index location = 0; location < values.size(); ++location) {
    const bool is_portable = location > shell_folder && is_plain_path(values[location]) &&
                             values[location] != "/" &&
                             (location == file_name || is_absolute_folder(location));
    if (options.shows_paths() || !is_portable) always.insert(location);
  }
  if (call.name_is_sought) always.insert(file_name);
}

bool Locations::is_absolute_folder(Index location) const {
  return location != shell_folder && values.at(location).starts_with('/');
}

std::string comparable_path(std::string_view path) {
  std::vector<std::string> names = split(path, '/');
  std::erase(names, ".");
  return '/' + join(names, "/");
}

bool minds_named_file(const NvrtcOptions& options, std::string_view source) {
  return options.shows_paths() || source.find("pragma once") != std::string_view::npos;
}

}  // namespace kiln::proto
