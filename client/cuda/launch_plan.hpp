#pragma once

#include "base/text.hpp"
#include "client/cuda/loaded.hpp"

namespace kiln::client::cuda {

using LoadedKernel = detail::Access::State<Kernel>;

template <class... Parts>
[[noreturn, gnu::cold]] void refuse_launch(const KernelInfo& kernel, const Parts&... parts) {
  throw Error(ErrorCode::invalid_launch, concat("Cannot launch ", kernel.name, ": ", parts...));
}

/// The cluster that a launch gets unless it names one; not given if there is none.
Dim3 default_cluster(const KernelInfo& kernel, const LaunchDefaults& defaults);

/// A LaunchConfig with its defaults filled in, checked, and in the driver's form. The kernel's
/// context must be current. Each step throws Error rather than let the driver fail obscurely, or
/// worse, succeed wrongly.
class LaunchPlan {
 public:
  /// Settles the shape of a block and a cluster, and opts the kernel in to what that needs.
  /// `stream` replaces that of `config`.
  LaunchPlan(LoadedKernel& kernel, const LaunchDefaults& defaults, const LaunchConfig& config,
             CUstream_st* stream);
  LaunchPlan(const LaunchPlan&) = delete;
  LaunchPlan& operator=(const LaunchPlan&) = delete;

  [[nodiscard]] Occupancy occupancy() const;

  /// Settles the rest, and queues the kernel.
  void launch(const void* const* arguments);

  /// Lets the kernel use `bytes` of dynamic shared memory.
  static void allow_shared_bytes(LoadedKernel& kernel, std::size_t bytes);

 private:
  static constexpr std::size_t max_extra_attributes = 12;

  void set_block(Dim3 block);
  void set_cluster(Dim3 cluster);
  void set_grid();
  void make_cooperative();
  void add_extra_attributes();
  void add(LaunchAttribute::Id id, Dim3 value);

  LoadedKernel& kernel_;
  const LaunchConfig& config_;
  Dim3 cluster_ = 1;
  bool is_clustered_ = false;  // Even in clusters of one, a device holds fewer blocks.
  Launch launch_;
  std::array<LaunchAttribute, max_extra_attributes + 3> attributes_;  // Unset beyond the count.
};

}  // namespace kiln::client::cuda
