#pragma once

#include <memory>
#include <optional>

#include "client/cuda/driver.hpp"

namespace kiln::client::cuda {

/// A stream capture that is under way.
struct Capture {
  /// The one that `stream` is in, if any. Its context must be current.
  static std::optional<Capture> of(const Driver& driver, CUstream_st* stream);

  /// Keeps `object` until the graph, its copies and its instances are destroyed and have ended.
  void keep(const Driver& driver, std::shared_ptr<const void> object) const;

  /// False for the body of a conditional node, and a graph with conditional or memory nodes.
  [[nodiscard]] bool allows_two_instances(const Driver& driver) const;

  std::uint64_t id = 0;  ///< Never reused in a process.
  CUgraph_st* graph = nullptr;
};

/// Keeps this thread's calls, for a scope, from spoiling any capture in the process.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Driver& driver) : driver_(driver) {
    driver_.exchange_capture_mode(&mode_);
  }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { driver_.exchange_capture_mode(&mode_); }

 private:
  const Driver& driver_;
  CaptureMode mode_ = relaxed_capture;
};

}  // namespace kiln::client::cuda
