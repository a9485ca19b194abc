#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln::proto {

/// A header that a file names in `#include`, `#include_next` or `__has_include`.
struct Include {
  std::string name;
  bool quoted = false;  ///< Looked for beside the includer first.
  bool next = false;    ///< May be any of the files with that name on the search path.

  bool operator==(const Include&) const = default;
};

/// Every header that `text` spells out, whatever the `#if`s around it say. Names that come from
/// macros are left for the compiler to report.
std::vector<Include> scan_includes(std::string_view text);

}  // namespace kiln::proto
