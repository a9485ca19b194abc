#pragma once

#include "server/daemon/store/fleet/redis.hpp"
#include "tests/support/program.hpp"

namespace kiln::test {

/// The path of the first of `names` on the PATH. Throws if there is none; ./dev test installs them.
std::string program_among(const Words& names);

/// A real Valkey or Redis server, on a port of 127.0.0.1 and on a Unix socket.
class CacheServer {
 public:
  explicit CacheServer(Words flags = {});

  void start();
  void kill() { program_.reset(); }
  void signal(int number) const;

  /// As its default user, on database 0.
  server::Redis::Values run(const server::Redis::Command& command) const;  // NOLINT(*-nodiscard)
  /// The same for a subcommand of CLUSTER, which also works while the cluster is not whole.
  std::string cluster(Words command) const;  // NOLINT(*-nodiscard)
  [[nodiscard]] Words keys(const std::string& pattern) const;

  [[nodiscard]] std::string address() const { return "127.0.0.1:" + port_; }
  [[nodiscard]] const std::string& port() const { return port_; }
  [[nodiscard]] std::string socket() const { return dir_.path("socket"); }

 private:
  TempDir dir_;
  Words flags_;
  std::string port_;
  std::unique_ptr<Program> program_;
};

/// One that nothing listened on a moment ago.
std::string free_port();

Descriptor connect_to_loopback(int port);

/// Sends `request` to a port of 127.0.0.1, and gives all that comes back.
std::string http_exchange(int port, const std::string& request);

}  // namespace kiln::test
