#pragma once

#include <map>

#include "proto/os/descriptor.hpp"
#include "server/daemon/async.hpp"
#include "server/target/devices.hpp"

namespace kiln::server {

/// Remembers which GPUs each value of CUDA_VISIBLE_DEVICES shows, since asking starts the driver.
class Detection {
 public:
  using Visible = std::optional<std::string>;

  /// Starts on the daemon's own view at once.
  explicit Detection(asio::io_context& io) : io_(io) { start({}); }

  Async<LocalDevices> devices(Visible visible) {
    auto known = seen_.find(visible);
    const Look look = known != seen_.end() ? known->second : start(visible);
    LocalDevices local = co_await look.result->get();
    // A driver can come up after the daemon does.
    if (local.devices.empty() && proto::Clock::now() > look.started + std::chrono::seconds(10)) {
      const Look again = start(visible);
      local = co_await again.result->get();
    }
    co_return local;
  }

 private:
  struct Look {
    std::shared_ptr<Eventual<LocalDevices>> result;
    proto::Clock::time_point started;
  };

  Look start(const Visible& visible) {
    constexpr std::size_t most_remembered = 256;
    if (seen_.size() == most_remembered) seen_.clear();
    const auto detect = [visible] { return LocalDevices::detect(visible); };
    return seen_[visible] = {start_on(thread_, io_, detect), proto::Clock::now()};
  }

  asio::io_context& io_;
  std::map<Visible, Look> seen_;
  WorkQueue thread_{1};
};

}  // namespace kiln::server
