#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

/// nvcc has no name expressions. A variable that holds a kernel's address instantiates that kernel,
/// and the PTX gives the symbol as the variable's value.
namespace kiln::server {

/// What goes after the main file's text. It counts once, even if that file is included again. In
/// code that `is_linked` the variables stay, and so must clash with no other file's.
std::string text_for_names(std::span<const std::string> expressions, bool is_linked);

/// One symbol for each of `count` expressions, empty where there is none. The variables are taken
/// out of `ptx`, unless debug information refers to them.
std::vector<std::string> take_symbols(std::string& ptx, std::size_t count);

}  // namespace kiln::server
