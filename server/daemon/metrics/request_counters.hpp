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
  void note_error() { ++counts_.errors; }

  /// Fills in the counters of requests.
  void add_to(Stats& stats) const;

 private:
  Stats counts_;
};

}  // namespace kiln::server
