#pragma once

#include "proto/worker/orders_generated.h"
#include "server/worker/sandbox/file_watch.hpp"

namespace kiln::server {

/// Confines this process and those that it starts, and has nvcc compile the order. The working
/// folder must be the order's. It fills the report's outputs, or says how a program died. Gives
/// each step's command as a line.
std::vector<std::string> compile_with_nvcc(const orders::OrderT& order, FileWatch& watch,
                                           orders::ReportT& report);

}  // namespace kiln::server
