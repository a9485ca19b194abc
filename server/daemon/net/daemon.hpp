#pragma once

#include "server/daemon/metrics/listener.hpp"
#include "server/daemon/net/socket_file.hpp"
#include "server/daemon/serve/archives.hpp"

namespace kiln::server {

/// Serves on `socket` until a signal, a Stop request or the idle limit. It then gives up the
/// socket, answers the requests in hand and returns. A second signal cancels those.
void run_daemon(const Settings& settings, Archives& archives, SocketFile& socket,
                std::optional<Listener> metrics);

}  // namespace kiln::server
