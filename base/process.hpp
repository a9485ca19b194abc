#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace kiln {

/// The descriptors that a new process gets. -1 stands for /dev/null.
struct StandardStreams {
  int input = -1;
  int output = -1;
  int error = -1;
};

/// A child process, killed and reaped with this object. It starts in a session of its own, with
/// default signal handling and no descriptor but the three standard ones.
class Process {
 public:
  /// `settings`, as "NAME=value", come before this process's environment.
  Process(const std::vector<std::string>& command, StandardStreams streams,
          const std::vector<std::string>& settings = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// Waits for the end and gives the wait(2) status; 0 if other code reaped the child first.
  int wait();

 private:
  pid_t pid_ = -1;
};

/// "exited with status 1", "was killed by SIGSEGV".
std::string describe_exit(int status);

/// An environment variable's value; empty if it is not set.
std::string environment(const char* name);

/// The real path of the running program.
std::string executable_path();

}  // namespace kiln
