#include "client/ops/loaded_kernels.hpp"

#include <algorithm>
#include <array>

namespace kiln {
namespace {

// In the order of detail::Element.
constexpr auto type_names = std::to_array<std::string_view>(
    {"", "float", "double", "half", "bfloat16", "uint8", "int32", "int64"});

// A device that is divided, or has few multiprocessors, may hold no cluster of the larger sizes.
std::uint32_t largest_cluster_of(const Kernel& kernel) {
  if (kernel.default_cluster().count() == 1) return 1;
  std::uint32_t size = 16;
  for (; size > 1; size /= 2) {
    try {
      if (kernel.occupancy({.cluster = size}).resident_blocks > 0) break;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::driver) throw;
    }
  }
  return size;
}

}  // namespace

Ops::State::State(const Client& client, OpsOptions options)
    : client_(client),
      options_(std::move(options)),
      clear_(load(request_for("workspace"))),
      workspaces_(clear_.kernel, "workspace") {}

Request Ops::State::request_for(std::string_view name) const {
  return {.source = Source::library("builtin:" + std::string(name)),
          .target = options_.target,
          .without = options_.without};
}

Ops::State::Loaded Ops::State::load(const Request& request) const {
  Loaded loaded{.kernel = client_.kernel(request)};
  loaded.waits =
      loaded.kernel.artifact().code().find("waits_for_earlier_kernel") != std::string_view::npos;
  return loaded;
}

// Loading is done unlocked, so that no call waits for another's compile. Of two, one is dropped.
const Ops::State::Loaded& Ops::State::kernel(std::string_view name, detail::Element type,
                                             std::string_view define) {
  const KernelName key(name, type, define);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = kernels_.find(key); found != kernels_.end()) return found->second;
  }
  const ContextGuard context(clear_.kernel);
  Request request = request_for(name);
  request.defines.push_back("TYPE=" + std::string(type_names.at(static_cast<std::size_t>(type))));
  if (!define.empty()) request.defines.emplace_back(define);
  Loaded loaded = load(request);
  loaded.resident_blocks = loaded.kernel.occupancy({.cluster = 1}).resident_blocks;
  loaded.largest_cluster = largest_cluster_of(loaded.kernel);
  loaded.has_pairs = std::ranges::count(loaded.kernel.artifact().features(), "bf16") > 0;
  const std::scoped_lock lock(mutex_);
  return kernels_.try_emplace(key, std::move(loaded)).first->second;
}

}  // namespace kiln
