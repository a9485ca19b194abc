#pragma once

#include <memory>
#include <vector>

#include "proto/source/source_set.hpp"
#include "server/worker/orders_generated.h"

namespace kiln::server {

using DeclaredKernels = std::vector<std::unique_ptr<orders::DeclaredKernelT>>;

/// For messages only: it goes by the text, so it ignores `#if` and misses what macros declare.
DeclaredKernels declared_kernels(const proto::SourceSet& sources);

}  // namespace kiln::server
