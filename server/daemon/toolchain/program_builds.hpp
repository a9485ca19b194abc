#pragma once

#include <map>

#include "proto/wire/messages.hpp"
#include "server/daemon/toolchain/toolchains.hpp"

namespace kiln::server {

/// The builds of NVRTC with which the daemon serves programs' own calls. For one thread.
class ProgramBuilds {
 public:
  explicit ProgramBuilds(Toolchains& toolchains) : toolchains_(toolchains) {}

  /// The toolchain for `call`. Its library is one that the daemon has already, or else, if the
  /// daemon `may_load` that, the one that the call names. With no library it serves only hits.
  ToolchainPtr find(const proto::NvrtcCall& call, bool may_load);

  /// Makes `call` one of the daemon's own NVRTC of that version. Throws Error if there is none.
  void move_to(std::string_view pin, proto::NvrtcCall& call) const;

  /// For a toolchain whose library has changed, or was not the build that it was said to be.
  void forget(const Toolchain& toolchain) { known_.erase(toolchain.build); }

 private:
  Toolchains& toolchains_;
  std::map<std::string, ToolchainPtr> known_;
};

}  // namespace kiln::server
