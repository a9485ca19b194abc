#pragma once

#include <memory>
#include <vector>

#include "proto/source/source_set.hpp"
#include "proto/worker/channel.hpp"

namespace kiln::server {

/// For messages only: it goes by the text, so it ignores `#if` and misses what macros declare.
proto::DeclaredKernels declared_kernels(const proto::SourceSet& sources);

}  // namespace kiln::server
