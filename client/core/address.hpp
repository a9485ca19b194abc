#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <kiln/client.hpp>

#include "proto/wire/endpoint.hpp"

namespace kiln::client {

/// Which daemon to talk to and how patiently: ClientOptions, with the environment filled in.
struct Address {
  /// What to do when no daemon listens.
  enum class IfAbsent : std::uint8_t { fail, wait, start };

  std::string socket;
  proto::DaemonProfile profile;
  uid_t daemon_user = 0;  ///< Trusted, as are root and this process's user.
  IfAbsent if_absent = IfAbsent::fail;
  std::chrono::milliseconds timeout{};
  std::chrono::milliseconds connect_timeout{};
  std::function<void()> while_waiting;

  /// Throws Error for a value that makes no sense.
  static Address of(const ClientOptions& options);
};

/// Now plus `timeout`, however large that is.
Deadline deadline_after(std::chrono::milliseconds timeout);

}  // namespace kiln::client
