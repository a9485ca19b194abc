// What a test in Python reads of the machine, through ctypes.

#include "tests/fake_driver/libcuda/machine.hpp"

using kiln::fake::machine;

// NOLINTBEGIN(misc-use-internal-linkage)
extern "C" void fake_expect_arguments(const int* sizes, int count) {
  machine().arguments.clear();
  for (int i = 0; i < count; ++i) machine().arguments.emplace_back(sizes[i], '\0');
  machine().last_launch = {};
  machine().queued.clear();
  machine().logs_queue = true;
}

extern "C" const char* fake_argument(std::size_t index) {
  return machine().arguments.at(index).data();
}

/// Seven 32-bit numbers, for the grid, the block and shared memory; then the stream, at offset 32.
extern "C" const CUlaunchConfig* fake_last_launch() {
  return &machine().last_launch.config;
}

extern "C" void fake_set_state(int is_capturing, int is_busy) {
  static std::uint64_t captures = 0;
  machine().capture = is_capturing != 0 ? ++captures : 0;
  machine().is_busy = is_busy != 0;
}

/// What the last launch queued, with commas between.
extern "C" const char* fake_queued() {
  static std::string text;
  text.clear();
  for (const std::string& step : machine().queued) text += (text.empty() ? "" : ", ") + step;
  return text.c_str();
}
// NOLINTEND(misc-use-internal-linkage)
