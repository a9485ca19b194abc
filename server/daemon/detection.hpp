#pragma once

#include <map>

#include "proto/os/descriptor.hpp"
#include "server/daemon/async.hpp"
#include "server/target/devices.hpp"

namespace kiln::server {

/// Remembers which GPUs each view shows, since asking starts the driver.
class Detection {
 public:
  /// Starts on the daemon's own view at once.
  explicit Detection(asio::io_context& io) : io_(io) { start({}, {}); }
  Detection(const Detection&) = delete;
  Detection& operator=(const Detection&) = delete;
  ~Detection() { closing_ = true; }

  Async<LocalDevices> devices(DeviceView view, const Caller& caller) {
    auto known = seen_.find(view);
    const Look look = known != seen_.end() ? known->second : start(view, caller.party);
    LocalDevices local = co_await look.result->get_for(caller);
    // A driver can come up after the daemon does.
    if (local.devices.empty() && proto::Clock::now() > look.started + std::chrono::seconds(10)) {
      const Look again = start(view, caller.party);
      local = co_await again.result->get_for(caller);
    }
    co_return local;
  }

 private:
  struct Look {
    std::shared_ptr<Eventual<LocalDevices>> result;
    proto::Clock::time_point started;
  };

  Look start(const DeviceView& view, Party party) {
    constexpr std::size_t most = 256;
    if (view.visible.value_or("").size() > 4096 || view.order.size() > 4096)
      throw Error(
          ErrorCode::limit_exceeded,
          "CUDA_VISIBLE_DEVICES or CUDA_DEVICE_ORDER is longer than the limit of 4096 bytes.");
    if (thread_.is_full_for(party, most)) {
      throw Error(ErrorCode::overloaded,
                  "Too many values of CUDA_VISIBLE_DEVICES wait to be tried. Name a target.");
    }
    if (seen_.size() == most) seen_.clear();
    const auto result = std::make_shared<Eventual<LocalDevices>>(io_);
    thread_.submit(
        task_for(io_, result,
                 [this, view] { return closing_ ? LocalDevices() : LocalDevices::detect(view); }),
        party);
    return seen_[view] = {result, proto::Clock::now()};
  }

  asio::io_context& io_;
  std::map<DeviceView, Look> seen_;
  std::atomic<bool> closing_ = false;
  WorkQueue thread_{1};
};

}  // namespace kiln::server
