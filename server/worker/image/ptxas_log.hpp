#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace kiln::server {

/// `log` with plain names in ptxas's messages. Where `ptx` has line information, a message about an
/// instruction or a symbol also gets the form `file:line: error: ptxas: text`, at the innermost
/// place in a file of the user's. `users_name` gives the log's name for such a file, and nothing
/// for others.
std::string explain_ptxas(std::string_view log, std::string_view ptx,
                          const std::function<std::string(const std::string&)>& users_name);

}  // namespace kiln::server
