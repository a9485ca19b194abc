#pragma once

#include "server/daemon/build/plan.hpp"

namespace kiln::server {

/// Runs the one task of a job that has a call. A compile error is a result like any other.
Compiled compile_call(const Job& job, const Toolchain& toolchain, const RunTask& run);

}  // namespace kiln::server
