#pragma once

#include <span>
#include <string>
#include <string_view>

/// Names for a toolchain's headers that are the same wherever its `folders` are installed.
namespace kiln::proto {

/// pip compiles the wheels' Python files into such folders, which differ from machine to machine.
/// So they are no part of a toolchain.
inline constexpr std::string_view bytecode_folder = "__pycache__";

/// "/@toolchain/1/x.h" for "x.h" in the second folder, and `path` itself if it lies in none.
std::string fixed_name(std::span<const std::string> folders, const std::string& path);

/// `text` with the real path in place of each such name.
std::string with_real_names(std::span<const std::string> folders, std::string text);

}  // namespace kiln::proto
