#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

namespace kiln::python {

/// Lets other Python threads run for a scope.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

  // Before 3.14, an interpreter that is ending unwinds a daemon thread from inside this call, and
  // unwinding a destructor aborts the process. So the thread stays here until the exit.
  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) ::pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace kiln::python
