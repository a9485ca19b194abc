#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace kiln::server {

// Demangling can take time and memory exponential in a symbol's length, and cannot be interrupted.
// Give these functions a user's symbols only in a process that has limits on both.

/// In relocatable code, nvcc puts its file's mark before each symbol that has internal linkage.
std::string_view without_file_prefix(std::string_view symbol);

/// Whether a kernel or a variable is the device runtime's own.
bool is_of_device_runtime(std::string_view symbol);

/// The name that the source gives a kernel or a variable, with no return type or parameter list:
/// `demo::fill<float, 4>`. A symbol that is not mangled, or cannot be demangled, is its own name.
std::string name_of(std::string_view symbol);

/// The name with the parameter list, which tells overloads apart: `bump(int*)`.
std::string signature_of(std::string_view symbol);

/// Whether the request's own text can have made an identifier. If it is empty, none can.
using IsUsersWord = std::function<bool(std::string_view)>;

/// False for a variable that the compiler or one of the toolkit's libraries declared. One that is
/// named as theirs are is still the user's if the user's text has its name and each of its scopes.
bool is_user_variable(std::string_view symbol, const IsUsersWord& is_users = {});

}  // namespace kiln::server
