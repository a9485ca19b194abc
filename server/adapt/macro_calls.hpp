#pragma once

#include "server/adapt/draft.hpp"

namespace kiln::server {

/// A macro may declare host code, or a kernel together with its launcher. This writes out, by one
/// level, each of the user's macros that starts a declaration with an error, so that the next round
/// sees what it declares. A call stays if that could differ from what the preprocessor does.
/// Gives the macros' names.
Names write_out_failing_macros(Draft& draft);

}  // namespace kiln::server
