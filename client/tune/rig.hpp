#pragma once

#include <deque>
#include <functional>

#include <kiln/module.hpp>
#include <kiln/request.hpp>
#include <kiln/tuner.hpp>

#include "base/descriptor.hpp"
#include "client/cuda/capture.hpp"
#include "client/cuda/owned.hpp"

namespace kiln::client::tune {

using cuda::DeviceAddress;

/// Thrown when the GPU has faulted or hung, and so is of no further use to this process.
struct Wreck : std::exception {
  Wreck(Trial::Outcome how, std::string why) : outcome(how), detail(std::move(why)) {}

  Trial::Outcome outcome;
  std::string detail;
};

/// A search's use of the GPU: its memory, its clock and its own kernels, all on the caller's
/// stream. The context must stay current. A call that waits throws Wreck.
class Rig {
 public:
  /// The text of kernels.cuh.
  static Source source();

  /// `kernels` is `source`, compiled. `while_stuck` is called during a launch that takes long.
  Rig(const Artifact& kernels, CUstream_st* stream, const TuneOptions& options,
      std::function<void()> while_stuck);
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  /// It lasts as long as the rig.
  DeviceAddress allocate(std::size_t bytes);

  /// The same, and once only. The memory that empties the cache follows it, so a write that runs
  /// far past its end still hits nothing of the caller's.
  DeviceAddress allocate_for_candidates(std::size_t bytes);

  /// `from` may be the host's.
  void copy(DeviceAddress to, DeviceAddress from, std::size_t bytes) const;
  void fill(DeviceAddress to, unsigned char byte, std::size_t bytes) const;

  /// Waits for all that is queued.
  void finish(std::chrono::milliseconds limit);

  /// Runs `kernel` once, in microseconds. Throws Error if it cannot be launched.
  double time(const Kernel& kernel, Dim3 grid, const void* const* arguments);

  /// The arguments of kiln_compare.
  struct Comparison {
    DeviceAddress got = 0;
    DeviceAddress wanted = 0;
    DeviceAddress before = 0;
    std::size_t bytes = 0;
    Output::Type type = Output::Type::bytes;
    double tolerance = 0;
    double scale = 0;
    unsigned char fill = 0;
  };
  struct Difference {
    std::uint64_t count = 0;
    std::uint64_t first = 0;
  };
  Difference compare(const Comparison& comparison);

  /// Evenly spread floating-point elements, from the first.
  std::vector<double> sample(DeviceAddress data, std::size_t bytes, Output::Type type);

  [[nodiscard]] bool is_device_memory(DeviceAddress address) const;

  static std::size_t size_of(Output::Type type);

 private:
  // Releasing any of this waits for the GPU.
  struct Holdings {
    Module module;
    std::deque<cuda::Owned> handles = {};
    std::optional<Kernel> running = {};
  };

  CUevent_st* make_event();
  void await(CUevent_st* event, std::chrono::milliseconds limit);
  void read(void* to, std::size_t bytes);
  [[nodiscard]] LaunchConfig wide() const;

  const cuda::Driver& driver_;
  const cuda::RelaxedCapture relaxed_;
  const cuda::Context context_;
  CUstream_st* stream_;
  const TuneOptions& options_;
  std::function<void()> while_stuck_;
  std::unique_ptr<Holdings> holdings_;
  bool is_running_ = false;  // A wait has been given up.
  CUevent_st* start_;
  CUevent_st* stop_;
  DeviceAddress results_;
  DeviceAddress flush_ = 0;
  std::size_t flush_bytes_ = 0;
};

}  // namespace kiln::client::tune
