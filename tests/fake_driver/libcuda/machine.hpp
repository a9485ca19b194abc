#pragma once

#include <cuda.h>

#include <array>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

struct CUctx_st {
  int device = 0;
  unsigned long long id = 0;     ///< 0 while the context is inactive.
  unsigned multiprocessors = 0;  ///< Of a green context; 0 for any other.
};

struct CUevent_st {
  bool is_pending = false;
  double recorded_at = 0;
};

struct CUuserObject_st {
  void* object = nullptr;
  CUhostFn destroy = nullptr;
  unsigned references = 0;
};

struct CUgraph_st {
  std::vector<CUuserObject> objects;
  std::size_t launches = 0;
  CUgraphNode last_node = nullptr;      ///< A launch's node is its number, from 1.
  std::set<std::size_t> before_record;  ///< The launches that the node of an event follows.
};

struct CUfunc_st {
  CUmod_st* module = nullptr;
  std::string_view symbol;
  std::map<CUfunction_attribute, int> attributes;
};

struct CUmod_st {
  CUctx_st* context = nullptr;
  int capability = 0;  ///< As the image itself states it.
  bool is_ptx = false;
  bool loaded = true;
  std::map<std::string, CUfunc_st> functions = {};
  std::map<std::string, std::vector<char>> variables = {};
};

/// The machine behind a stand-in libcuda.so.1, which keeps the driver's rules. Of kernels, it runs
/// only those that kernels.hpp names.
/// A test in the same process sets it up and reads it here. Another process gets it from:
///   FAKE_CUDA_GPUS     compute capabilities, such as "90 61"; the order on the bus is the reverse
///   FAKE_CUDA_VERSION  such as 12040
///   FAKE_CUDA_INIT     a CUresult for cuInit to fail with, or "crash"
///   FAKE_CUDA_LAUNCH   a CUresult for cuLaunchKernelEx to fail with
///   FAKE_CUDA_STORES   a number that each launch leaves in its module's variables
namespace kiln::fake {

constexpr int multiprocessors = 10;
constexpr int l2_cache_bytes = 4096;
constexpr int threads_per_multiprocessor = 2048;
constexpr int shared_bytes_without_opt_in = 48 * 1024;
constexpr int shared_bytes_with_opt_in = 100 * 1024;

/// Clusters cannot span groups of multiprocessors, so they leave some unused.
constexpr int multiprocessors_for_clusters = 8;

/// Of fixed size, so that recording it allocates nothing.
struct Launch {
  CUfunction function = nullptr;
  CUcontext context = nullptr;
  CUlaunchConfig config{};
  std::array<CUlaunchAttribute, 16> attributes{};
};

struct Machine {
  std::vector<int> gpus;  ///< Compute capabilities. The one at 90 is named "Fake 90".
  int version = 13000;
  bool launches_cooperatively = true;
  bool init_crashes = false;
  std::map<std::string_view, CUresult> failures = {};  ///< By the exported function's name.

  // What is said of each function from now on; the fake reads neither from the image.
  int max_threads = 1024;
  int static_shared_bytes = 0;

  /// A launch copies this many bytes from each argument.
  std::vector<std::string> arguments = {};

  /// If not 0, a launch stores it in each of its module's variables that has its size.
  unsigned stores = 0;

  /// A stream's id is its handle, plus this: a test raises it to have handles used again.
  unsigned long long stream_epoch = 0;
  std::uint64_t capture = 0;  ///< If not 0, every stream is in the capture with this id.
  bool clones_graphs = true;  ///< The driver does not, if they have or are under conditional nodes.
  bool is_busy = false;       ///< While so, the events that are recorded do not end.
  std::map<CUstream, CUcontext> stream_contexts = {};  ///< Any other is in the current context.

  /// Such as "wait 7", "launch 7" and "record 7", with each stream's handle, if `logs_queue`.
  std::vector<std::string> queued = {};
  bool logs_queue = false;

  double microseconds = 0;  ///< The GPU's clock, which only the kernels that it runs advance.
  std::map<std::string, int> runs = {};  ///< Of each candidate, by its symbol.
  const float* last_output = nullptr;    ///< What the latest candidate wrote.
  int flushes = 0;                       ///< Of the L2 cache.
  CUresult fault = CUDA_SUCCESS;         ///< If set, all work fails with it.
  std::map<CUdeviceptr, std::vector<char>> allocations = {};

  int events = 0;  ///< That exist now.
  std::deque<CUevent_st> all_events = {};
  std::deque<CUuserObject_st> user_objects = {};
  std::map<std::uint64_t, CUgraph_st> graphs = {};  ///< By their captures' ids.

  std::vector<std::string_view> calls = {};
  Launch last_launch = {};
  std::map<int, CUctx_st> primary_contexts = {};
  std::deque<CUmod_st> modules = {};  ///< Unloaded ones too.
  int initialised_by = 0;             ///< A process id: a fork cannot use its parent's CUDA.

  /// How often `function` was called, by its exported name.
  [[nodiscard]] int count(std::string_view function) const;
  [[nodiscard]] int loaded_modules() const;

  /// Ends the graph of a capture, and calls back as the driver does.
  void destroy_graph(std::uint64_t capture_id);
};

Machine& machine();

/// A device's memory is the host's, with the device's number plus one in an address's top 16 bits.
template <class T = void>
T* on_host(CUdeviceptr address) {
  return reinterpret_cast<T*>(address << 16U >> 16U);  // NOLINT(performance-no-int-to-ptr)
}
inline CUdeviceptr on_device(const void* memory, int device = 0) {
  return reinterpret_cast<CUdeviceptr>(memory) | (static_cast<CUdeviceptr>(device + 1) << 48U);
}

/// The calling thread's contexts, with the current one last.
std::vector<CUcontext>& context_stack();

/// Finds the target, the kernels and a cubin's variables in `image`.
CUmod_st read_image(const void* image);

}  // namespace kiln::fake
