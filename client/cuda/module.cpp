#include <algorithm>

#include "base/text.hpp"
#include "client/core/per_process.hpp"
#include "client/cuda/arguments.hpp"
#include "client/cuda/loaded.hpp"

namespace kiln {
namespace {

using client::cuda::ContextScope;

bool has_feature(const Artifact& artifact, std::string_view name) {
  return std::ranges::find(artifact.features(), name) != artifact.features().end();
}

// Client::compile builds a target that is spelled out with no regard for any device or driver.
void require_loadable(const Artifact& artifact, const proto::Device& device) {
  if (artifact.format() != Format::cubin && artifact.format() != Format::ptx) {
    throw Error(ErrorCode::invalid_argument,
                "An object cannot be loaded. Link it first, or leave out the request's emit.");
  }
  const auto target = proto::Target::parse(artifact.target());
  proto::require_runs_on(target, device);
  const int version = proto::parse_cuda_version(artifact.toolchain());
  if (proto::driver_loads(device, version, target.format)) return;
  throw Error(ErrorCode::unsupported_target,
              proto::driver_too_old(device, version, target) +
                  " Update the driver, or use Client::load, which picks a toolchain to suit it.");
}

// The index of the one kernel or variable that `name` stands for. An empty name matches them all.
template <class Info>
std::size_t index_of(const std::vector<Info>& infos, std::string_view name, std::string_view kind) {
  std::vector<std::string> names;
  std::vector<std::string> matches;
  std::size_t index = 0;
  for (const Info& info : infos) {
    if (info.symbol == name) return names.size();
    if (name.empty() || without_spaces(info.name) == without_spaces(name)) {
      index = names.size();
      matches.push_back(name.empty() ? info.name : info.symbol);
    }
    names.push_back(info.name);
  }
  if (matches.size() == 1) return index;
  if (matches.empty()) {
    throw Error(ErrorCode::not_found,
                concat("The module has no ", kind, " named '", name, "'. It has ",
                       names.empty() ? "none" : join(names, ", "), "."));
  }
  throw Error(ErrorCode::invalid_argument,
              concat("There are ", matches.size(), " ", kind, "s", name.empty() ? "" : " named ",
                     name, ". Name one of ", join(matches, ", "), "."));
}

client::cuda::DeviceAddress checked_address(const Variable& variable, std::string_view name,
                                            std::size_t size) {
  if (size > variable.size) {
    throw Error(ErrorCode::invalid_argument,
                concat(name, " has ", variable.size, " bytes, so ", size, " cannot be copied."));
  }
  return reinterpret_cast<client::cuda::DeviceAddress>(variable.address);
}

}  // namespace

Module::State::State(Artifact code, client::cuda::Context where)
    : driver(client::cuda::Driver::load()),
      context(std::move(where)),
      artifact(std::move(code)),
      generation(client::fork_generation()),
      has_clusters(has_feature(artifact, "clusters")),
      has_grid_sync(has_feature(artifact, "grid_sync")),
      has_dependent_launch(has_feature(artifact, "dependent_launch")) {
  require_loadable(artifact, context.device);
  for (const KernelInfo& info : artifact.kernels()) {
    auto& kernel = kernels.emplace_back();
    kernel.module = this;
    kernel.info = &info;
  }
  client::cuda::Owned::release_orphans();
  if (const int result = driver.load_module(&handle, artifact.code().data()); result != 0) {
    driver.check(result, concat("load ", artifact.target(), " code from NVRTC ",
                                artifact.toolchain(), " on ", proto::describe(context.device)));
  }
  owner.emplace(context, handle);
}

bool Module::State::has_context() const {
  return client::cuda::context_exists(driver, context.handle, context.id);
}

void Module::State::require_usable() const {
  if (generation != client::fork_generation()) {
    throw Error(ErrorCode::forked,
                "This kernel was loaded before a fork, and CUDA cannot be used in the child. "
                "Fork before the first use of CUDA, or start the child with exec.");
  }
  // The driver reuses handles, so a stale one could name another kernel by now.
  if (!has_context()) {
    throw Error(ErrorCode::driver,
                "The CUDA context that this kernel was loaded in has been destroyed, as by "
                "cudaDeviceReset. Ask the client for the kernel again.");
  }
}

Module::Module(const Artifact& artifact)
    : Module(std::make_shared<State>(artifact, client::cuda::Context::current_or_primary()),
             artifact) {}

Kernel Module::kernel(std::string_view name) const {
  state_->require_usable();
  auto& kernel = state_->kernels[index_of(artifact_.kernels(), name, "kernel")];
  const std::scoped_lock lock(state_->mutex);
  if (kernel.function == nullptr) kernel.find_function();
  return detail::Access::make<Kernel>(
      std::shared_ptr<detail::Access::State<Kernel>>(state_, &kernel), artifact_);
}

Variable Module::variable(std::string_view name) const {
  state_->require_usable();
  const VariableInfo& info =
      artifact_.variables()[index_of(artifact_.variables(), name, "variable")];
  const ContextScope scope(state_->driver, state_->context.handle);
  client::cuda::DeviceAddress address = 0;
  std::size_t size = 0;
  state_->driver.check(
      state_->driver.get_variable(&address, &size, state_->handle, info.symbol.c_str()),
      "find " + info.name);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return {.address = reinterpret_cast<void*>(address), .size = size, .kind = info.kind};
}

void Module::write(std::string_view name, const void* bytes, std::size_t size) const {
  const auto address = checked_address(variable(name), name, size);
  const ContextScope scope(state_->driver, state_->context.handle);
  const std::string action = concat("write ", name);
  state_->driver.check(state_->driver.copy_to_device(address, bytes, size), action);
  // The copy can return while still staged, and a non-blocking stream would not wait for it.
  state_->driver.check(state_->driver.synchronize_stream(nullptr), action);
}

void Module::read(std::string_view name, void* bytes, std::size_t size) const {
  const auto address = checked_address(variable(name), name, size);
  const ContextScope scope(state_->driver, state_->context.handle);
  state_->driver.check(state_->driver.copy_to_host(bytes, address, size), concat("read ", name));
}

std::size_t Module::whole_size(std::string_view name, detail::Argument type) const {
  const VariableInfo& info =
      artifact_.variables()[index_of(artifact_.variables(), name, "variable")];
  if (type.size != info.size) {
    throw Error(
        ErrorCode::invalid_argument,
        concat(name, " has ", info.size, " bytes, but the host's type has ", type.size, "."));
  }
  if (client::cuda::kinds_clash(type.kind, info.kind)) {
    throw Error(
        ErrorCode::invalid_argument,
        concat(name, " is ", client::cuda::words_for(info.kind), ", but the host's type is ",
               client::cuda::words_for(type.kind), ". Values are not converted."));
  }
  return type.size;
}

}  // namespace kiln
