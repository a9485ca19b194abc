#pragma once

#include "server/worker/dialect/edits.hpp"

namespace kiln::server {

/// In C++11 a `constexpr` member function is `const`, and in C++14 it is not. For a C++11 file that
/// is read as C++14, this makes an error of each such function that does not say `const` itself.
void guard_constexpr_members(const TokenizedFile& file, Edits& edits);

/// NVRTC has `pow(float, int)` and `pow(double, int)`, and nvcc has not. This makes an error of
/// each template among `code` to which those would be preferred.
void guard_own_pow(Tokens code, Edits& edits);

}  // namespace kiln::server
