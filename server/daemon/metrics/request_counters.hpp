#pragma once

#include <kiln/facts.hpp>

#include "base/descriptor.hpp"

namespace kiln::server {

/// Counts requests by how they ended. For one thread.
class RequestCounters {
 public:
  RequestCounters();

  /// `compile_time` is what the code took to compile, whenever and wherever that was.
  void note_served(Origin origin, Clock::duration latency, std::chrono::microseconds compile_time);
  void note_error() { ++errors_; }

  /// Only the client can tell whether a failure is final, or asks for a file that it has.
  void withdraw_error() { errors_ -= errors_ > 0 ? 1 : 0; }

  /// Fills in the counters of requests.
  void add_to(Stats& stats);

 private:
  Stats counts_;
  std::uint64_t errors_ = 0;
};

}  // namespace kiln::server
