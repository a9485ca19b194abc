#pragma once

#include <string>
#include <string_view>
#include <vector>

/// Reads the compiler's log, as an artifact holds it.
namespace kiln::proto {

/// One error or warning from the front end or from ptxas.
struct Diagnostic {
  bool is_error = false;
  bool from_ptxas = false;
  std::string file = {};  ///< Empty, with a `line` of 0, if the log gives no place in a source.
  unsigned line = 0;
  unsigned column = 0;              ///< In bytes, from 1; 0 if the log does not show it.
  std::string text = {};            ///< The rest of its first line.
  std::string argument_types = {};  ///< `(double *, double)`, for a call that fits no overload.

  /// `file:line: `, or nothing.
  [[nodiscard]] std::string place() const;

  /// The name in an `#include` that found nothing; empty for any other diagnostic.
  [[nodiscard]] std::string missing_header() const;
};

std::vector<Diagnostic> diagnostics_in(std::string_view log);
std::vector<Diagnostic> errors_in(std::string_view log);

/// Whether an `#include` found nothing.
bool lacks_a_header(std::string_view log);

/// What stands in single or double quotes in `text`.
std::vector<std::string> quoted_in(std::string_view text);

}  // namespace kiln::proto
