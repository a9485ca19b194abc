#include "server/daemon/toolchain/program_builds.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "proto/wire/endpoint.hpp"
#include "server/daemon/toolchain/choice.hpp"

namespace kiln::server {

ToolchainPtr ProgramBuilds::find(const proto::NvrtcCall& call, bool may_load) {
  if (const auto known = known_.find(call.build); known != known_.end()) return known->second;

  auto toolchain = std::make_shared<Toolchain>();
  toolchain->build = call.build;
  toolchain->serves_calls = true;
  toolchain->version = call.version;
  toolchain->identity =
      Hasher().add(proto::release()).add(proto::source_digest()).add(call.build).finish();

  const auto state = toolchains_.state();
  const auto own = std::ranges::find(state->usable, call.build, &Toolchain::build);
  if (own == state->usable.end() && !may_load) return toolchain;
  const Toolkit named{.nvrtc = call.library, .builtins = call.builtins, .include_dirs = {}};
  const Toolkit& toolkit = own != state->usable.end() ? (*own)->toolkit : named;
  for (const std::string& path : {toolkit.nvrtc, toolkit.builtins}) {
    const auto stamp = path.starts_with('/') ? stamp_of(path) : std::nullopt;
    if (!stamp) return toolchain;
    toolchain->versions[path] = {*stamp};
  }
  toolchain->toolkit = toolkit;
  if (own != state->usable.end()) toolchain->version = (*own)->version;
  return known_[call.build] = toolchain;
}

void ProgramBuilds::move_to(std::string_view pin, proto::NvrtcCall& call) const {
  const auto state = toolchains_.state();
  for (const ToolchainPtr& toolchain : state->usable) {
    if (!matches_pin(toolchain->name(), pin)) continue;
    call.build = toolchain->build;
    call.version = toolchain->version;
    return;
  }
  throw Error(ErrorCode::not_found, concat("The daemon has no NVRTC ", pin,
                                           ". Name its toolkit with kilnd's --toolkit."));
}

}  // namespace kiln::server
