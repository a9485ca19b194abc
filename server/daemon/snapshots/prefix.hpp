#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln::server {

/// The start of a source, up to the end of a line that has, or closes a conditional around, an
/// include. A directive can be put there.
struct Prefix {
  std::size_t bytes = 0;

  /// Its last include, such as "<a.h>", if it has nothing but such includes and comments.
  std::string plain_include;
};

/// The prefixes of `text`, the shortest first. Of very many, it gives the first few and the last.
std::vector<Prefix> prefixes_of(std::string_view text);

/// NVRTC warns of that, so such a comment must reach it.
bool may_nest_a_comment(std::string_view text);

}  // namespace kiln::server
