#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "server/compile/limits.hpp"
#include "server/daemon/guests.hpp"
#include "server/log.hpp"
#include "server/shared/settings.hpp"

namespace kiln::server {

/// kilnd's flags and their environment twins, checked and with every default filled in.
/// Paths are absolute.
struct Settings {
  std::string socket;
  Guests guests;
  std::string cache_dir;  ///< Empty if there is no place for one.
  std::uint64_t cache_size = 0;
  std::uint64_t memory_cache_size = 0;
  WarmLimits warm;
  std::vector<std::string> libraries;
  std::vector<std::string> toolkits;
  bool toolkit_search = true;  ///< In the usual places, after `toolkits`.
  std::vector<std::string> bundles;
  std::optional<SharedSettings> shared;
  std::string metrics;  ///< HOST:PORT; empty for none.
  bool no_compile = false;
  std::string recording;  ///< Empty for none.
  unsigned cpus = 0;      ///< Those that the daemon may use.
  unsigned jobs = 0;
  std::size_t most_connections = 0;
  std::size_t most_queued = 0;
  std::uint64_t request_memory = 0;
  CompileLimits limits;
  std::chrono::milliseconds idle_exit{};  ///< 0 for never.
  log::Level log_level = log::Level::info;
  log::Format log_format = log::Format::text;
  bool detach = false;
  bool on_demand = false;  ///< A client has started it.
};

/// The settings, or else the exit status after help or a usage error has been printed.
std::variant<Settings, int> read_settings(int argc, const char* const* argv);

}  // namespace kiln::server
