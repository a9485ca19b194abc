#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proto/source/source_set.hpp"

namespace kiln::server {

/// A run of directives at the top of a source, ending in an include. NVRTC can precompile it.
struct Prefix {
  /// Equal for two prefixes if one's precompiled header can stand in for the other.
  std::string identity;
  std::size_t bytes = 0;  ///< Its length in the source.
};

/// Every prefix of `text`, the longest first. `name` is the file's.
std::vector<Prefix> prefixes_of(std::string_view text, std::string_view name);

/// The predefined macros that a compile mentions and that a cache must mind.
struct MacroUse {
  bool clock = false;      ///< `__TIME__` and its like: no two compiles are equal.
  bool base_file = false;  ///< `__BASE_FILE__`: a header's meaning depends on who includes it.

  static MacroUse of(const proto::SourceSet& sources, std::span<const std::string> options,
                     std::span<const std::string> names);
};

}  // namespace kiln::server
