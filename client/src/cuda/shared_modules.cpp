#include "client/src/cuda/shared_modules.hpp"

#include <map>

#include "client/src/per_process.hpp"

namespace kiln::client::cuda {
namespace {

using LoadedModule = detail::Access::State<Module>;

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
    return fresh;
  }

 private:
  std::mutex mutex_;
  std::map<std::pair<unsigned long long, std::string>, std::weak_ptr<LoadedModule>> modules_;
};

// Never destroyed, so that clients in static objects can outlive it.
Registry& registry() {
  static auto& instance = *new PerProcess<Registry>;
  return instance.get();
}

}  // namespace

Kernel SharedModules::kernel(const Artifact& artifact, const Context& context) {
  auto loaded = registry().get(artifact, context);
  // Before the module is held, so that a failure gives its device memory back.
  Kernel only = detail::Access::make<Module>(loaded, artifact).kernel();
  const std::scoped_lock lock(mutex_);
  held_.insert(std::move(loaded));
  return only;
}

}  // namespace kiln::client::cuda
