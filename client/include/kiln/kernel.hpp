#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>

#include <kiln/artifact.hpp>
#include <kiln/facts.hpp>

// CUDA's own types, so that no CUDA header is needed here. cudaStream_t and CUstream are both
// CUstream_st*.
struct CUfunc_st;
struct CUstream_st;
struct CUlaunchAttribute_st;
struct __half;         // NOLINT(*-reserved-identifier,*-identifier-naming)
struct __nv_bfloat16;  // NOLINT(*-reserved-identifier,*-identifier-naming)

namespace kiln {

namespace detail {

// What a null stream means is each file's own choice, as with `nvcc -default-stream per-thread`. So
// whatever takes a stream has this as a template argument, and the linker keeps the two apart.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
constexpr bool null_is_per_thread = true;
#else
constexpr bool null_is_per_thread = false;
#endif

template <bool PerThread>
CUstream_st* stream_meant(CUstream_st* stream) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): cudaStreamPerThread.
  return PerThread && stream == nullptr ? reinterpret_cast<CUstream_st*>(2) : stream;
}

struct Argument {
  std::size_t size;
  ValueKind kind;
};

template <class Qualified, class T = std::remove_cv_t<Qualified>>
constexpr Argument argument_of() {
  constexpr bool is_integer = std::is_integral_v<T> || std::is_enum_v<T> || std::is_pointer_v<T> ||
                              std::is_null_pointer_v<T>;
  constexpr bool is_floating = std::is_floating_point_v<T> || std::is_same_v<T, __half>;
  constexpr ValueKind rest =
      std::is_same_v<T, __nv_bfloat16> ? ValueKind::bfloat16 : ValueKind::other;
  constexpr ValueKind not_integer = is_floating ? ValueKind::floating : rest;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): the size of a pointer is what is wanted.
  return {sizeof(T), is_integer ? ValueKind::integer : not_integer};
}

}  // namespace detail

/// How to launch. Only `grid` is required if `__block_size__` or the kernel's library gives a
/// block.
struct LaunchConfig {
  Dim3 grid = {};  ///< In blocks, with or without clusters. An empty one does nothing.
  Dim3 block = {};
  Dim3 cluster = {};  ///< In blocks. Else the kernel's `__cluster_dims__` or its library's default.
  std::optional<std::size_t> shared_bytes = {};  ///< Dynamic shared memory for each block.
  CUstream_st* stream = nullptr;  ///< Null is the default stream that the caller was compiled for.

  /// By default a launch is cooperative if the kernel syncs the grid.
  std::optional<bool> cooperative = {};

  /// Lets the kernel start before the one ahead of it in the stream has ended; it must then wait
  /// for that one itself. Code built without `dependent_launch` runs in stream order instead.
  bool dependent_launch = false;

  /// Further CUlaunchAttributes, at most 12. Those that have a field above are refused.
  const CUlaunchAttribute_st* attributes = nullptr;
  std::size_t attribute_count = 0;
};

/// How much of a kernel the device holds at once.
struct Occupancy {
  std::uint32_t blocks_per_multiprocessor = 0;
  std::uint32_t resident_blocks = 0;  ///< Where the stream runs: the largest cooperative grid.
};

/// A loaded kernel. It keeps its module alive, as does a CUDA graph that captures its launch. It is
/// cheap to copy, and any thread can launch it.
class KILN_API Kernel {
 public:
  /// Checks the launch against the code and the device, and queues it on `config.stream`.
  /// Arguments are copied as they are, with no conversion: each must have its parameter's size, and
  /// floating point does not mix with integers or pointers. It allocates nothing unless it throws
  /// or is captured.
  template <class... Arguments, bool PerThread = detail::null_is_per_thread>
  void launch(const LaunchConfig& config, const Arguments&... arguments) const {
    static_assert(
        ((std::is_trivially_destructible_v<Arguments> && !std::is_array_v<Arguments>) && ...),
        "Kernel arguments are copied bytewise; pass a device pointer, not a container");
    const std::array<const void*, sizeof...(Arguments)> pointers = {
        static_cast<const void*>(std::addressof(arguments))...};
    const std::array<detail::Argument, sizeof...(Arguments)> types = {
        detail::argument_of<Arguments>()...};
    check(types.data(), types.size());
    launch_pointers<PerThread>(config, pointers.data());
  }

  /// As `launch`, with a pointer to each argument, as `cuLaunchKernel` takes them. Their number and
  /// types cannot be checked.
  template <bool PerThread = detail::null_is_per_thread>
  void launch_pointers(const LaunchConfig& config, const void* const* arguments) const {
    queue(config, detail::stream_meant<PerThread>(config.stream), arguments);
  }

  /// For the block, cluster, shared memory and stream of `config`; its grid is not used.
  [[nodiscard]] Occupancy occupancy(const LaunchConfig& config = {}) const;

  /// The block size that lets the most threads be resident.
  [[nodiscard]] std::uint32_t best_block_size(std::size_t shared_bytes = 0) const;

  /// The most dynamic shared memory that a block can have on this device.
  [[nodiscard]] std::size_t max_shared_bytes() const;

  /// The cluster that a launch gets unless it names one; 1 × 1 × 1 if there is none.
  [[nodiscard]] Dim3 default_cluster() const;

  /// The number of the device that it was loaded on.
  [[nodiscard]] int device() const;

  [[nodiscard]] const KernelInfo& info() const;
  [[nodiscard]] const Artifact& artifact() const { return artifact_; }

  /// The CUfunction, valid while this kernel, a copy of it, or the client that shares it lives.
  [[nodiscard]] CUfunc_st* function() const;

 private:
  friend detail::Access;
  struct State;
  Kernel(std::shared_ptr<State> state, Artifact artifact)
      : state_(std::move(state)), artifact_(std::move(artifact)) {}

  void check(const detail::Argument* arguments, std::size_t count) const;
  void queue(const LaunchConfig& config, CUstream_st* stream, const void* const* arguments) const;

  std::shared_ptr<State> state_;
  Artifact artifact_;
};

/// Makes a CUDA context this thread's current one, until it is destroyed.
class KILN_API ContextGuard {
 public:
  /// The one that `kernel` was loaded in.
  explicit ContextGuard(const Kernel& kernel);

  /// A device's primary context, which the CUDA runtime uses too. It initialises CUDA.
  explicit ContextGuard(int device);

  ContextGuard(const ContextGuard&) = delete;
  ContextGuard& operator=(const ContextGuard&) = delete;
  ~ContextGuard();

  /// Equal for two streams only if their work runs in order, so a key for a stream's scratch
  /// memory. Unlike a handle it is never reused, and a stream has another while it is captured.
  template <bool PerThread = detail::null_is_per_thread>
  [[nodiscard]] std::array<std::uint64_t, 2> stream_identity(CUstream_st* stream) const {
    return identify(detail::stream_meant<PerThread>(stream));
  }

  /// Whether the stream's work goes into a CUDA graph.
  template <bool PerThread = detail::null_is_per_thread>
  [[nodiscard]] bool is_captured(CUstream_st* stream) const {
    return has_capture(detail::stream_meant<PerThread>(stream));
  }

 private:
  [[nodiscard]] static std::array<std::uint64_t, 2> identify(CUstream_st* stream);
  [[nodiscard]] static bool has_capture(CUstream_st* stream);

  bool pushed_ = false;
};

}  // namespace kiln
