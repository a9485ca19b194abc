#pragma once

#include <string>

#include "base/descriptor.hpp"

namespace kiln::server {

/// A TCP socket that listens.
struct Listener {
  Descriptor socket;
  bool is_ipv6 = false;
  std::string address;  ///< With the port that the kernel chose, if 0 was asked for.

  /// Takes HOST:PORT, with an IPv6 address in brackets. Throws Error.
  static Listener on(const std::string& address);
};

}  // namespace kiln::server
