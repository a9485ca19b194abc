#pragma once

#include <kiln/request.hpp>
#include <kiln/tuner.hpp>

#include "client/core/connection_pool.hpp"
#include "client/core/per_process.hpp"

namespace kiln::client::tune {

/// A client's connections, which its tuners use too and may outlive it with.
using SharedConnections = std::shared_ptr<PerProcess<ConnectionPool>>;

/// See Client::autotune.
Tuner make_tuner(const Address& address, SharedConnections connections, const Request& request,
                 const Space& space, const TuneOptions& options);

}  // namespace kiln::client::tune
