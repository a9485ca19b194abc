#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iomanip>
#include <iostream>
#include <sstream>

#include <nlohmann/json.hpp>

#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "client/cli/output.hpp"
#include "client/cli/program.hpp"
#include "client/cli/run_environment.hpp"
#include "client/internal/internal.hpp"
#include "client/interpose/tally/tally.hpp"
#include "proto/wire/endpoint.hpp"

namespace kiln::cli {
namespace {

// So that the daemon is up by the program's first compile. The process that starts it is no child
// of the program, and holds none of its pipes.
void start_daemon_on_the_side(const ClientOptions& options) try {
  const bool is_named = !options.socket.empty() || !environment("KILN_SOCKET").empty();
  if (is_named || proto::try_connect(client::internal::socket_of(options))) return;
  const pid_t child = ::fork();
  if (child != 0) {
    if (child > 0) ::waitpid(child, nullptr, 0);
    return;
  }
  if (::fork() != 0) ::_exit(0);
  ::setsid();
  ::closefrom(0);
  for (int stream = 0; stream < 3; ++stream) ::open("/dev/null", O_RDWR);  // NOLINT(*-cloexec-open)
  try {
    client::internal::Session::open(options);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): --stats has the reason.
  }
  ::_exit(0);
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): the program runs without a daemon.
}

void print_tally(const interpose::Tally& tally, bool json) {
  std::uint64_t passed = 0;
  for (const auto& [reason, count] : tally.passed_through) passed += count;
  const std::uint64_t total = tally.hits + tally.compiled + passed;
  if (json) {
    std::cerr << Json{{"compiles", total},
                      {"hits", tally.hits},
                      {"compiled", tally.compiled},
                      {"passed_through", passed},
                      {"seconds_saved", tally.seconds_saved},
                      {"reasons", tally.passed_through}}
              << '\n';
  } else if (total == 0) {
    print_message(
        "The program made no NVRTC compile that Kiln could see. It may compile nothing, have its "
        "kernels in a cache of its own, or link NVRTC statically.");
  } else {
    std::ostringstream line;
    line << total << (total == 1 ? " compile: " : " compiles: ") << tally.hits
         << (tally.hits == 1 ? " hit, " : " hits, ") << tally.compiled
         << " compiled by the daemon, " << passed << " passed through. Time saved: " << std::fixed
         << std::setprecision(1) << tally.seconds_saved << " s.";
    print_message(line.str());
    for (const auto& [reason, count] : tally.passed_through)
      print_message(concat(count, " passed through: ", reason));
  }
}

}  // namespace

int run_program(const Invocation& invocation, const std::vector<std::string>& command,
                bool prints_stats) {
  const auto variables = variables_for_run(invocation);
  start_daemon_on_the_side(invocation.client);
  for (const auto& [name, value] : variables) ::setenv(name.c_str(), value.c_str(), 1);
  if (!prints_stats) return become(command);

  const std::string folder = environment("TMPDIR");
  const bool is_usable = folder.starts_with('/') && ::access(folder.c_str(), W_OK) == 0;
  std::string path = join_path(is_usable ? folder : "/tmp", "kiln-run-XXXXXX");
  const Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) throw system_error("Cannot create " + path);
  ::setenv(interpose::tally_variable, path.c_str(), 1);
  const int status = run_as_child(command);
  ::unlink(path.c_str());
  print_tally(interpose::Tally::read(read_until_closed(file.get(), Deadline::max()).value_or("")),
              invocation.json);
  return end_as(status);
}

}  // namespace kiln::cli
