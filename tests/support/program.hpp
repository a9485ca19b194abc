#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/process.hpp"
#include "tests/support/temp_dir.hpp"

namespace kiln::test {

using Words = std::vector<std::string>;

/// A path in the build tree that holds this test, such as "bin/kiln". The tree may have been moved.
std::string built(const std::string& path);

struct Finished {
  int status = 0;  ///< The exit status, or 128 plus the signal.
  std::string out;
  std::string err;
};

/// A running program, killed with this object. It inherits no KILN_* variable but KILN_TOOLKIT.
class Program {
 public:
  /// `environment` holds NAME=VALUE.
  explicit Program(const Words& command, const Words& environment = {},
                   const std::string& folder = ".");
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  /// Fails the test if a sanitizer has reported anything in the program.
  ~Program();

  [[nodiscard]] int pid() const { return process_->pid(); }
  [[nodiscard]] std::string err_so_far() const { return read_text(streams_.path("err")); }
  [[nodiscard]] bool is_running() const;

  Finished wait();

 private:
  TempDir streams_;
  std::unique_ptr<Process> process_;
};

inline Finished run(const Words& command, const Words& environment = {},
                    const std::string& folder = ".") {
  return Program(command, environment, folder).wait();
}

/// Polls `condition`. False if it has not held within a minute.
[[nodiscard]] bool eventually(const std::function<bool()>& condition);

/// The ids of a process's children.
std::vector<int> children_of(int pid);

/// The live processes that have `variable`, as NAME=VALUE, whoever their parent is by now.
std::vector<int> processes_with(const std::string& variable);

/// A field of /proc/PID/status, such as "VmRSS". -1 if there is none.
long status_field(int pid, const std::string& name);

std::size_t open_descriptors(int pid);

/// False for a zombie too.
bool is_alive(int pid);

}  // namespace kiln::test
