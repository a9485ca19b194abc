#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>

namespace kiln::server {

/// `cubin` without the symbols, names, relocations and storage of the `unused` global variables.
/// Nothing if it holds a section or an attribute that might refer to them in a way not known here.
/// Throws Error on malformed input.
std::optional<std::string> cubin_without(std::string_view cubin,
                                         const std::unordered_set<std::string_view>& unused);

}  // namespace kiln::server
