#include "server/target/toolchains.hpp"

#include <algorithm>
#include <future>

#include "server/log.hpp"

namespace kiln::server {

Toolchains::Toolchains(std::vector<std::string> named, bool search)
    : named_(std::move(named)), search_(search) {
  identify(installed());
}

std::shared_ptr<const Toolchains::State> Toolchains::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

void Toolchains::replace(const Toolchain& stale) {
  const std::scoped_lock lock(searching_);
  const auto now = state();
  if (std::ranges::find(now->usable, &stale, &ToolchainPtr::get) == now->usable.end()) return;
  log::warn("The files of NVRTC ", stale.name(),
            " or Kiln's headers have changed; identifying them again");
  identify(installed());
}

std::shared_ptr<const Toolchains::State> Toolchains::find_new() {
  const std::scoped_lock lock(searching_);
  if (std::vector<Toolkit> now = installed(); now != toolkits_) identify(std::move(now));
  return state();
}

std::vector<Toolkit> Toolchains::installed() const {
  std::vector<std::string> prefixes = named_;
  if (search_) std::ranges::move(usual_prefixes(), std::back_inserter(prefixes));
  return find_toolkits(prefixes);
}

void Toolchains::identify(std::vector<Toolkit> toolkits) {
  toolkits_ = std::move(toolkits);
  std::vector<std::future<ToolchainPtr>> pending;
  for (const Toolkit& toolkit : toolkits_) {
    pending.push_back(std::async(std::launch::async, Toolchain::identify, toolkit));
  }

  auto found = std::make_shared<State>();
  for (std::future<ToolchainPtr>& each : pending) {
    try {
      const Toolchain& toolchain = *found->usable.emplace_back(each.get());
      log::info("Toolchain ", toolchain.name(), ": ", toolchain.toolkit.nvrtc);
    } catch (const Error& error) {
      log::warn(found->problems.emplace_back(error.what()));
    }
  }
  const std::scoped_lock lock(mutex_);
  state_ = std::move(found);
}

}  // namespace kiln::server
