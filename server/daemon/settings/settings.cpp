#include "server/daemon/settings/settings.hpp"

#include <sys/resource.h>

#include <cctype>
#include <filesystem>
#include <iostream>

#include <CLI/CLI.hpp>

#include "base/accounts.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "base/quantity.hpp"
#include "base/sandbox_support.hpp"
#include "proto/values/limits.hpp"
#include "proto/wire/endpoint.hpp"
#include "server/daemon/process/inherited_limits.hpp"
#include "server/daemon/process/machine.hpp"
#include "server/daemon/store/fleet/flags.hpp"
#include "server/daemon/toolchain/toolkit_search.hpp"

namespace kiln::server {
namespace {

using proto::limits::mebibyte;

constexpr std::uint64_t gibibyte = 1024 * mebibyte;

// "--cache-dir" has the environment variable KILN_CACHE_DIR.
std::string environment_name(std::string_view flag) {
  std::string name = "KILN_";
  for (const char letter : flag.substr(2))
    name += letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  return name;
}

// Rewrites a size as a number of bytes. Gives a complaint, or nothing.
std::string to_bytes(std::string& text) try {
  text = std::to_string(parse_size(text));
  return {};
} catch (const Error& error) {
  return error.what();
}

std::chrono::milliseconds to_duration(double seconds) {
  return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

std::string default_cache_dir() {
  if (const std::string xdg = environment("XDG_CACHE_HOME"); xdg.starts_with('/'))
    return xdg + "/kiln";
  const std::string home = environment("HOME");
  return home.starts_with('/') ? home + "/.cache/kiln" : "";
}

// Links stay in the paths, so that the daemon follows one that is later pointed elsewhere.
std::vector<std::string> checked_folders(const char* flag, std::vector<std::string> folders) {
  if (folders.empty()) folders = split(environment(environment_name(flag).c_str()), ':');
  for (std::string& folder : folders) {
    std::error_code absent;
    folder = std::filesystem::absolute(folder, absent);
    if (!std::filesystem::is_directory(folder, absent)) {
      throw CLI::ValidationError(
          concat(flag, " (", environment_name(flag), "): ", folder, " is not a folder"));
    }
  }
  return folders;
}

std::set<id_t> checked_ids(const char* flag, std::vector<std::string> names, auto look_up) {
  if (names.empty()) names = split(environment(environment_name(flag).c_str()), ':');
  std::set<id_t> ids;
  for (const std::string& name : names) {
    const std::optional<id_t> id = look_up(name);
    if (!id) {
      throw CLI::ValidationError(concat(flag, " (", environment_name(flag), "): '", name,
                                        "' is neither an id nor a name that is known here"));
    }
    ids.insert(*id);
  }
  return ids;
}

void refuse_unmapped(const char* flag, const char* kind, const std::set<id_t>& ids) {
  for (const id_t id : ids) {
    if (!stands_for_the_unmapped(id, kind)) continue;
    throw CLI::ValidationError(concat(flag, ": in this user namespace, ", id,
                                      " stands for everyone who is not mapped into it"));
  }
}

// Clients must leave the daemon enough descriptors for its workers, headers and cache.
std::size_t connections_that_fit(unsigned jobs) {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  const rlim_t reserve = std::min<rlim_t>(
      128 + 2 * (max_snapshots + max_spares) + rlim_t{12} * jobs, files.rlim_max * 3 / 4);
  return files.rlim_max - reserve;
}

std::string default_socket(const proto::DaemonProfile& profile) try {
  return proto::default_socket_path(profile);
} catch (const Error& error) {
  if (error.code() == ErrorCode::no_daemon) throw;
  throw Error(error.code(), concat(error.what(), " Name a --socket in a writable folder."));
}

class Flags {
 public:
  Flags() {
    app_.set_version_flag("--version", concat("kilnd ", proto::release()));
    const CLI::Validator size(to_bytes, "");
    const CLI::Validator seconds = CLI::Range(0.0, 1e7).description("");
    add("--socket", "PATH", settings_.socket, "Where to listen [under XDG_RUNTIME_DIR]");
    add("--cache-dir", "DIR", settings_.cache_dir, "The disk cache [~/.cache/kiln]");
    add("--cache-size", "SIZE", settings_.cache_size, "Its bound [5G]")->transform(size);
    add("--memory-cache-size", "SIZE", settings_.memory_cache_size,
        "The memory cache's bound [256M]")
        ->transform(size);
    header_size_ = add("--header-cache-size", "SIZE", settings_.snapshots.bytes,
                       "The bound on warm headers, which are kept in memory [8G, at most an "
                       "eighth of the memory]")
                       ->transform(size);
    add_list("--library", profile_.libraries, "A folder of kernels to serve by name");
    add_list("--toolkit", profile_.toolkits,
             "A CUDA toolkit, conda prefix or folder of NVIDIA's wheels");
    app_.add_flag("--no-toolkit-search", no_search_, "Use only the toolkits that --toolkit names")
        ->envname(environment_name("--no-toolkit-search"));
    add_list("--bundle", settings_.bundles, "A file from `kiln warm --output` to serve")
        ->type_name("FILE");
    app_.add_flag("--no-compile", settings_.no_compile, "Serve only what is bundled or cached")
        ->envname(environment_name("--no-compile"));
    add("--record", "FILE", settings_.recording,
        "Keep each distinct request, for `kiln warm --replay`");
    add("--jobs", "N", settings_.jobs, "Compiles at once [what the CPU and memory limits allow]")
        ->check(CLI::Range(1, 1024).description(""));
    add("--compile-timeout", "SECONDS", compile_timeout_, "When a compile is killed [480]")
        ->check(CLI::Range(0.001, 1e7).description(""));
    add("--compile-memory", "SIZE", settings_.limits.memory,
        "The memory at which it is killed [8G]")
        ->transform(size);
    add("--total-compile-memory", "SIZE", settings_.limits.total_memory,
        "For all compiles together; beyond it, the latest wait [what the caches leave of the "
        "memory]")
        ->transform(size);
    add("--max-connections", "N", settings_.max_connections,
        "Connections at once [4096, or what the limit on open files allows]")
        ->check(CLI::Range(1, 1'000'000).description(""));
    add("--max-queue", "N", settings_.max_queued, "Compiles that may wait for their turn [10000]")
        ->check(CLI::Range(1, 1'000'000).description(""));
    add("--request-memory", "SIZE", settings_.request_memory,
        "For the requests and replies in hand; beyond it, large requests wait [1G]")
        ->transform(size);
    add("--idle-release", "SECONDS", idle_release_,
        "Drop workers and warm headers after so long with no compile; 0 for never [600]")
        ->check(seconds);
    idle_ = add("--idle-exit", "SECONDS", idle_exit_,
                "Exit after so long with no request; 0 for never [0, or 600 with --detach]")
                ->check(seconds);
    add_list("--allow-user", users_, "Serve this user too, by name or number")->type_name("USER");
    add_list("--allow-group", groups_, "Serve this group's members too")->type_name("GROUP");
    app_.add_flag("--allow-unconfined", unconfined_,
                  "Serve other users even if this kernel cannot confine their compiles")
        ->envname(environment_name("--allow-unconfined"));
    add_fleet_flags();
    add("--log-format", "FORMAT", log_format_, "text, or json for one object a line [text]")
        ->check(CLI::IsMember({"text", "json"}).description(""));
    add("--log-level", "LEVEL", log_level_, "debug, info, warn or error [info]")
        ->check(CLI::IsMember(levels_).description(""));
    app_.add_flag("--detach", settings_.detach,
                  "Return once the daemon listens, and log to SOCKET.log")
        ->envname(environment_name("--detach"));
    app_.add_flag("--on-demand", settings_.on_demand)->group("");  // libkiln passes it.
  }

  std::variant<Settings, int> read(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
      complete();
      return settings_;
    } catch (const CLI::ExtrasError&) {
      // A mistyped flag's value may be a secret.
      std::string complaint = "kilnd takes only the flags that --help lists.";
      for (const std::string& word : app_.remaining()) {
        if (word.starts_with('-'))
          complaint += concat(" Not ", word.substr(0, word.find('=')), '.');
      }
      std::fprintf(stderr, "%s\n", printable(complaint).c_str());
      return 2;
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : 2;
    }
  }

 private:
  CLI::Option* add(const char* flag, const char* type, auto& value, const char* help) {
    return app_.add_option(flag, value, help)->type_name(type)->envname(environment_name(flag));
  }

  // CLI11 would not split a variable at its colons, so the checked_* functions read these
  // environment variables.
  CLI::Option* add_list(const char* flag, std::vector<std::string>& values, const char* help) {
    return app_
        .add_option(
            flag, values,
            concat(help, "; repeat for more (Env:", environment_name(flag), ", with ':' between)"))
        ->type_name("DIR")
        ->allow_extra_args(false);
  }

  void add_fleet_flags() {
    add("--shared-cache", "URL", shared_.url,
        "A Redis or Valkey server on which a fleet shares its compiles");
    add("--shared-password-file", "FILE", shared_.password_file, "Holds that server's password");
    add("--shared-ca-file", "FILE", shared_.ca_file,
        "Who vouches for a rediss:// server [the system's authorities]");
    add("--shared-cert-file", "FILE", shared_.cert_file,
        "This node's certificate, for a rediss:// server that asks for one");
    add("--shared-key-file", "FILE", shared_.key_file, "Its private key [the certificate's file]");
    add("--shared-secret-file", "FILE", shared_.secret_file,
        "Holds the secret that signs entries [KILN_SHARED_SECRET]");
    app_.add_flag("--shared-unsigned", shared_.unsigned_entries,
                  "Do without a secret, and run whatever the server holds")
        ->envname(environment_name("--shared-unsigned"));
    app_.add_flag("--shared-read-only", shared_.read_only,
                  "Fetch from the server, and write nothing to it")
        ->envname(environment_name("--shared-read-only"));
    add("--shared-prefix", "TEXT", shared_.prefix, "Starts every key on the server [kiln:]");
    add("--shared-expiry", "AGE", shared_.expiry, "How long the server keeps an entry [7d]");
    add("--shared-timeout", "SECONDS", shared_.timeout,
        "How long one request may wait for that server [0.5]")
        ->check(CLI::Range(0.01, 600.0).description(""));
    add("--metrics", "HOST:PORT", settings_.metrics,
        "Serve /metrics, /healthz and /readyz over HTTP");
  }

  void complete_fleet() try { settings_.shared = shared_.settle(); } catch (const Error& error) {
    throw CLI::ValidationError("--shared-cache", error.what());
  }

  void complete_guests() {
    settings_.guests = {.users = checked_ids("--allow-user", users_, user_id),
                        .groups = checked_ids("--allow-group", groups_, group_id)};
    if (settings_.guests.empty()) return;
    refuse_unmapped("--allow-user", "uid", settings_.guests.users);
    refuse_unmapped("--allow-group", "gid", settings_.guests.groups);
    if (settings_.socket.empty()) {
      throw CLI::ValidationError(
          "Other users cannot reach the default socket. With --allow-user or --allow-group, name "
          "one with --socket.");
    }
    if (!unconfined_ && !settings_.no_compile && !can_confine()) {
      throw CLI::ValidationError(
          "Landlock or seccomp is not available, so a source that takes over the compiler could do "
          "all that the daemon "
          "can, and read or forge the cache. If you trust them all with that, add "
          "--allow-unconfined.");
    }
  }

  void complete_folders() {
    profile_.libraries = settings_.libraries = checked_folders("--library", profile_.libraries);
    profile_.toolkits = settings_.toolkits = checked_folders("--toolkit", profile_.toolkits);
    for (auto* folders : {&profile_.libraries, &profile_.toolkits})
      std::ranges::transform(*folders, folders->begin(), absolute_path);
    // A default socket is named for where the links lead now, and its clients rely on that.
    if (settings_.socket.empty()) {
      settings_.libraries = profile_.libraries;
      settings_.toolkits = profile_.toolkits;
    }
    for (const std::string& prefix : profile_.toolkits) {
      if (toolkits_under(prefix).empty() && !stamp_of(prefix + "/bin/nvcc"))
        throw CLI::ValidationError(
            concat("--toolkit (KILN_TOOLKIT): there is no libnvrtc or nvcc under ", prefix));
    }
    settings_.toolkit_search = !no_search_;
  }

  void complete() {
    if (settings_.on_demand) shed_inherited_limits();
    complete_guests();
    complete_folders();
    if (settings_.bundles.empty()) settings_.bundles = proto::paths_in_environment("KILN_BUNDLE");
    if (!settings_.recording.empty()) settings_.recording = absolute_path(settings_.recording);

    settings_.socket = settings_.socket.empty()
                           ? default_socket(profile_)
                           : std::filesystem::absolute(settings_.socket).native();
    complete_fleet();  // It clears a variable that the default socket depends on.
    settings_.cache_dir =
        settings_.cache_dir.empty() ? default_cache_dir() : absolute_path(settings_.cache_dir);
    settings_.limits.time = to_duration(compile_timeout_);
    settings_.snapshots.idle = to_duration(idle_release_);
    settings_.idle_exit = to_duration(idle_->empty() && settings_.detach ? 600 : idle_exit_);
    settings_.log_level = levels_.at(log_level_);
    settings_.log_format = log_format_ == "json" ? log::Format::json : log::Format::text;

    const Machine machine = Machine::read();
    settings_.cpus = machine.cpus;
    if (settings_.jobs == 0) settings_.jobs = machine.jobs(settings_.limits.memory);
    settings_.max_connections =
        std::min(settings_.max_connections, connections_that_fit(settings_.jobs));
    if (settings_.request_memory < mebibyte)
      throw CLI::ValidationError("--request-memory must be 1M or more");
    if (header_size_->empty())
      settings_.snapshots.bytes = std::min(8 * gibibyte, machine.memory / 8);
    CompileLimits& limits = settings_.limits;
    if (limits.total_memory == 0)
      limits.total_memory =
          machine.memory_for_compiles(settings_.snapshots.bytes + settings_.memory_cache_size);
    limits.memory = std::min(limits.memory, limits.total_memory);
  }

  CLI::App app_{
      "Compiles CUDA kernels on request, caches them, and serves them over a local socket.",
      "kilnd"};
  Settings settings_ = [] {
    Settings defaults;
    defaults.cache_size = 5 * gibibyte;
    defaults.memory_cache_size = 256 * mebibyte;
    defaults.limits.memory = 8 * gibibyte;
    defaults.max_connections = 4096;
    defaults.max_queued = 10'000;
    defaults.request_memory = gibibyte;
    return defaults;
  }();
  proto::DaemonProfile profile_;
  SharedFlags shared_;
  std::vector<std::string> users_;
  std::vector<std::string> groups_;
  bool unconfined_ = false;
  bool no_search_ = false;
  double compile_timeout_ = 480;
  double idle_release_ = 600;
  double idle_exit_ = 0;
  std::string log_format_ = "text";
  std::string log_level_ = "info";
  std::map<std::string, log::Level> levels_ = {{"debug", log::Level::debug},
                                               {"info", log::Level::info},
                                               {"warn", log::Level::warn},
                                               {"error", log::Level::error}};
  CLI::Option* header_size_ = nullptr;
  CLI::Option* idle_ = nullptr;
};

}  // namespace

std::variant<Settings, int> read_settings(int argc, const char* const* argv) {
  return Flags().read(argc, argv);
}

}  // namespace kiln::server
