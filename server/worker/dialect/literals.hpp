#pragma once

#include "server/worker/dialect/edits.hpp"

namespace kiln::server {

/// NVRTC reads a file as Latin-1, and nvcc as UTF-8. They agree on a plain string, whose bytes both
/// keep. This makes an error of each literal among `tokens` that could get another value.
void guard_literals(Tokens tokens, Edits& edits);

/// The same, for the body of a `define` directive.
void guard_macro_literals(Tokens directive, Edits& edits);

}  // namespace kiln::server
