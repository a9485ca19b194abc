#pragma once

#include <functional>

#include "server/compile/compiler.hpp"

namespace kiln::server {

/// The last attempt at a job, and the job as that attempt had it.
struct Helped {
  Compiled compiled;
  Job job;
};

/// Compiles `job` as it is. While that fails, and unless it is strict, adds help and tries again.
Helped compile_with_help(Job job, const std::function<Compiled(const Job&)>& attempt);

}  // namespace kiln::server
