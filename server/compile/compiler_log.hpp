#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln::server {

/// NVRTC's log as editors read it: valid UTF-8, positions as `file:line:`, and none of the
/// boilerplate that depends on how the compile was run.
std::string tidy_log(std::string_view log);

/// One error from the front end or from ptxas.
struct LoggedError {
  std::string place = {};           ///< `file:line`; empty if the log gives none in the source.
  std::string text = {};            ///< The rest of its first line.
  std::string argument_types = {};  ///< `(double *, double)`, for a call that fits no overload.
};

/// The errors in a tidied log.
std::vector<LoggedError> errors_in(std::string_view log);

/// What stands in single or double quotes in `text`.
std::vector<std::string> quoted_in(std::string_view text);

}  // namespace kiln::server
