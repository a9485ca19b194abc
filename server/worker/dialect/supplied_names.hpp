#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proto/source/source_set.hpp"
#include "proto/worker/orders_generated.h"

namespace kiln::server {

/// nvcc declares many names unasked, such as `uint32_t` and `std::min`. A source for NVRTC may
/// declare them itself, and as something else, so they are supplied only to a source that lacks
/// them. In the same way the prelude's constants, such as `M_PI`, yield to a source that declares
/// them. What only the name `expressions` use is supplied too.
///
/// Changes `dialect` for the compile of `sources` that failed with the tidied `log`. Gives a note
/// on what it did, or nothing if the errors are of another kind.
std::string amend_names(orders::DialectT& dialect, const proto::SourceSet& sources,
                        std::span<const std::string> expressions, std::string_view log);

}  // namespace kiln::server
