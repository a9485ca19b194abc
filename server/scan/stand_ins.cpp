#include "server/scan/stand_ins.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "base/file.hpp"
#include "base/text.hpp"

namespace kiln::server {
namespace {

struct StandIn {
  std::string_view file;
  std::string_view headers;
};

constexpr auto standard_stand_ins = std::to_array<StandIn>({
    {"integers.h", "cstdint stdint.h cinttypes inttypes.h"},
    {"integer_limits.h", "climits limits.h"},
    {"float_limits.h", "cfloat float.h"},
    {"c_library.h",
     "cstddef stddef.h cstdlib stdlib.h cstdio stdio.h cstring string.h memory.h ctime time.h"},
    {"assertions.h", "cassert assert.h"},
    {"maths.h", "cmath math.h ctgmath tgmath.h"},
    {"numeric_limits.h", "limits"},
    {"rare_traits.h", "type_traits"},
    {"algorithm.h", "algorithm"},
    {"array.h", "array"},
    {"bit.h", "bit"},
    {"concepts.h", "concepts"},
    {"functional.h", "functional"},
    {"iterator.h", "iterator"},
    {"numbers.h", "numbers"},
    {"numeric.h", "numeric"},
    {"optional.h", "optional"},
    {"ratio.h", "ratio"},
    {"span.h", "span"},
    {"string_view.h", "string_view"},
    {"tuple.h", "tuple"},
    {"utility.h", "utility"},
    {"complex.h", "complex ccomplex"},
    {"orderings.h", "compare"},
    // What NVRTC has built in.
    {"empty.h",
     "initializer_list new cstdarg stdarg.h cstdbool stdbool.h cstdalign stdalign.h ciso646 "
     "iso646.h"},
    // These have nothing that device code could use and NVRTC could give it, so any use is an
    // error.
    {"empty.h",
     "any atomic bitset cctype cerrno cfenv charconv chrono clocale codecvt cwchar cwctype deque "
     "exception filesystem forward_list fstream future iomanip ios iosfwd iostream istream list "
     "locale map memory mutex ostream queue random regex set sstream stack stdexcept streambuf "
     "string system_error thread typeinfo unordered_map unordered_set valarray variant vector "
     "version condition_variable ctype.h errno.h fenv.h locale.h wchar.h wctype.h"},
});

constexpr auto other_stand_ins = std::to_array<StandIn>({
    // Kiln's own parts.
    {"empty.h", supplied_header},  // The worker gives its text.
    {"prelude.h", "kiln-prelude.h"},
    {"lane_masks.h", "kiln-lane-masks.h"},
    {"layout_checks.h", "kiln-layout-checks.h"},
    {"cccl_namespace.h", "kiln-cccl-namespace.h"},
    {"traits.h", "kiln-traits.h"},
    {"streams.h", "kiln-streams.h"},
    {"extremes.h", "kiln-extremes.h"},
    {"sequences.h", "kiln-sequences.h"},
    {"maths_constants.h", "kiln-maths-constants.h"},
    // These hide the toolkit's own, which fail under NVRTC or clash with the host's types.
    {"driver_api.h", "cuda.h"},
    {"pipeline.h",
     "cuda_pipeline.h cuda_pipeline_primitives.h cuda_awbarrier.h cuda_awbarrier_primitives.h"},
    {"empty.h", "channel_descriptor.h cuda_runtime_api.h driver_functions.h"},
});

// These come before a user's own copy of CCCL, which has the same faults as the toolkit's.
constexpr auto for_cccl = std::to_array<StandIn>({
    {"cccl_floats.h", "cuda/std/cfloat"},
    {"cccl_integers.h", "cuda/std/cstdint"},
    {"cccl_limits.h", "cuda/std/climits"},
    {"cccl_maths.h", "cuda/std/cmath"},
    {"cccl_types.h", "cuda/std/__cstddef/types.h"},
    {"cub.h", "cub/cub.cuh"},
    {"empty.h", "thrust/detail/complex/stream.h"},
    {"thrust_basics.h", "thrust/extrema.h thrust/swap.h"},
    {"thrust_complex.h", "thrust/complex.h"},
    {"thrust_random.h", "thrust/random.h"},
});

std::optional<std::string_view> find_in(std::span<const StandIn> table, std::string_view header) {
  const auto found = std::ranges::find_if(
      table, [&](const StandIn& stand_in) { return matches_any(header, stand_in.headers); });
  return found == table.end() ? std::nullopt : std::optional(found->file);
}

}  // namespace

std::optional<std::string_view> stand_in_for(std::string_view header) {
  if (header == cccl_stand_ins) return ".";
  if (!is_within(header, cccl_stand_ins)) {
    const auto standard = find_in(standard_stand_ins, header);
    return standard ? standard : find_in(other_stand_ins, header);
  }
  header.remove_prefix(cccl_stand_ins.size() + 1);
  // From CUDA 13 on, CCCL's headers can be named with their folder too.
  return find_in(for_cccl, header.substr(header.starts_with("cccl/") ? 5 : 0));
}

bool is_standard_header(std::string_view header) {
  return find_in(standard_stand_ins, header) ||
         matches_any(header,
                     "cuda.h cuda_pipeline*.h cuda_awbarrier*.h thrust/complex.h thrust/random.h");
}

bool is_in_cccl(std::string_view path) {
  return std::ranges::any_of(
      std::array{"/cub/", "/thrust/", "/cuda/std/", "/nv/"},
      [&](const char* folder) { return path.find(folder) != std::string_view::npos; });
}

}  // namespace kiln::server
