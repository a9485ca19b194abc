#pragma once

#include <atomic>

namespace kiln::test {

/// Which of kilnd's operations on its cache and its temporary files is to fail. A test and
/// libfile_faults.so both map it, from the file that FILE_FAULTS names.
struct FaultPlan {
  std::atomic<int> seen;
  std::atomic<int> first;  ///< Counting from 1; 0 for none.
  std::atomic<int> last;
  std::atomic<int> error;  ///< An errno, or 0 to kill the daemon there.
};

}  // namespace kiln::test
