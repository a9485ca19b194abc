#pragma once

#include <string_view>

#include "client/cli/output.hpp"

namespace kiln::cli {

/// The errors and warnings in a compiler's log, as objects with `file`, `line`, `column`,
/// `severity` and `message`. The first three are null where the compiler gives no place in a
/// source.
Json diagnostics_json(std::string_view log);

}  // namespace kiln::cli
