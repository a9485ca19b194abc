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
  explicit Detection(asio::io_context& io) : io_(io) { start({}, {}); }
  Detection(const Detection&) = delete;
  Detection& operator=(const Detection&) = delete;
  ~Detection() { closing_ = true; }

  Async<LocalDevices> devices(Visible visible, const Caller& caller) {
    auto known = seen_.find(visible);
    const Look look = known != seen_.end() ? known->second : start(visible, caller.party);
    LocalDevices local = co_await look.result->get_for(caller);
    // A driver can come up after the daemon does.
    if (local.devices.empty() && proto::Clock::now() > look.started + std::chrono::seconds(10)) {
      const Look again = start(visible, caller.party);
      local = co_await again.result->get_for(caller);
    }
    co_return local;
  }

 private:
  struct Look {
    std::shared_ptr<Eventual<LocalDevices>> result;
    proto::Clock::time_point started;
  };

  Look start(const Visible& visible, Party party) {
    constexpr std::size_t most = 256;
    if (visible && visible->size() > 4096)
      throw Error(ErrorCode::limit_exceeded,
                  "CUDA_VISIBLE_DEVICES is longer than the limit of 4096 bytes.");
    if (thread_.is_full_for(party, most)) {
      throw Error(ErrorCode::overloaded,
                  "Too many values of CUDA_VISIBLE_DEVICES wait to be tried. Name a target.");
    }
    if (seen_.size() == most) seen_.clear();
    const auto result = std::make_shared<Eventual<LocalDevices>>(io_);
    thread_.submit(task_for(io_, result,
                            [this, visible] {
                              return closing_ ? LocalDevices() : LocalDevices::detect(visible);
                            }),
                   party);
    return seen_[visible] = {result, proto::Clock::now()};
  }

  asio::io_context& io_;
  std::map<Visible, Look> seen_;
  std::atomic<bool> closing_ = false;
  WorkQueue thread_{1};
};

}  // namespace kiln::server
