#include "client/src/include_flags.hpp"

#include <algorithm>

#include <kiln/error.hpp>

#include "proto/text.hpp"

namespace kiln::client {
namespace {

using Words = std::vector<std::string>;

// Their value is for another tool, and may look like any flag.
bool passes_a_flag_on(std::string_view word) {
  return word.find('=') == std::string_view::npos &&
         (word.starts_with("-X") || (word.starts_with("--") && word.ends_with("-options")));
}

Words paths_in(std::string_view value, std::string_view flag) {
  Words paths = proto::split(value, ',');
  if (!paths.empty() && value.find('\0') == std::string::npos) return paths;
  throw Error(ErrorCode::invalid_argument,
              proto::concat("The compiler flag '", flag, "' is refused: it takes a path."));
}

}  // namespace

IncludeFlags IncludeFlags::take_from(Words& flags) {
  IncludeFlags taken;
  Words system_folders;
  const auto list_for = [&](std::string_view name) -> Words* {
    if (name == "-I" || name == "--include-path") return &taken.folders;
    if (name == "-isystem" || name == "--system-include") return &system_folders;
    return name == "-include" || name == "--pre-include" ? &taken.pre_includes : nullptr;
  };

  Words left;
  for (auto word = flags.begin(); word != flags.end(); ++word) {
    const bool has_next = word + 1 != flags.end();
    const std::string name = word->starts_with("-I") ? "-I" : word->substr(0, word->find('='));
    Words* list = list_for(name);
    if (list == nullptr) {
      left.push_back(*word);
      if (has_next && passes_a_flag_on(*word)) left.push_back(*++word);
      continue;
    }

    std::string value = word->substr(name.size());
    if (value.starts_with('=')) {
      value.erase(0, 1);
    } else if (value.empty() && has_next) {
      value = *++word;
    }
    const Words paths = paths_in(value, name);
    list->insert(list->end(), paths.begin(), paths.end());
  }
  flags = std::move(left);

  // As for gcc, a folder that is given both ways is a system one.
  for (const std::string& folder : system_folders) std::erase(taken.folders, folder);
  taken.folders.insert(taken.folders.end(), system_folders.begin(), system_folders.end());
  return taken;
}

}  // namespace kiln::client
