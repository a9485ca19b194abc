#include "server/compile/zygote.hpp"

#include <sys/socket.h>

#include "server/log.hpp"
#include "server/worker/channel.hpp"

namespace kiln::server {

Zygote::Zygote(const Toolchain& toolchain) {
  const Toolkit& toolkit = toolchain.toolkit;
  auto [ours, theirs] = proto::socket_pair(SOCK_SEQPACKET);
  control_ = std::move(ours);
  program_.emplace(std::vector<std::string>{"serve", toolkit.nvrtc, toolkit.builtins},
                   theirs.get());

  orders::CompilerT compiler;
  try {
    compiler = unpack<orders::CompilerT>(program_->answer());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::worker_crashed) throw;
    log::warn(error.what());
    throw ZygoteLost();
  }
  if (!toolchain.still_holds(std::vector{toolkit.nvrtc, toolkit.builtins}))
    throw ToolchainChanged();
  if (!compiler.problem.empty()) {
    throw Error(ErrorCode::internal,
                proto::concat("Cannot use ", toolkit.nvrtc, ": ", compiler.problem));
  }
  spare_.emplace(control_.get());
}

Fork Zygote::take_fork() {
  const std::scoped_lock lock(mutex_);
  Fork fork = spare_ && spare_->is_alive() ? std::move(*spare_) : Fork(control_.get());
  spare_.emplace(control_.get());
  return fork;
}

}  // namespace kiln::server
