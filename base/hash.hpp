#pragma once

#include <cstdint>
#include <string_view>

namespace kiln {

/// A short hash that is the same in every process and release. For naming things, not for keys.
constexpr std::uint64_t fnv1a(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return hash;
}

}  // namespace kiln
