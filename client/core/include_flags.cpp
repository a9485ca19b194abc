#include "client/core/include_flags.hpp"

#include <algorithm>
#include <filesystem>

#include <kiln/error.hpp>

#include "base/text.hpp"
#include "proto/values/flags.hpp"

namespace kiln::client {
namespace {

using Words = std::vector<std::string>;

// Their value is for another tool, and may look like any flag.
bool passes_a_flag_on(std::string_view name) {
  return name.starts_with("-X") || (name.starts_with("--") && name.ends_with("-options"));
}

Words paths_in(std::string_view value, std::string_view flag) {
  Words paths = split(value, ',');
  if (!paths.empty() && value.find('\0') == std::string::npos) return paths;
  throw Error(ErrorCode::invalid_argument,
              concat("The compiler flag '", flag, "' is refused: it takes a path."));
}

}  // namespace

void IncludeFlags::start_at(const std::string& working_folder) {
  if (working_folder.empty()) return;
  for (std::string& folder : folders) folder = std::filesystem::path(working_folder) / folder;
  Words places = {working_folder};
  places.insert(places.end(), folders.begin(), folders.end());
  for (std::string& name : pre_includes) {  // One that is in none of these is the toolkit's.
    const auto place = std::ranges::find_if(places, [&](const std::filesystem::path& folder) {
      std::error_code absent;
      return is_regular_file(folder / name, absent);
    });
    if (place != places.end()) name = std::filesystem::path(*place) / name;
  }
}

IncludeFlags IncludeFlags::take_from(Words& flags) {
  IncludeFlags taken;
  Words system_folders;
  const auto list_for = [&](std::string_view name) -> Words* {
    if (name == "-I" || name == "--include-path") return &taken.folders;
    if (name == "-isystem" || name == "--system-include") return &system_folders;
    return name == "-include" || name == "--pre-include" ? &taken.pre_includes : nullptr;
  };

  const proto::FlagSyntax syntax{
      .takes_next =
          [&](const std::string& name, const std::string& /*next*/) {
            return list_for(name) != nullptr || passes_a_flag_on(name);
          },
      .has_value_attached = [](const std::string& name) { return name.starts_with("-I"); }};

  Words left;
  for (const proto::Flag& flag : proto::parse_flags(flags, syntax)) {
    if (Words* list = list_for(flag.name)) {
      std::ranges::move(paths_in(flag.value, flag.name), std::back_inserter(*list));
    } else {
      left.insert(left.end(), flag.words.begin(), flag.words.end());
    }
  }
  flags = std::move(left);

  // As for gcc, a folder that is given both ways is a system one.
  for (const std::string& folder : system_folders) std::erase(taken.folders, folder);
  taken.folders.insert(taken.folders.end(), system_folders.begin(), system_folders.end());
  return taken;
}

}  // namespace kiln::client
