#pragma once

#include "server/worker/tools/nvrtc.hpp"

namespace kiln::server {

/// Tries on small sources all that Kiln assumes of this NVRTC's insides, and notes in `compiler`
/// what holds. That also readies it for forking. Call it once, before any fork. Throws Error if
/// Kiln cannot see its look-ups: a header that went unseen could be served stale.
void test_nvrtc(const Nvrtc& nvrtc, orders::CompilerT& compiler);

}  // namespace kiln::server
