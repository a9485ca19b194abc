#pragma once

#include <string>

#include "proto/worker/orders_generated.h"

/// What changes for NVRTC when an order makes or uses a precompiled header.
namespace kiln::server {

std::string pch_option(const orders::OrderT& order);

/// The main file's text, with the order's prefix in place of its own.
std::string with_prefix(const orders::OrderT& order, std::string source);

/// Takes NVRTC's line about the precompiled header out of the log, and says whether it was there.
/// `name` is the main file's, as NVRTC knows it.
bool take_pch_line(const orders::OrderT& order, std::string_view name, std::string& log);

}  // namespace kiln::server
