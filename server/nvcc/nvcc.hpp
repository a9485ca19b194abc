#pragma once

#include "server/worker/file_watch.hpp"
#include "server/worker/orders_generated.h"

namespace kiln::server {

/// Confines this process and those that it starts, and has nvcc compile the order. The working
/// folder must be the order's. It fills the report's outputs, or says how a program died. Gives
/// each step's command as a line.
std::vector<std::string> compile_with_nvcc(const orders::OrderT& order, FileWatch& watch,
                                           orders::ReportT& report);

}  // namespace kiln::server
