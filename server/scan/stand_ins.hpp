#pragma once

#include <optional>
#include <string_view>

/// The files in kernels/include/stand-ins, and the headers that they stand in for.
namespace kiln::server {

/// Exists only for NVRTC: the worker answers each look-up in it from `stand_in_for`. So one file
/// serves many names, and logs and line tables are the same wherever Kiln is installed.
constexpr std::string_view stand_in_folder = "/kiln-stand-ins";

/// A part of that folder which is searched before the user's folders.
constexpr std::string_view cccl_stand_ins = "kiln-cccl";

/// In that folder too: the text of Dialect.supplied.
constexpr std::string_view supplied_header = "kiln-supplied.h";

/// Searched last, and empty. So a look-up there is of a header that NVRTC has found nowhere.
constexpr std::string_view last_folder = "/kiln-nowhere";

/// The file that stands in for `#include <header>`, if any does.
std::optional<std::string_view> stand_in_for(std::string_view header);

/// Whether `header` is a standard one that has a stand-in, or one whose stand-in includes those.
bool is_standard_header(std::string_view header);

/// Whether `path` lies in a copy of CCCL, to judge by its folders' names.
bool is_in_cccl(std::string_view path);

}  // namespace kiln::server
