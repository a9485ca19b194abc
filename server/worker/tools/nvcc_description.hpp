#pragma once

#include <string>

#include "proto/worker/orders_generated.h"
#include "server/worker/tools/nvcc_steps.hpp"

namespace kiln::server {

/// Asks an nvcc and a host compiler, which may be empty, what they consist of. No user's text is
/// involved. Whatever is wrong with them becomes the description's `problem`.
orders::NvccT describe_nvcc(const std::string& program, const std::string& host_compiler);

/// The steps for a file named `kiln.cu`, whose intermediate files are in `folder`. nvcc makes files
/// of its own there too. `options` must be plain words, since they reach a shell.
NvccSteps ask_for_steps(const orders::NvccT& nvcc, const Words& options, const std::string& folder);

}  // namespace kiln::server
