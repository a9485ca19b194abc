#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "proto/os/descriptor.hpp"
#include "server/shared/settings.hpp"

struct redisContext;

namespace kiln::server {

/// One blocking connection to a Redis or Valkey server. For one thread at a time.
class Redis {
 public:
  using Command = std::vector<std::string>;

  /// What all the commands of one exchange gave, in order, with arrays spread out. Nil is nothing.
  using Values = std::vector<std::optional<std::string>>;

  /// The server refused a command, as a full one does. The connection is still good.
  struct Refusal : std::runtime_error {
    using runtime_error::runtime_error;
  };

  /// The connection is of no further use.
  struct Loss : std::runtime_error {
    using runtime_error::runtime_error;
  };

  /// Whether this build's hiredis has TLS.
  static bool has_tls();

  /// Connects and logs in. Looking up a host's name can outlast the timeout. Throws Loss.
  explicit Redis(const SharedSettings& settings);

  /// A longer value is taken for a fault of the server.
  static constexpr std::size_t longest_value = std::size_t{64} << 20U;

  /// These put `deadline` off by the time that many bytes may take. They throw Refusal or Loss.
  void send(const std::vector<Command>& commands, proto::Deadline& deadline);
  Values receive(std::size_t replies, proto::Deadline& deadline);

  Values exchange(const std::vector<Command>& commands, proto::Deadline deadline) {
    send(commands, deadline);
    return receive(commands.size(), deadline);
  }

 private:
  void start_tls(const SharedSettings& settings);
  void limit_to(proto::Deadline deadline);
  void check(int status) const;

  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

}  // namespace kiln::server
