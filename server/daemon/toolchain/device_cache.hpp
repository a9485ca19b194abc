#pragma once

#include <map>

#include "base/descriptor.hpp"
#include "server/daemon/queue/async.hpp"
#include "server/daemon/toolchain/devices.hpp"

namespace kiln::server {

/// Remembers which GPUs each view shows, since asking starts the driver.
class DeviceCache {
 public:
  /// Starts on the daemon's own view at once.
  explicit DeviceCache(asio::io_context& io) : io_(io) { start({}, {}); }
  DeviceCache(const DeviceCache&) = delete;
  DeviceCache& operator=(const DeviceCache&) = delete;
  ~DeviceCache() { closing_ = true; }

  Async<LocalDevices> devices(DeviceView view, const Caller& caller) {
    auto known = seen_.find(view);
    const Look look = known != seen_.end() ? known->second : start(view, caller.client_id);
    LocalDevices local = co_await look.result->get_for(caller);
    // A driver can come up after the daemon does.
    if (local.devices.empty() && Clock::now() > look.started + std::chrono::seconds(10)) {
      const Look again = start(view, caller.client_id);
      local = co_await again.result->get_for(caller);
    }
    co_return local;
  }

 private:
  struct Look {
    std::shared_ptr<SharedResult<LocalDevices>> result;
    Clock::time_point started;
  };

  Look start(const DeviceView& view, ClientId client_id) {
    constexpr std::size_t most = 256;
    if (view.visible.value_or("").size() > 4096 || view.order.size() > 4096)
      throw Error(
          ErrorCode::limit_exceeded,
          "CUDA_VISIBLE_DEVICES or CUDA_DEVICE_ORDER is longer than the limit of 4096 bytes.");
    if (thread_.is_full_for(client_id, most)) {
      throw Error(ErrorCode::overloaded,
                  "Too many values of CUDA_VISIBLE_DEVICES wait to be tried. Name a target.");
    }
    if (seen_.size() == most) seen_.clear();
    const auto result = std::make_shared<SharedResult<LocalDevices>>(io_);
    thread_.submit(
        task_for(io_, result,
                 [this, view] { return closing_ ? LocalDevices() : LocalDevices::detect(view); }),
        client_id);
    return seen_[view] = {result, Clock::now()};
  }

  asio::io_context& io_;
  std::map<DeviceView, Look> seen_;
  std::atomic<bool> closing_ = false;
  WorkQueue thread_{1};
};

}  // namespace kiln::server
