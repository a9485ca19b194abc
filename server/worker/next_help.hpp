#pragma once

#include <memory>

#include "proto/source/source_set.hpp"
#include "server/worker/orders_generated.h"

namespace kiln::server {

/// The files of an order, from its folder.
proto::SourceEntries read_trees(const std::string& folder);

/// The help for an order whose compile gave `log` and no kernel; null if there is none. This parses
/// whatever a user sent, so it runs here, confined and under the compile's limits.
std::unique_ptr<orders::HelpT> next_help(const orders::OrderT& order, proto::SourceSet sources,
                                         std::string_view log);

}  // namespace kiln::server
