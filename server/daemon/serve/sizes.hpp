#pragma once

#include "proto/wire/messages.hpp"

/// How large messages are.
namespace kiln::server {

/// Throws Error if a request's words pass their limits. The I/O thread works through those, so they
/// are checked first. SourceSet::validate does as much for the files.
void require_within_limits(const proto::Body& request);

/// About how much memory a reply takes while it waits to be sent.
std::size_t weight_of(const proto::Body& reply);

}  // namespace kiln::server
