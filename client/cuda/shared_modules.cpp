#include "client/cuda/shared_modules.hpp"

#include <algorithm>
#include <map>

#include "client/core/per_process.hpp"

namespace kiln::client::cuda {
namespace {

using LoadedModule = detail::Access::State<Module>;

constexpr std::size_t max_modules = 256;

// Whether unloading it could lose the value of a variable, or a function that a caller holds.
bool is_irreplaceable(const LoadedModule& module) {
  return (module.gave_function ||
          !std::ranges::all_of(module.artifact.kernels(), &KernelInfo::stateless)) &&
         module.has_context();
}

class Registry {
 public:
  std::shared_ptr<LoadedModule> get(const Artifact& artifact, const Context& context) {
    const std::pair name(context.id, artifact.key());
    {
      const std::scoped_lock lock(mutex_);
      if (auto loaded = modules_[name].lock()) return loaded;
    }
    // Loading PTX can take seconds, so it is done unlocked. If two threads race, one copy is
    // dropped.
    auto fresh = std::make_shared<LoadedModule>(artifact, context);
    const std::scoped_lock lock(mutex_);
    if (auto loaded = modules_[name].lock()) return loaded;
    modules_[name] = fresh;
    if (modules_.size() >= sweep_at_) {
      std::erase_if(modules_, [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = 2 * modules_.size();
    }
    return fresh;
  }

 private:
  std::mutex mutex_;
  std::map<std::pair<unsigned long long, std::string>, std::weak_ptr<LoadedModule>> modules_;
  std::size_t sweep_at_ = 0;
};

// Never destroyed, so that clients in static objects can outlive it.
Registry& registry() {
  static auto& instance = *new PerProcess<Registry>;
  return instance.get();
}

}  // namespace

Kernel SharedModules::kernel(const Artifact& artifact, const Context& context) {
  const auto loaded = registry().get(artifact, context);
  // Before the module is held, so that a failure gives its device memory back.
  const Kernel only = detail::Access::make<Module>(loaded, artifact).kernel();

  std::list<Hold> surplus;  // Unloading waits for the device, so it comes after the unlocking.
  const std::scoped_lock lock(mutex_);
  const auto place = places_.find(loaded.get());
  const bool is_new = place == places_.end();
  if (is_new) {
    holds_.push_front(std::make_shared<std::shared_ptr<Loaded>>(loaded));
    places_.emplace(loaded.get(), holds_.begin());
  } else {
    holds_.splice(holds_.begin(), holds_, place->second);
  }
  std::shared_ptr<detail::Access::State<Kernel>> held(holds_.front(),
                                                      detail::Access::state(only).get());
  if (is_new) surplus = take_surplus();
  return detail::Access::make<Kernel>(std::move(held), artifact);
}

// One that must stay goes to the front. Stopping at the second keeps a request's cost constant, and
// still goes round the list faster than it grows.
std::list<SharedModules::Hold> SharedModules::take_surplus() {
  std::list<Hold> surplus;
  for (int stayed = 0; holds_.size() > max_modules && stayed < 2;) {
    const auto oldest = std::prev(holds_.end());
    if (oldest->use_count() > 1 || is_irreplaceable(***oldest)) {
      holds_.splice(holds_.begin(), holds_, oldest);
      ++stayed;
    } else {
      places_.erase((*oldest)->get());
      surplus.splice(surplus.end(), holds_, oldest);
    }
  }
  return surplus;
}

}  // namespace kiln::client::cuda
