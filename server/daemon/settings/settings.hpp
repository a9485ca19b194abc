#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "server/daemon/process/log.hpp"
#include "server/daemon/settings/guests.hpp"
#include "server/daemon/store/fleet/settings.hpp"
#include "server/daemon/workers/limits.hpp"

namespace kiln::server {

/// kilnd's flags and their environment variables, checked and with every default filled in.
/// Paths are absolute.
struct Settings {
  std::string socket;
  Guests guests;
  std::string cache_dir;  ///< Empty if there is no place for one.
  std::uint64_t cache_size = 0;
  std::uint64_t memory_cache_size = 0;
  SnapshotLimits snapshots;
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
  std::size_t max_connections = 0;
  std::size_t max_queued = 0;
  std::uint64_t request_memory = 0;
  CompileLimits limits;
  std::chrono::milliseconds idle_exit{};  ///< 0 for never.
  log::Level log_level = log::Level::info;
  log::Format log_format = log::Format::text;
  bool detach = false;
  bool on_demand = false;  ///< A client has started it.

  /// Where facts about toolchains are kept for the next daemon. Empty if nowhere.
  [[nodiscard]] std::string memo_folder() const {
    return cache_dir.empty() ? "" : cache_dir + "/toolchains";
  }
};

/// The settings, or else the exit status after help or a usage error has been printed.
std::variant<Settings, int> read_settings(int argc, const char* const* argv);

}  // namespace kiln::server
