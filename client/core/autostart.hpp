#pragma once

#include "client/core/address.hpp"

namespace kiln::client {

/// Starts a daemon at `address`, unless another process gets there first. Returns once one has
/// listened. Throws Error, with what kilnd said, if it cannot start.
void start_daemon(const Address& address, Deadline deadline);

}  // namespace kiln::client
