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

/// Whether one of `others` lies in or above one of `folders`, so that a source can reach the
/// headers by their real paths.
bool meets_any(std::span<const std::string> folders, std::span<const std::string> others);

/// Whether a job's compilers get the real paths, which its key must then cover. `aliases` are the
/// folders of its absolute includes.
bool needs_real_names(std::span<const std::string> folders, std::span<const std::string> options,
                      std::span<const std::string> aliases);

/// `text` with the real path in place of each such name.
std::string with_real_names(std::span<const std::string> folders, std::string text);

}  // namespace kiln::proto
