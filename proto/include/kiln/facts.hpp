#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <kiln/error.hpp>

namespace kiln {

/// The extent of a grid, block or cluster. Made from one to three integers of any type, or from
/// CUDA's `dim3`. The default, all zeros, means "not given".
struct Dim3 {
  std::uint32_t x = 0;
  std::uint32_t y = 0;
  std::uint32_t z = 0;

  constexpr Dim3() = default;

  template <class X, class Y = int, class Z = int,
            std::enable_if_t<std::is_integral_v<X>, bool> = true>
  constexpr Dim3(X width, Y height = 1, Z depth = 1)
      : x(saturate(width)), y(saturate(height)), z(saturate(depth)) {}

  template <class Other, class = decltype(std::declval<Other>().z)>
  constexpr Dim3(const Other& other) : Dim3(other.x, other.y, other.z) {}

  /// False for the default value alone.
  [[nodiscard]] constexpr bool given() const { return x != 0 || y != 0 || z != 0; }
  [[nodiscard]] constexpr std::uint64_t count() const { return std::uint64_t{x} * y * z; }

  friend constexpr bool operator==(const Dim3& a, const Dim3& b) {
    return a.x == b.x && a.y == b.y && a.z == b.z;
  }
  friend constexpr bool operator!=(const Dim3& a, const Dim3& b) { return !(a == b); }

 private:
  // A negative or oversized extent must fail at the launch, not wrap around to one that works.
  template <class Integer>
  static constexpr std::uint32_t saturate(Integer value) {
    constexpr std::uint32_t most = std::numeric_limits<std::uint32_t>::max();
    return static_cast<std::uint64_t>(value) > most ? most : static_cast<std::uint32_t>(value);
  }
};

/// What the bytes of a value mean. Later releases may add more.
enum class ValueKind : std::uint8_t {
  other = 0,     ///< A struct, an array, or a type that cannot be told.
  integer = 1,   ///< Also a pointer, an enum and `bool`.
  floating = 2,  ///< `__half`, `float` and `double`.
  bfloat16 = 3,
};

/// What the compiled code says about one kernel.
struct KernelInfo {
  std::string name;    ///< The expression that was asked for, else the C++ name: `demo::scale`.
  std::string symbol;  ///< The lowered name, as `cuModuleGetFunction` takes it.
  std::vector<std::uint32_t> parameter_sizes;
  std::uint32_t registers = 0;  ///< Per thread. 0 for PTX, where the driver decides.
  std::uint32_t static_shared_bytes = 0;
  std::uint32_t local_bytes = 0;  ///< Per thread. 0 for PTX.
  std::uint32_t max_threads = 0;  ///< From `__launch_bounds__`; 0 if there are none.
  Dim3 cluster;                   ///< From `__cluster_dims__`, if given.
  bool cooperative = false;       ///< The kernel syncs the grid.

  /// One for each parameter, or none. A type is spelled `const` last and with no typedef, as in
  /// `float const*`. Either is empty where it cannot be told, and what a pointer points to is then
  /// `void`. A type that depends on a template's argument may be left as `Traits<float>::type`.
  std::vector<std::string> parameter_types = {};
  std::vector<std::string> parameter_names = {};

  Dim3 block = {};  ///< From `__block_size__`, if given.

  /// The driver takes this kernel's grid in clusters. `Kernel::launch` takes blocks all the same.
  bool grid_in_clusters = false;

  /// No code in its module uses a variable in global memory or takes a function's address, so a
  /// second load of the module is as good as the first.
  bool stateless = false;

  /// One for each parameter, as the PTX declares it, or none. There `__half` is a struct.
  std::vector<ValueKind> parameter_kinds = {};
};

/// One `__device__`, `__constant__` or `__managed__` variable.
struct VariableInfo {
  std::string name;    ///< The C++ name: `demo::table`.
  std::string symbol;  ///< The lowered name, as `cuModuleGetGlobal` takes it.
  std::uint64_t size = 0;
  ValueKind kind = ValueKind::other;
};

/// What a library's manifest suggests for a launch. It applies where the caller gives nothing.
struct LaunchDefaults {
  Dim3 block;
  Dim3 cluster;
  std::uint32_t shared_bytes = 0;
};

/// The driver loads the first two. The others are objects, for a later link.
enum class Format : std::uint8_t { cubin = 0, ptx = 1, ltoir = 2, relocatable = 3 };

/// Where the daemon found an artifact. Later releases may add more.
enum class Origin : std::uint8_t {
  compiled = 0,  ///< Compiled for this request.
  joined = 1,    ///< Compiled for an identical request that was already in flight.
  memory = 2,
  disk = 3,
  bundle = 4,
  shared = 5,  ///< From the cache that a fleet shares.
};

KILN_API const char* to_string(Format format) noexcept;
KILN_API const char* to_string(Origin origin) noexcept;

/// One name that the daemon serves.
struct LibraryKernel {
  std::string name;
  std::string library;  ///< `library:name` asks for exactly this one.
  std::string description;
  std::vector<std::string> variants;

  /// For each variant, or for the kernel if it has none: the features that it requires.
  std::vector<std::vector<std::string>> requirements = {};

  /// Each parameter, with the values that are worth compiling ahead of time.
  std::vector<std::pair<std::string, std::vector<std::string>>> parameters = {};
};

/// What the daemon's kernel libraries hold.
struct Listing {
  std::vector<LibraryKernel> kernels;
  std::vector<std::string> problems;  ///< One for each library that could not be read.
};

/// The `KILN_HAS_*` macros of one target.
struct TargetFeatures {
  std::string target;
  std::vector<std::pair<std::string, bool>> features;  ///< Every feature, by its lower-case name.
};

/// How many requests took how long.
struct Latencies {
  std::vector<double> bounds = {};  ///< In seconds, rising.

  /// For each bound, those that took at most so long and longer than the one before. Then the rest.
  std::vector<std::uint64_t> counts = {};
  double total_seconds = 0;
};

/// The daemon's counters since it started.
struct Stats {
  std::uint32_t pid = 0;
  std::uint32_t jobs = 0;           ///< How many compiles can run at once.
  std::uint64_t compiles = 0;       ///< Compiles that were run, failed ones too.
  std::uint64_t warm_compiles = 0;  ///< Those of them that used warm headers.
  std::uint64_t hits = 0;           ///< Requests that got code with no compile of their own.
  std::uint64_t errors = 0;         ///< Requests that got an error.
  std::uint64_t cache_bytes = 0;
  std::uint64_t memory_cache_bytes = 0;
  std::uint64_t header_cache_bytes = 0;
  std::uint64_t connections = 0;
  std::uint64_t queued = 0;           ///< Compiles that wait for their turn.
  std::uint64_t request_bytes = 0;    ///< The memory of the requests and replies in hand.
  std::uint64_t worker_restarts = 0;  ///< Worker processes that died or were killed at a limit.

  std::vector<std::uint64_t> served =
      {};  ///< Requests that got code, by the number of their Origin.
  Latencies hit_latencies = {};
  Latencies compile_latencies = {};  ///< Of the requests that ran a compile or waited for one.
  double seconds_saved = 0;          ///< What compiling each hit afresh would have taken.

  std::string shared_cache = {};        ///< "up" or "down"; empty if there is none.
  std::uint64_t shared_errors = 0;      ///< Times that its server failed or did not answer in time.
  std::uint64_t shared_rejections = 0;  ///< Entries there that were forged, moved or damaged.
};

}  // namespace kiln
