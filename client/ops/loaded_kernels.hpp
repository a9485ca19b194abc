#pragma once

#include <map>
#include <mutex>
#include <string_view>

#include <kiln/ops.hpp>
#include <kiln/workspaces.hpp>

// Like all of client/ops, this uses the public client alone.

/// The kernels and workspaces that an Ops has loaded so far.
class __attribute__((visibility("hidden"))) kiln::Ops::State {
 public:
  /// A kernel, and what its default launch allows.
  struct Loaded {
    Kernel kernel;
    std::uint32_t resident_blocks = 0;
    std::uint32_t largest_cluster = 1;
    bool has_pairs = false;  ///< As `Pair` in numbers.cuh.
    bool waits = false;      ///< For the kernel before it, as stream_order.cuh does.
  };

  State(const Client& client, OpsOptions options);

  /// `name` and `define` are literals. The result lives as long as this does.
  const Loaded& kernel(std::string_view name, detail::Element type, std::string_view define = {});

  [[nodiscard]] const Workspaces& workspaces() const { return workspaces_; }

  /// The kernel that zeroes 64-bit words.
  [[nodiscard]] const Loaded& clear() const { return clear_; }

 private:
  using KernelName = std::tuple<std::string_view, detail::Element, std::string_view>;

  [[nodiscard]] Request request_for(std::string_view name) const;
  [[nodiscard]] Loaded load(const Request& request) const;

  const Client& client_;
  OpsOptions options_;
  Loaded clear_;
  Workspaces workspaces_;

  std::mutex mutex_;
  std::map<KernelName, Loaded> kernels_;
};
