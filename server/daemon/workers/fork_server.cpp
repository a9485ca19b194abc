#include "server/daemon/workers/fork_server.hpp"

#include <sys/socket.h>

#include "proto/worker/channel.hpp"
#include "server/daemon/process/log.hpp"

namespace kiln::server {

ForkServer::ForkServer(const Toolchain& toolchain, bool links) {
  const Toolkit& toolkit = toolchain.toolkit;
  auto [ours, theirs] = socket_pair(SOCK_SEQPACKET);
  control_ = std::make_shared<const Descriptor>(std::move(ours));
  const std::vector<std::string> libraries =
      links ? std::vector{toolkit.linker} : std::vector{toolkit.nvrtc, toolkit.builtins};
  std::vector<std::string> arguments = {links ? "link" : "serve"};
  arguments.insert(arguments.end(), libraries.begin(), libraries.end());
  program_.emplace(std::move(arguments), theirs.get());

  try {
    compiler_ = proto::unpack<orders::CompilerT>(program_->answer());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::worker_crashed) throw;
    log::warn(error.what());
    throw ForkServerLost();
  }
  toolchain.require_unchanged(libraries);
  const bool is_its_build = links || toolchain.build == compiler_.build;
  if (!is_its_build && !toolchain.serves_calls) throw ToolchainChanged();
  if (!compiler_.problem.empty()) {
    throw Error(ErrorCode::internal,
                concat("Cannot use ", libraries.front(), ": ", compiler_.problem));
  }
  if (!is_its_build) {
    throw Error(ErrorCode::not_found,
                concat("The daemon's ", toolkit.nvrtc, " is not the program's build of NVRTC."));
  }
  spare_.emplace(control_);
}

Worker ForkServer::take_worker() {
  const std::scoped_lock lock(mutex_);
  Worker worker = spare_ && spare_->is_alive() ? std::move(*spare_) : Worker(control_);
  spare_.emplace(control_);
  return worker;
}

}  // namespace kiln::server
