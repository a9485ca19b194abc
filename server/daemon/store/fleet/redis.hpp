#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "server/daemon/store/fleet/settings.hpp"

struct redisContext;
struct bio_st;

namespace kiln::server {

/// One blocking connection to a Redis or Valkey server. For one thread at a time.
class Redis {
 public:
  using Command = std::vector<std::string>;

  /// What a command gave, with arrays spread out. Nil is nothing.
  using Values = std::vector<std::optional<std::string>>;

  struct Reply {
    Values values;
    std::string refusal;  ///< Set if the server refused the command, as a full one does.
  };

  /// The connection is of no further use.
  struct Loss : std::runtime_error {
    using runtime_error::runtime_error;
  };

  /// Connects to `host` and `port`, as a ServerUrl has them, and logs in as `settings` say. Looking
  /// up a host's name can outlast the timeout. Throws Loss.
  Redis(const SharedSettings& settings, const std::string& host, int port);

  /// A longer value is taken for a fault of the server.
  static constexpr std::size_t longest_value = std::size_t{64} << 20U;

  /// These put `deadline` off by the time that many bytes may take, and throw Loss. `receive`
  /// flushes what is queued, and gives the next reply.
  void queue(const Command& command, Deadline& deadline);
  void flush(Deadline deadline);
  Reply receive(Deadline& deadline);

 private:
  void start_tls(const SharedSettings& settings, const std::string& host);
  void log_in(const SharedSettings& settings);
  void limit_to(Deadline deadline);

  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;  // The socket, and the parser.
  std::unique_ptr<bio_st, void (*)(bio_st*)> stream_;               // Not every hiredis has TLS.
  std::string unsent_;
};

}  // namespace kiln::server
