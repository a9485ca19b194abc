#pragma once

#include "proto/worker/orders_generated.h"

namespace kiln::server {

/// Asks the CUDA driver for its devices. It initialises CUDA, so call it in a short-lived process.
orders::DevicesT detect_devices();

}  // namespace kiln::server
