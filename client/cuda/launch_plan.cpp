#include "client/cuda/launch_plan.hpp"

#include <cstring>
#include <span>

namespace kiln::client::cuda {
namespace {

// The same on every GPU that Kiln supports.
constexpr Dim3 largest_grid(0x7fffffff, 65535, 65535);
constexpr Dim3 largest_block(1024, 1024, 64);
constexpr std::uint32_t largest_portable_cluster = 8;

std::string show(const Dim3& extent) {
  return extent.y == 1 && extent.z == 1 ? concat(extent.x)
                                        : concat(extent.x, "x", extent.y, "x", extent.z);
}

bool fits(const Dim3& extent, const Dim3& most) {
  return extent.x > 0 && extent.y > 0 && extent.z > 0 && extent.x <= most.x && extent.y <= most.y &&
         extent.z <= most.z;
}

const char* what_limits_threads(const LoadedKernel& kernel) {
  if (kernel.max_threads == largest_block.x) return "any block can hold.";
  if (kernel.max_threads == kernel.info->max_threads) return "its __launch_bounds__ allow.";
  return "the device can run with this kernel's registers.";
}

// Why code lacks a feature that a launch needs: the device, the target or the request.
std::string why_absent(const LoadedKernel& kernel, int first_capability) {
  const proto::Device& device = kernel.module->context.device;
  if (device.capability < first_capability)
    return concat(proto::describe(device), " has none (sm_", first_capability, " or newer does).");
  return concat("this code was built for ", kernel.module->artifact.target(),
                " without that feature.");
}

}  // namespace

Dim3 default_cluster(const KernelInfo& kernel, const LaunchDefaults& defaults) {
  return kernel.cluster.given() ? kernel.cluster : defaults.cluster;
}

// NOLINTNEXTLINE(*-member-init): clearing a kilobyte of attributes would slow every launch.
LaunchPlan::LaunchPlan(LoadedKernel& kernel, const LaunchDefaults& defaults,
                       const LaunchConfig& config, CUstream_st* stream)
    : kernel_(kernel), config_(config) {
  launch_.stream = stream;
  launch_.attributes = attributes_.data();
  const Dim3& usual_block = kernel.info->block.given() ? kernel.info->block : defaults.block;
  set_block(config.block.given() ? config.block : usual_block);
  const std::size_t shared_bytes = config.shared_bytes.value_or(defaults.shared_bytes);
  allow_shared_bytes(kernel, shared_bytes);
  launch_.shared_bytes = static_cast<std::uint32_t>(shared_bytes);
  if (const Dim3 cluster =
          config.cluster.given() ? config.cluster : default_cluster(*kernel.info, defaults);
      cluster.given()) {
    set_cluster(cluster);
  }
}

void LaunchPlan::set_block(Dim3 block) {
  const KernelInfo& info = *kernel_.info;
  if (!block.given()) refuse_launch(info, "no block size was given, and it has no default.");
  if (info.block.given() && block != info.block) {
    refuse_launch(info, "its __block_size__ fixes the block at ", show(info.block), ", not ",
                  show(block), ". Leave the block out, and give the grid in blocks.");
  }
  if (!fits(block, largest_block))
    refuse_launch(info, "a block of ", show(block), " is empty, or beyond the most, ",
                  show(largest_block), ".");
  if (block.count() > kernel_.max_threads) {
    refuse_launch(info, "a block of ", show(block), " threads is more than the ",
                  kernel_.max_threads, " that ", what_limits_threads(kernel_));
  }
  launch_.block = block;
}

void LaunchPlan::allow_shared_bytes(LoadedKernel& kernel, std::size_t bytes) {
  if (bytes <= kernel.allowed_shared_bytes.load(std::memory_order_acquire)) return;
  auto& module = *kernel.module;
  const std::uint32_t most = module.context.shared_bytes_per_block - kernel.static_shared_bytes;
  if (bytes > most) {
    refuse_launch(*kernel.info, bytes, " bytes of dynamic shared memory are more than the ", most,
                  " that ", proto::describe(module.context.device), " has left beside its ",
                  kernel.static_shared_bytes, " static ones.");
  }
  const std::scoped_lock lock(module.mutex);
  if (bytes <= kernel.allowed_shared_bytes) return;
  module.driver.check(module.driver.set_function_attribute(
                          kernel.function, max_dynamic_shared_bytes, static_cast<int>(bytes)),
                      "opt in to more shared memory");
  kernel.allowed_shared_bytes = static_cast<std::uint32_t>(bytes);
}

void LaunchPlan::set_cluster(Dim3 cluster) {
  const KernelInfo& info = *kernel_.info;
  auto& module = *kernel_.module;
  if (!fits(cluster, largest_block))
    refuse_launch(info, show(cluster), " is not a cluster's size.");
  if (info.cluster.given() && cluster != info.cluster) {
    refuse_launch(info, "its ",
                  info.grid_in_clusters ? "__block_size__ fixes" : "__cluster_dims__ fix",
                  " the cluster at ", show(info.cluster), ", not ", show(cluster), ".");
  }
  // A launch with no cluster means the same, and starts small blocks a fifth faster.
  if (cluster.count() == 1 && !info.cluster.given()) return;
  if (!module.has_clusters && !info.cluster.given()) {
    refuse_launch(info, "a cluster of ", show(cluster), " needs thread-block clusters, and ",
                  why_absent(kernel_, 90));
  }

  cluster_ = cluster;
  is_clustered_ = true;
  add(LaunchAttribute::cluster_extent, cluster);
  if (cluster.count() > largest_portable_cluster &&
      !kernel_.allows_large_clusters.load(std::memory_order_acquire)) {
    const std::scoped_lock lock(module.mutex);
    module.driver.check(
        module.driver.set_function_attribute(kernel_.function, allows_large_clusters, 1),
        "opt in to a non-portable cluster size");
    kernel_.allows_large_clusters = true;
  }
}

Occupancy LaunchPlan::occupancy() const {
  const auto& module = *kernel_.module;
  int blocks = 0;
  module.driver.check(
      module.driver.count_resident_blocks(
          &blocks, kernel_.function, static_cast<int>(launch_.block.count()), launch_.shared_bytes),
      "query the occupancy");
  Occupancy occupancy{.blocks_per_multiprocessor = static_cast<std::uint32_t>(blocks)};
  if (is_clustered_) {
    // A cluster cannot span groups of multiprocessors, so some of them stay unused.
    Launch probe = launch_;
    probe.grid = cluster_;
    probe.attribute_count = 1;  // The cluster's comes first.
    int clusters = 0;
    module.driver.check(module.driver.count_resident_clusters(&clusters, kernel_.function, &probe),
                        "query the occupancy of a cluster");
    occupancy.resident_blocks =
        static_cast<std::uint32_t>(static_cast<std::uint64_t>(clusters) * cluster_.count());
  } else {
    occupancy.resident_blocks = occupancy.blocks_per_multiprocessor *
                                module.context.multiprocessors_for(module.driver, launch_.stream);
  }
  return occupancy;
}

void LaunchPlan::launch(const void* const* arguments) {
  const auto& module = *kernel_.module;
  if (!config_.grid.given()) refuse_launch(*kernel_.info, "no grid was given.");
  if (config_.grid.x == 0 || config_.grid.y == 0 || config_.grid.z == 0) return;
  set_grid();
  if (config_.cooperative.value_or(kernel_.info->cooperative)) make_cooperative();
  // Code built without the feature has no instruction that waits for its predecessor.
  if (config_.dependent_launch && module.has_dependent_launch)
    add(LaunchAttribute::dependent_launch, 1);
  if (config_.attribute_count > 0) add_extra_attributes();

  if (const Result result = module.driver.launch(&launch_, kernel_.function, arguments, nullptr);
      result != 0) {
    module.driver.check(
        result, concat("launch ", kernel_.info->name, " with a grid of ", show(config_.grid),
                       ", a block of ", show(launch_.block),
                       cluster_.count() > 1 ? " and a cluster of " + show(cluster_) : ""));
  }
}

void LaunchPlan::set_grid() {
  const Dim3& grid = config_.grid;
  if (!fits(grid, largest_grid))
    refuse_launch(*kernel_.info, "a grid of ", show(grid), " is beyond the most, ",
                  show(largest_grid), ".");
  if (cluster_.count() > 1 &&
      (grid.x % cluster_.x != 0 || grid.y % cluster_.y != 0 || grid.z % cluster_.z != 0)) {
    refuse_launch(*kernel_.info, "the grid of ", show(grid), " blocks is not a multiple of ",
                  config_.cluster.given() ? "the" : "its default", " cluster of ", show(cluster_),
                  ".");
  }
  launch_.grid = kernel_.info->grid_in_clusters
                     ? Dim3(grid.x / cluster_.x, grid.y / cluster_.y, grid.z / cluster_.z)
                     : grid;
}

void LaunchPlan::make_cooperative() {
  const auto& module = *kernel_.module;
  if (!module.has_grid_sync)
    refuse_launch(*kernel_.info, "a cooperative launch needs grid sync, and ",
                  why_absent(kernel_, 60));
  if (!module.context.launches_cooperatively) {
    refuse_launch(*kernel_.info, "it needs a cooperative launch, which ",
                  proto::describe(module.context.device), " does not offer on this system.");
  }
  const std::uint32_t most = occupancy().resident_blocks;
  if (config_.grid.count() > most) {
    refuse_launch(
        *kernel_.info, "all ", config_.grid.count(),
        " blocks of a cooperative grid must be resident at once, and the largest grid that fits "
        "is ",
        most, ". Loop over the work, and size the grid with Kernel::occupancy.");
  }
  add(LaunchAttribute::cooperative, 1);
}

void LaunchPlan::add_extra_attributes() {
  if (config_.attributes == nullptr || config_.attribute_count > max_extra_attributes) {
    refuse_launch(*kernel_.info,
                  "`attributes` must point to `attribute_count` attributes, at most ",
                  max_extra_attributes, ".");
  }
  const auto extras =
      std::span(attributes_).subspan(launch_.attribute_count, config_.attribute_count);
  std::memcpy(extras.data(), config_.attributes, extras.size_bytes());
  for (const LaunchAttribute& extra : extras) {
    if (extra.id == LaunchAttribute::cooperative || extra.id == LaunchAttribute::cluster_extent ||
        extra.id == LaunchAttribute::dependent_launch) {
      refuse_launch(*kernel_.info, "launch attribute ", extra.id,
                    " has a field of its own in LaunchConfig, where it is checked.");
    }
  }
  launch_.attribute_count += static_cast<std::uint32_t>(extras.size());
}

void LaunchPlan::add(LaunchAttribute::Id id, Dim3 value) {
  attributes_.at(launch_.attribute_count++) = {.id = id, .value = {value.x, value.y, value.z}};
}

}  // namespace kiln::client::cuda
