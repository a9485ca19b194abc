#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <iomanip>
#include <iostream>
#include <set>
#include <sstream>

#include <nlohmann/json.hpp>

#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "client/cli/output.hpp"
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

// Gives the status that a shell would, if the program cannot be run.
int become(const std::vector<std::string>& command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  ::execvp(arguments[0], arguments.data());
  const int status = errno == ENOENT ? 127 : 126;
  print_message(printable(system_error("Cannot run " + command[0]).what()));
  return status;
}

// A signal to the whole process group, or to every process of a job, has reached the program too.
// So a process that does nothing else reports each signal that it gets, and those are not passed
// on.
class Witness {
 public:
  explicit Witness(const sigset_t& blocked) {
    auto [ours, theirs] = socket_pair(SOCK_STREAM);
    pid_ = ::fork();
    if (pid_ < 0) throw system_error("Cannot start a process");
    if (pid_ == 0) {
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      ::prctl(PR_SET_NAME, "signal-witness");  // So that `pkill kiln` is no such signal.
      while (true) {
        const auto number = static_cast<char>(::sigwaitinfo(&blocked, nullptr));
        if (::send(theirs.get(), &number, 1, MSG_NOSIGNAL) != 1) ::_exit(0);
      }
    }
    reports_ = std::move(ours);
  }
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness() {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }

  bool saw(int number) {
    const Deadline deadline = Clock::now() + std::chrono::milliseconds(100);
    for (char report = 0; !seen_.contains(number); seen_.insert(report)) {
      if (!wait_for(reports_.get(), POLLIN, deadline) || ::recv(reports_.get(), &report, 1, 0) != 1)
        return false;
    }
    seen_.erase(number);
    return true;
  }

 private:
  pid_t pid_ = 0;
  Descriptor reports_;
  std::set<int> seen_;
};

// Gives the wait(2) status. Job control stops all the processes by itself.
int run_as_child(const std::vector<std::string>& command) {
  sigset_t awaited;
  sigset_t before;
  ::sigfillset(&awaited);
  for (const int number : {SIGTSTP, SIGTTIN, SIGTTOU}) ::sigdelset(&awaited, number);
  ::sigprocmask(SIG_BLOCK, &awaited, &before);
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);

  Witness witness(awaited);
  const pid_t child = ::fork();
  if (child < 0) throw system_error("Cannot start " + command[0]);
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGCHLD, on_child);
    ::sigprocmask(SIG_SETMASK, &before, nullptr);
    ::_exit(become(command));
  }
  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    const int number = ::sigwaitinfo(&awaited, nullptr);
    if (number > 0 && number != SIGCHLD && !witness.saw(number)) ::kill(child, number);
  }
  return status;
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

// Whoever waits for this process then sees the program's own end.
int end_as(int status) {
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  const int number = WTERMSIG(status);
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  std::signal(number, SIG_DFL);
  ::raise(number);
  sigset_t only;
  ::sigemptyset(&only);
  ::sigaddset(&only, number);
  ::sigprocmask(SIG_UNBLOCK, &only, nullptr);
  return 128 + number;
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
