#include "server/daemon/workers/fork_server.hpp"

#include <sys/socket.h>

#include "proto/worker/channel.hpp"
#include "server/daemon/process/log.hpp"

namespace kiln::server {

ForkServer::ForkServer(const Toolchain& toolchain) {
  const Toolkit& toolkit = toolchain.toolkit;
  auto [ours, theirs] = socket_pair(SOCK_SEQPACKET);
  control_ = std::make_shared<const Descriptor>(std::move(ours));
  program_.emplace(std::vector<std::string>{"serve", toolkit.nvrtc, toolkit.builtins},
                   theirs.get());

  try {
    compiler_ = proto::unpack<orders::CompilerT>(program_->answer());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::worker_crashed) throw;
    log::warn(error.what());
    throw ForkServerLost();
  }
  if (!toolchain.still_holds(std::vector{toolkit.nvrtc, toolkit.builtins}))
    throw ToolchainChanged();
  if (!compiler_.problem.empty()) {
    throw Error(ErrorCode::internal, concat("Cannot use ", toolkit.nvrtc, ": ", compiler_.problem));
  }
  if (toolchain.serves_calls &&
      toolchain.build != concat(compiler_.build_id, '+', compiler_.builtins_id)) {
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
