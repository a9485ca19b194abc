#include "server/adapt/stand_ins.hpp"

#include <algorithm>
#include <array>

namespace kiln::server {
namespace {

struct StandIn {
  std::string_view file;
  std::string_view headers;
};

constexpr auto stand_ins = std::to_array<StandIn>({
    {"integers.h", "cstdint stdint.h cinttypes inttypes.h"},
    {"integer_limits.h", "climits limits.h"},
    {"float_limits.h", "cfloat float.h"},
    {"c_library.h",
     "cstddef stddef.h cstdlib stdlib.h cstdio stdio.h cstring string.h memory.h ctime time.h "
     "cassert assert.h"},
    {"maths.h", "cmath math.h"},
    {"numeric_limits.h", "limits"},
    {"traits.h", "type_traits"},
    {"utility.h", "utility algorithm functional"},
    {"containers.h", "array tuple"},
    {"supplied_types.h", "kiln-supplied-types.h"},
    // These hide the toolkit's own, which fail under NVRTC or clash with the host's types.
    {"cccl_integers.h", "cuda/std/cstdint"},
    {"cccl_limits.h", "cuda/std/climits"},
    {"cccl_maths.h", "cuda/std/cmath"},
    {"driver_api.h", "cuda.h"},
    {"cub.h", "cub/cub.cuh"},
    {"pipeline.h",
     "cuda_pipeline.h cuda_pipeline_primitives.h cuda_awbarrier.h cuda_awbarrier_primitives.h"},
    {"number_types.h",
     "cublas.h cublas_v2.h cublasLt.h cublasXt.h cusparse.h cusparse_v2.h "
     "cufft.h cufftXt.h cusolverDn.h cusolverSp.h nccl.h torch/* ATen/* c10/*"},
    // What NVRTC has built in.
    {"empty.h", "initializer_list new cstdarg stdarg.h stdbool.h stdalign.h"},
    // C and C++ for the host.
    {"empty.h",
     "any atomic barrier bit bitset cctype cerrno cfenv charconv chrono clocale codecvt compare "
     "complex concepts condition_variable csetjmp csignal cwchar cwctype deque exception execution "
     "filesystem format forward_list fstream future iomanip ios iosfwd iostream istream iterator "
     "latch list locale map memory memory_resource mutex numbers numeric optional ostream queue "
     "random ranges ratio regex semaphore set shared_mutex source_location span sstream stack "
     "stdexcept stop_token streambuf string string_view system_error thread typeindex typeinfo "
     "unordered_map unordered_set valarray variant vector version bits/stdc++.h complex.h ctype.h "
     "errno.h fenv.h locale.h setjmp.h signal.h wchar.h wctype.h"},
    // Operating systems.
    {"empty.h",
     "alloca.h dirent.h dlfcn.h execinfo.h fcntl.h getopt.h glob.h libgen.h malloc.h netdb.h "
     "poll.h pthread.h pwd.h sched.h semaphore.h spawn.h strings.h syslog.h termios.h unistd.h "
     "windows.h immintrin.h emmintrin.h xmmintrin.h x86intrin.h sys/* arpa/* netinet/* linux/*"},
    // Host libraries.
    {"empty.h",
     "omp.h mpi.h Python.h pybind11/* gtest/* opencv2/* GL/* GLES3/* GLFW/* EGL/* X11/* vulkan/* "
     "cudnn.h cudnn_frontend.h nvml.h nvrtc.h nvJitLink.h npp.h nvjpeg.h nvToolsExt.h nvtx3/* "
     "cupti.h cuda_profiler_api.h cudaProfiler.h cuda_gl_interop.h cudaGL.h cuda_occupancy.h "
     "cub/device/device_* cub/util_allocator.cuh thrust/device_vector.h thrust/host_vector.h "
     "thrust/device_ptr.h thrust/copy.h thrust/count.h thrust/execution_policy.h thrust/fill.h "
     "thrust/for_each.h thrust/generate.h thrust/reduce.h thrust/scan.h thrust/sequence.h "
     "thrust/sort.h thrust/transform.h thrust/transform_reduce.h thrust/unique.h"},
});

}  // namespace

std::optional<std::string_view> stand_in_for(std::string_view header) {
  const auto* found = std::ranges::find_if(
      stand_ins, [&](const StandIn& stand_in) { return matches_any(header, stand_in.headers); });
  return found == stand_ins.end() ? std::nullopt : std::optional(found->file);
}

bool matches_any(std::string_view name, std::string_view patterns) {
  while (!patterns.empty()) {
    const std::string_view pattern = patterns.substr(0, patterns.find(' '));
    if (pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                               : name == pattern)
      return true;
    patterns.remove_prefix(std::min(patterns.size(), pattern.size() + 1));
  }
  return false;
}

}  // namespace kiln::server
