#include "server/adapt/stand_ins.hpp"

#include <algorithm>
#include <array>
#include <span>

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
    // Parts that the others share.
    {"traits.h", "kiln-traits.h"},
    {"streams.h", "kiln-streams.h"},
    {"extremes.h", "kiln-extremes.h"},
    {"sequences.h", "kiln-sequences.h"},
    {"supplied_types.h", "kiln-supplied-types.h"},
    // These hide the toolkit's own, which fail under NVRTC or clash with the host's types.
    {"driver_api.h", "cuda.h"},
    {"pipeline.h",
     "cuda_pipeline.h cuda_pipeline_primitives.h cuda_awbarrier.h cuda_awbarrier_primitives.h"},
    {"number_types.h",
     "cublas.h cublas_api.h cublas_v2.h cublasLt.h cublasXt.h cusparse.h cusparse_v2.h "
     "cusparseLt.h cufft.h cufftXt.h cufftw.h cusolverDn.h cusolverMg.h cusolverRf.h cusolverSp* "
     "cusolver_common.h cutensor.h nccl.h torch/* ATen/* c10/* THC/*"},
    // What NVRTC has built in.
    {"empty.h", "channel_descriptor.h cuda_runtime_api.h driver_functions.h"},
    {"empty.h",
     "initializer_list new cstdarg stdarg.h cstdbool stdbool.h cstdalign stdalign.h ciso646 "
     "iso646.h"},
    // C and C++ for the host.
    {"empty.h",
     "any atomic barrier bitset cctype cerrno cfenv charconv chrono clocale codecvt "
     "condition_variable coroutine csetjmp csignal cuchar cwchar cwctype deque exception "
     "execution expected filesystem flat_map flat_set format forward_list fstream future "
     "generator iomanip ios iosfwd iostream istream latch list locale map mdspan memory "
     "memory_resource mutex ostream print queue random ranges regex scoped_allocator semaphore "
     "set shared_mutex source_location spanstream sstream stack stacktrace stdexcept stdfloat "
     "stop_token streambuf string strstream syncstream system_error thread typeindex typeinfo "
     "unordered_map unordered_set valarray variant vector version bits/* experimental/* ext/* "
     "parallel/* tr1/* cxxabi.h complex.h ctype.h errno.h fenv.h locale.h setjmp.h signal.h "
     "stdatomic.h stdnoreturn.h threads.h uchar.h wchar.h wctype.h"},
    // POSIX and glibc.
    {"empty.h",
     "aio.h alloca.h argp.h byteswap.h cpio.h crypt.h dirent.h dlfcn.h elf.h endian.h err.h "
     "error.h execinfo.h fcntl.h features.h fmtmsg.h fnmatch.h fts.h ftw.h getopt.h glob.h grp.h "
     "iconv.h ifaddrs.h langinfo.h libgen.h libintl.h link.h malloc.h mntent.h monetary.h "
     "mqueue.h netdb.h nl_types.h paths.h poll.h pthread.h pty.h pwd.h regex.h resolv.h sched.h "
     "search.h semaphore.h spawn.h stdio_ext.h strings.h syscall.h sysexits.h syslog.h tar.h "
     "termios.h ucontext.h ulimit.h unistd.h utime.h utmp.h utmpx.h values.h wait.h wordexp.h "
     "arpa/* asm/* gnu/* linux/* net/* netinet/* sys/*"},
    // Other systems, and the host's instructions.
    {"empty.h",
     "windows.h Windows.h winsock2.h conio.h direct.h process.h tchar.h intrin.h cpuid.h "
     "arm_neon.h emmintrin.h immintrin.h mmintrin.h nmmintrin.h pmmintrin.h smmintrin.h "
     "tmmintrin.h x86intrin.h xmmintrin.h mm_malloc.h"},
    // NVIDIA's host libraries.
    {"empty.h",
     "cudaEGL* cudaGL* cudaProfiler* cudaTypedefs.h cudaVDPAU* cuda_d3d* cuda_egl_interop.h "
     "cuda_gl_interop.h cuda_occupancy.h cuda_profiler_api.h cuda_vdpau_interop.h cudalibxt.h "
     "cudla.h cudnn.h cudnn_adv* cudnn_backend* cudnn_cnn* cudnn_frontend* cudnn_graph* "
     "cudnn_ops* cudnn_version* cudss.h cufile.h cupti.h cupti_* curand_mtgp32_host.h "
     "curand_mtgp32dc_p_11213.h npp.h nppcore.h nppdefs.h nppi* npps* nv_decode.h nvblas.h "
     "nvFatbin.h nvJitLink.h nvjpeg.h nvml.h nvperf_* nvPTXCompiler.h nvrtc.h nvsci* nvToolsExt* "
     "nvtx3/* nvvm.h NvInfer*"},
    // Other host libraries.
    {"empty.h",
     "omp.h mpi.h numa.h cblas.h lapacke.h mkl.h fftw3.h hdf5.h png.h zlib.h mex.h Python.h "
     "numpy/* pybind11/* nanobind/* benchmark/* catch2/* gflags/* glog/* gmock/* gtest/* fmt/* "
     "nlohmann/* spdlog/* tbb/* opencv2/* EGL/* GL/* GLES2/* GLES3/* GLFW/* GLUT/* SDL2/* X11/* "
     "glad/* vulkan/*"},
});

// These come before a user's own copy of CCCL, which has the same faults as the toolkit's.
constexpr auto for_cccl = std::to_array<StandIn>({
    {"cccl_integers.h", "cuda/std/cstdint"},
    {"cccl_limits.h", "cuda/std/climits"},
    {"cccl_maths.h", "cuda/std/cmath"},
    {"cub.h", "cub/cub.cuh"},
    {"empty.h",
     "cub/device/device_* cub/util_allocator.cuh cuda/memory_resource cuda/stream_ref "
     "thrust/detail/complex/stream.h"},
    {"thrust_basics.h", "thrust/extrema.h thrust/swap.h"},
    {"thrust_complex.h", "thrust/complex.h"},
    {"thrust_random.h", "thrust/random.h"},
    {"thrust_host.h",
     "thrust/adjacent_difference.h thrust/allocate_unique.h thrust/binary_search.h thrust/copy.h "
     "thrust/count.h thrust/equal.h thrust/execution_policy.h thrust/fill.h thrust/find.h "
     "thrust/for_each.h thrust/gather.h thrust/generate.h thrust/host_vector.h "
     "thrust/inner_product.h thrust/logical.h thrust/memory.h thrust/merge.h thrust/mismatch.h "
     "thrust/partition.h thrust/per_device_resource.h thrust/reduce.h thrust/remove.h "
     "thrust/replace.h thrust/reverse.h thrust/scan.h thrust/scatter.h thrust/sequence.h "
     "thrust/set_operations.h thrust/shuffle.h thrust/sort.h thrust/system_error.h "
     "thrust/tabulate.h thrust/transform.h thrust/transform_reduce.h thrust/transform_scan.h "
     "thrust/uninitialized_* thrust/unique.h thrust/universal_* thrust/async/* thrust/mr/* "
     "thrust/system/cuda/error.h thrust/system/cuda/execution_policy.h "
     "thrust/system/cuda/memory* thrust/system/cuda/vector.h thrust/system/omp/* "
     "thrust/system/tbb/* thrust/device_*"},
});

}  // namespace

std::optional<std::string_view> stand_in_for(std::string_view header) {
  std::span<const StandIn> table = stand_ins;
  if (header.starts_with(cccl_stand_ins)) {
    if (header == cccl_stand_ins) return ".";
    header.remove_prefix(cccl_stand_ins.size() + 1);
    table = for_cccl;
  }
  const auto found = std::ranges::find_if(
      table, [&](const StandIn& stand_in) { return matches_any(header, stand_in.headers); });
  return found == table.end() ? std::nullopt : std::optional(found->file);
}

bool is_in_cccl(std::string_view path) {
  return std::ranges::any_of(
      std::array{"/cub/", "/thrust/", "/cuda/std/", "/nv/"},
      [&](const char* folder) { return path.find(folder) != std::string_view::npos; });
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
