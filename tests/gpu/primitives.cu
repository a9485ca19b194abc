// Every device primitive in use. Each kernel takes random words and zeroed scratch memory, and
// writes rows of results with a column for each thread; primitives_test.cpp works out the same
// rows.

#include <kiln/async_copy.cuh>
#include <kiln/atomic.cuh>
#include <kiln/block_reduce.cuh>
#include <kiln/block_scan.cuh>
#include <kiln/cluster.cuh>
#include <kiln/cluster_reduce.cuh>
#include <kiln/dp4a.cuh>
#include <kiln/grid.cuh>
#include <kiln/lane_mask.cuh>
#include <kiln/match.cuh>
#include <kiln/warp_reduce.cuh>
#include <kiln/warp_scan.cuh>

// Last, to show that atomic.cuh does not need it first.
#include <cuda_fp16.h>

using Word = unsigned long long;
constexpr unsigned max_block_size = 1024;

struct Thread {
  // Not inlined, to keep the compile short. The random wait leaves the lanes of a warp, and the
  // warps of a block, out of step when they reach the next primitive.
  static __device__ __noinline__ void store(Word* to, Word bits, unsigned cycles) {
    *to = bits;
    for (const long long start = clock64(); clock64() - start < cycles;) continue;
  }

  template <class T>
  __device__ void put(T value) {
    Word bits = 0;
    memcpy(&bits, &value, sizeof(T));
    store(out + index, bits, word >> 57);
    out += count;
  }

  const Word* in;
  Word* out;
  Word* scratch;
  unsigned count = kiln::block_count() * kiln::block_size();
  unsigned first = kiln::block_index() * kiln::block_size();
  unsigned index = first + kiln::thread_rank();
  Word word = in[index];
};

#define KERNEL(name)                                           \
  __device__ __forceinline__ void run_##name(Thread t);        \
  extern "C" __global__ void __launch_bounds__(max_block_size) \
      name(const Word* in, Word* out, Word* scratch) {         \
    run_##name({in, out, scratch});                            \
  }                                                            \
  __device__ __forceinline__ void run_##name(Thread t)

KERNEL(lane_masks) {
  t.put(kiln::lanemask_lt());
  t.put(kiln::lanemask_le());
  t.put(kiln::lanemask_eq());
  t.put(kiln::lanemask_ge());
  t.put(kiln::lanemask_gt());
}

KERNEL(matches) {
  t.put(kiln::match_any(unsigned(t.word)));
  t.put(kiln::match_any(int(t.word & 0x80000003)));
  t.put(kiln::match_any(7));
  t.put(kiln::match_any(t.word & 0x8000000100000001));
  t.put(kiln::match_any(__uint_as_float(t.word & 0x80000000)));  // 0.0 and -0.0
  t.put(kiln::match_any(char(t.word & 0x81)));

  // Two groups of lanes: side by side, then each in its own branch.
  const unsigned group = kiln::match_any(t.word & 4);
  t.put(kiln::match_any(group, unsigned(t.word & 3)));
  t.put(t.word & 4 ? kiln::match_any(group, t.word & 3) : kiln::match_any(group, int(t.word & 3)));
}

// x * scale + offset. Composing these is associative, but shows any change of order.
struct Affine {
  __device__ explicit Affine(Word word) : scale(word | 1), offset(word >> 32) {}
  unsigned scale;
  unsigned offset;
};

struct Compose {
  __device__ Affine operator()(Affine a, Affine b) const {
    a.scale *= b.scale;
    a.offset = a.offset * b.scale + b.offset;
    return a;
  }
};

// A function template as a value. NVRTC takes a generic lambda for host code.
#define CALLABLE(name)                                         \
  struct Call_##name {                                         \
    template <class... Arguments>                              \
    __device__ auto operator()(Arguments... arguments) const { \
      return kiln::name(arguments...);                         \
    }                                                          \
  }

CALLABLE(warp_reduce);
CALLABLE(block_reduce);
CALLABLE(cluster_reduce);
CALLABLE(warp_inclusive_scan);
CALLABLE(warp_exclusive_scan);
CALLABLE(block_inclusive_scan);
CALLABLE(block_exclusive_scan);

template <class Reduce>
__device__ __forceinline__ void reduce_each_way(Thread& t, Reduce reduce) {
  t.put(reduce(unsigned(t.word), kiln::Sum{}));
  t.put(reduce(unsigned(t.word >> 32), kiln::Sum{}));  // The same shared memory, at once.
  t.put(reduce(unsigned(t.word), kiln::Min{}));
  t.put(reduce(unsigned(t.word), kiln::Max{}));
  // All of one sign, so that a stray zero would win.
  t.put(reduce(int(t.word & 0x7fffffff), kiln::Min{}));
  t.put(reduce(int(t.word | 0x80000000), kiln::Max{}));
  t.put(reduce(int(t.word), kiln::Max{}));
  t.put(unsigned(reduce(float(t.word & 0xff), kiln::Sum{})));
  t.put(reduce(Affine(t.word), Compose{}));
}

KERNEL(warp_reductions) {
  reduce_each_way(t, Call_warp_reduce{});
}

KERNEL(block_reductions) {
  reduce_each_way(t, Call_block_reduce{});
}

KERNEL(cluster_reductions) {
  reduce_each_way(t, Call_cluster_reduce{});
}

template <class Inclusive, class Exclusive>
__device__ __forceinline__ void scan_each_way(Thread& t, Inclusive inclusive, Exclusive exclusive) {
  t.put(inclusive(unsigned(t.word), kiln::Sum{}));
  t.put(exclusive(unsigned(t.word >> 32), 5, kiln::Sum{}));
  Affine total(0);
  t.put(inclusive(Affine(t.word), Compose{}, &total));
  t.put(total);
  total = Affine(0);
  t.put(exclusive(Affine(t.word), Affine(0x700000003), Compose{}, &total));
  t.put(total);
}

KERNEL(warp_scans) {
  scan_each_way(t, Call_warp_inclusive_scan{}, Call_warp_exclusive_scan{});
}

KERNEL(block_scans) {
  scan_each_way(t, Call_block_inclusive_scan{}, Call_block_exclusive_scan{});
}

// The block adds numbers from -1 to 2, whose sums are exact in any type, to four adjacent cells.
template <class T>
__device__ __forceinline__ void add_to_cells(Thread& t, Word* memory) {
  if (kiln::thread_rank() == 0) memset(memory, 0, 4 * sizeof(Word));
  __syncthreads();
  T* const cell = reinterpret_cast<T*>(memory) + t.word % 4;
  kiln::atomic_add(cell, T(int(t.word / 4 % 4) - 1));
  __syncthreads();
  t.put(static_cast<long long>(kiln::atomic_add(cell, T(0))));
  __syncthreads();
}

template <class... T>
__device__ __forceinline__ void add_each_type(Thread& t) {
  __shared__ Word cells[4];
  (add_to_cells<T>(t, cells), ...);
  (add_to_cells<T>(t, t.scratch + 4 * kiln::block_index()), ...);
}

KERNEL(contended_atomics) {
  add_each_type<int, unsigned, long, Word, float, double, __half>(t);
}

// Sums that need rounding. The halves have an exponent bit cleared, so that they are finite.
KERNEL(rounded_atomics) {
  auto* const wide = reinterpret_cast<double*>(t.scratch) + t.index;
  t.put(kiln::atomic_add(wide, double(t.word)));
  t.put(kiln::atomic_add(wide, -double(unsigned(t.word))));
  t.put(*wide);

  auto* const half = reinterpret_cast<__half*>(t.scratch + t.count) + t.index;
  kiln::atomic_add(half, __ushort_as_half(t.word & 0xfbff));
  t.put(double(float(kiln::atomic_add(half, __ushort_as_half(t.word >> 16 & 0xfbff)))));
  __syncthreads();
  t.put(double(float(*half)));

  // A loop that compared values would never leave a cell that holds a NaN.
  kiln::atomic_add(wide, __longlong_as_double(-1));
  t.put(isnan(kiln::atomic_add(wide, 1)));
}

KERNEL(dot_products) {
  const unsigned a = t.word;
  const unsigned b = t.word >> 32;
  t.put(kiln::dp4a(int(a), int(b), 0x7fffff00));
  t.put(kiln::dp4a(a, b, 0xffff0000U));
}

// An element of the input for each thread of the block.
template <class T>
struct Tile {
  __device__ void fetch(const Thread& t) {
    kiln::async_copy(&elements[kiln::thread_rank()], reinterpret_cast<const T*>(t.in) + t.index);
  }

  // A digest of the element that the thread at the other end of the block fetched.
  __device__ void put_mirrored(Thread& t) const {
    const T& element = elements[kiln::block_size() - 1 - kiln::thread_rank()];
    Word digest = 0;
    for (unsigned i = 0; i < sizeof(T); ++i) {
      digest = digest * 257 + reinterpret_cast<const unsigned char*>(&element)[i];
    }
    t.put(digest);
  }

  T elements[max_block_size];
};

KERNEL(copies) {
  __shared__ Tile<uint4> sixteen;
  __shared__ Tile<uint3> twelve;
  __shared__ Tile<Word> eight;
  __shared__ Tile<short> two;

  sixteen.fetch(t);
  two.fetch(t);
  kiln::async_copy_commit();
  twelve.fetch(t);
  eight.fetch(t);
  kiln::async_copy_commit();

  kiln::async_copy_wait<1>();
  __syncthreads();
  sixteen.put_mirrored(t);
  two.put_mirrored(t);
  kiln::async_copy_wait();
  __syncthreads();
  twelve.put_mirrored(t);
  eight.put_mirrored(t);
}

KERNEL(cluster_peers) {
  __shared__ Word words[max_block_size];
  t.put(kiln::cluster_rank());
  t.put(kiln::cluster_size());
  t.put(kiln::cluster_index());
  t.put(kiln::cluster_count());
  words[kiln::thread_rank()] = t.word;
  kiln::cluster_sync();
  const Word* const peer =
      kiln::cluster_peer(words, kiln::cluster_size() - 1 - kiln::cluster_rank());
  t.put(peer[kiln::block_size() - 1 - kiln::thread_rank()]);
  kiln::cluster_sync();
}

#if KILN_HAS_GRID_SYNC
// Each round hands a word to the thread at the other end of the grid.
KERNEL(grid_rounds) {
  for (unsigned round = 0; round < 3; ++round) {
    t.scratch[t.index] = t.word + round;
    kiln::grid_sync();
    t.put(t.scratch[t.count - 1 - t.index]);
    kiln::grid_sync();
  }
}
#endif
