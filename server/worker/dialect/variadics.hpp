#pragma once

#include "server/worker/dialect/edits.hpp"

namespace kiln::server {

/// NVRTC has `__VA_OPT__` only from C++20 on. And it always drops the comma of `, ##__VA_ARGS__` if
/// there are no arguments, where g++ sometimes keeps it, which a macro that counts them can tell.
/// This makes an error of each expansion of the `define` directive that could so differ.
void guard_variadics(Tokens directive, bool is_iso, bool is_cxx20, Edits& edits);

/// What the text of that error holds.
inline constexpr std::string_view variadic_check = "__KILN_NEEDS_ARGUMENTS";

}  // namespace kiln::server
