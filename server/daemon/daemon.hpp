#pragma once

#include "server/daemon/archives.hpp"
#include "server/daemon/socket_file.hpp"
#include "server/metrics/listener.hpp"

namespace kiln::server {

/// Serves on `socket` until a signal, a Stop request or the idle limit. It then gives up the
/// socket, answers the requests in hand and returns. A second signal cancels those.
void run_daemon(const Settings& settings, Archives& archives, SocketFile& socket,
                std::optional<Listener> metrics);

}  // namespace kiln::server
