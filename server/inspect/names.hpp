#pragma once

#include <string>
#include <string_view>

namespace kiln::server {

// Demangling can take time and memory exponential in a symbol's length, and cannot be interrupted.
// Give these functions a user's symbols only in a process that has limits on both.

/// The name that the source gives a kernel or a variable, with no return type or parameter list:
/// `demo::fill<float, 4>`. A symbol that is not mangled, or cannot be demangled, is its own name.
std::string name_of(std::string_view symbol);

/// The name with the parameter list, which tells overloads apart: `bump(int*)`.
std::string signature_of(std::string_view symbol);

/// False for a variable that the compiler or one of the toolkit's libraries put in the module.
bool is_user_variable(std::string_view symbol);

}  // namespace kiln::server
