#pragma once

#include <optional>
#include <string_view>

/// The files in kernels/include/stand-ins, and the headers that they stand in for.
namespace kiln::server {

/// Kiln's own option. The worker replaces it with `stand_in_folder`, after the user's folders.
constexpr std::string_view stand_ins_option = "--stand-ins";

/// Exists only for NVRTC: the worker answers each look-up in it from `stand_in_for`. So one file
/// serves many names, and logs and line tables are the same wherever Kiln is installed.
constexpr std::string_view stand_in_folder = "/kiln-stand-ins";

/// A part of that folder which is searched before the user's folders.
constexpr std::string_view cccl_stand_ins = "kiln-cccl";

/// The file that stands in for `#include <header>`, if any does.
std::optional<std::string_view> stand_in_for(std::string_view header);

/// Whether `path` lies in a copy of CCCL, to judge by its folders' names.
bool is_in_cccl(std::string_view path);

/// Whether `name` is one of `patterns`, which spaces separate. A final `*` matches any ending.
bool matches_any(std::string_view name, std::string_view patterns);

}  // namespace kiln::server
