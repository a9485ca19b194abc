#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace kiln::server {

/// Where a Redis or Valkey server is, and how to log in.
struct ServerUrl {
  std::string host = {};  ///< Or the path of a Unix socket.
  int port = 0;           ///< 0 for a Unix socket.
  bool tls = false;
  std::string user = {};
  std::string password = {};
  int database = 0;

  /// Takes `redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]`, the same with `rediss://`, and
  /// `unix://[[USER]:PASSWORD@]/PATH[?db=DATABASE]`. Its Error never quotes the text.
  static ServerUrl parse(std::string_view text);

  /// For the log, so without the password.
  [[nodiscard]] std::string shown() const;
};

/// How a daemon uses the cache that its fleet shares.
struct SharedSettings {
  ServerUrl url;
  std::string ca_file;    ///< Empty for the system's authorities.
  std::string cert_file;  ///< This node's certificate; empty for none.
  std::string key_file;
  std::string prefix;
  std::string secret;  ///< Empty only if the operator has asked for that.
  bool read_only = false;
  std::chrono::seconds expiry{};
  std::chrono::milliseconds timeout{};  ///< What the server may cost one request.

  /// How long a lease outlasts its holder. It is renewed three times as often.
  [[nodiscard]] std::chrono::milliseconds lease() const { return 6 * timeout; }
};

}  // namespace kiln::server
