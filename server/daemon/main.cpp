#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "proto/wire/endpoint.hpp"
#include "server/daemon/net/daemon.hpp"
#include "server/daemon/process/init_process.hpp"
#include "server/daemon/process/installation.hpp"

namespace kiln::server {
namespace {

// The socket is listening by now, so the parent's exit tells its starter that clients can connect.
void detach() {
  const pid_t child = ::fork();
  if (child < 0) throw system_error("Cannot detach");
  if (child > 0) ::_exit(0);
  ::setsid();
  for (const auto& [name, path] : proto::paths_to_compilers())
    ::setenv(name.c_str(), path.c_str(), 1);
  if (::chdir("/") != 0) throw system_error("Cannot leave the working folder");
  const Descriptor null(::open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(null.get(), stream);
}

void raise_descriptor_limit() {
  rlimit files{};
  if (::getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
}

int run(const Settings& settings) try {
  log::open(settings.log_level, settings.log_format, "");
  ::umask(0077);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ,
              [](int) {});  // The write fails. Unlike SIG_IGN, workers do not inherit this.
  raise_descriptor_limit();
  ::unsetenv("LD_AUDIT");  // Under `kiln run`, a worker's NVRTC would ask the daemon in turn.
  if (::access(installation().worker.c_str(), X_OK) != 0)
    throw system_error("Cannot run " + installation().worker);

  Archives archives(settings);
  std::optional<Listener> metrics;
  std::string why_no_metrics;
  try {
    if (!settings.metrics.empty()) metrics = Listener::on(settings.metrics);
  } catch (const Error& error) {
    // A user can have several such daemons, which all inherit the one address.
    if (!settings.on_demand || error.code() == ErrorCode::invalid_argument) throw;
    why_no_metrics = error.what();
  }
  SocketFile socket(settings.socket, settings.guests);
  if (settings.detach) {
    log::open(settings.log_level, settings.log_format, settings.socket + ".log");
    detach();
  }
  if (!why_no_metrics.empty()) log::warn("This daemon serves no metrics. ", why_no_metrics);
  if (settings.cache_dir.empty())
    log::warn("HOME is not set, so there is no disk cache. Name one with --cache-dir.");
  try {
    run_daemon(settings, archives, socket, std::move(metrics));
  } catch (const std::exception& error) {
    log::error(error.what());
    return 1;
  }
  return 0;
} catch (const std::exception& error) {
  // Whoever collects JSON lines must also get the reason why the daemon did not start.
  if (settings.log_format == log::Format::text || settings.detach) throw;
  log::error(error.what());
  return 1;
}

}  // namespace
}  // namespace kiln::server

int main(int argc, char** argv) try {
  std::signal(SIGCHLD, SIG_DFL);  // Inherited as ignored, it would hide how children end.
  const bool is_container = kiln::server::leave_init_behind();
  const auto settings = kiln::server::read_settings(argc, argv);
  if (const int* status = std::get_if<int>(&settings)) return *status;
  if (is_container && std::get<kiln::server::Settings>(settings).detach) {
    std::fputs("kilnd: A container ends when its first process does. Leave out --detach.\n",
               stderr);
    return 2;
  }
  return kiln::server::run(std::get<kiln::server::Settings>(settings));
} catch (const std::exception& error) {
  std::fprintf(stderr, "kilnd: %s\n", error.what());
  return 1;
}
