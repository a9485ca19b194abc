#pragma once

#include <cstdint>
#include <string_view>

namespace kiln::fake {

/// What a candidate does, besides adding 1 to each input and putting that in its output.
enum class Act : std::uint8_t {
  right = 0,
  rounds = 1,    ///< Its results are off by a few units in the last place.
  errs = 2,      ///< Its last result is off by a hundredth.
  idles = 3,     ///< It writes nothing.
  overruns = 4,  ///< It writes one element more.
  faults = 5,
  hangs = 6,
  dies = 7,          ///< It kills its process.
  freezes = 8,       ///< It stops its process, as SIGSTOP does.
  jitters = 9,       ///< Its time varies by 4% from run to run.
  flatters = 10,     ///< Its first four runs take half its time.
  dawdles = 11,      ///< Each launch holds its process for half a second.
  stops_short = 12,  ///< It leaves its last ten results unwritten.
};

/// Runs the tuner's own kernels, from their real source, and candidates of this form, which take
/// `Nanoseconds` on the machine's clock:
///
///   template <int Nanoseconds, int Act> __global__ void candidate(const float* in, float* out, int
///   n)
///
/// `indirect` is the same with one struct of those three. `tabled` has a fourth parameter, which
/// points to the `out` that it writes. Any other kernel does nothing.
void run_kernel(std::string_view symbol, void** arguments);

}  // namespace kiln::fake
