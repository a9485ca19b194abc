// Maps each row of a dense, row-major matrix by a summary of that whole row.
//
// A team of threads takes one row at a time: a cluster, one block where there are no clusters, or a
// few lanes of a warp if the row is short. Memory traffic sets the speed. Nothing can be written
// until the whole row has been read, so what the team cannot keep in its registers is read twice,
// and a cluster has several blocks' worth of registers.
//
// Any grid, block and cluster gives the right answer. The fastest launch has a team for each row
// and a thread for every share. `out` may be `in`, but must not overlap it otherwise.
#pragma once

#include "numbers.cuh"
#include "stream_order.cuh"
#include "teams.cuh"
#include "vectors.cuh"

enum : int { most_row_threads = 1024 };

// Memory would stand idle while a team combines its summaries and writes. So each team asks for as
// many bytes as it has read, from where a later team will read: `lead_kib` ahead for each
// multiprocessor. That must stay well within the L2 cache, which is too small on some GPUs from
// before clusters. `end` is the matrix's.
template <unsigned lead_kib, class T>
__device__ void prefetch_later_row(const T* row, size_t columns, const T* end, int thread) {
  unsigned multiprocessors;
  asm("mov.u32 %0, %%nsmid;" : "=r"(multiprocessors));
  const unsigned column = thread * cache_line<T>;
  const unsigned ahead = column + multiprocessors * (lead_kib * 1024 / sizeof(T));
  if (KILN_HAS_CLUSTERS && column < columns && ahead < end - row) prefetch_line(row + ahead);
}

// The vector of `value(i)` for each index, rounded.
template <class T, class Value>
__device__ Vector<T> vector_of(Value value) {
  if constexpr (Pair<T>::is_native) {
    Vector<unsigned> pairs;
#pragma unroll
    for (int i = 0; i < pairs.size; ++i) pairs[i] = Pair<T>::of(value(2 * i), value(2 * i + 1));
    return bit_cast<Vector<T>>(pairs);
  } else {
    Vector<T> vector;
#pragma unroll
    for (int i = 0; i < vector.size; ++i) vector[i] = T(value(i));
    return vector;
  }
}

// 1,024 threads leave each 64 registers, and half of those hold its share of a row. The arithmetic
// of doubles leaves room for less, and so does that of two-byte numbers unless they go in pairs.
template <class T>
constexpr int small_share = sizeof(T) == 4 ? 8 : 4;
template <class T>
constexpr int large_share = Pair<T>::is_native ? 8 : small_share<T>;

// A thread's share of a stretch of the row: every `stride`th vector, as far as there are any. The
// loops unroll, which is what keeps the array in registers.
template <class T, int size>
struct Share {
  template <Pass pass>
  __device__ void load_from(const Split<T>& row, size_t first, int stride, T padding) {
    count = first < row.vectors ? min(row.vectors - first, size_t(stride * size)) : 0;
    const auto* const from = reinterpret_cast<const int4*>(row.body + first);
    Vector<T> blank;
#pragma unroll
    for (T& item : blank.items) item = padding;
#pragma unroll
    for (int i = 0; i < size; ++i) {
      words[i] = bit_cast<int4>(blank);
      if (i * stride < count)
        words[i] = pass == Pass::first_of_two ? from[i * stride] : __ldcs(from + i * stride);
    }
  }

  // Two-byte elements are unpacked anew for each use, or each would keep a register of its own.
  __device__ Vector<T> operator[](int i) const {
    int4 own = words[i];
    if constexpr (sizeof(T) == 2)
      asm volatile("" : "+r"(own.x), "+r"(own.y), "+r"(own.z), "+r"(own.w));
    return bit_cast<Vector<T>>(own);
  }

  template <class Visit>
  __device__ void for_each(Visit visit) const {
#pragma unroll
    for (int i = 0; i < size; ++i) {
      const Vector<T> vector = (*this)[i];
#pragma unroll
      for (const T item : vector.items) visit(typename Number<T>::Sum(item));
    }
  }

  int4 words[size];
  int count;  // Vectors from this thread's first to the end of the stretch.
};

// A Job has:
//   Summary, whose default is that of no elements, and Merge, which combines two
//   lead_kib                    for `prefetch_later_row`
//   padding()                   an element that changes no summary
//   summarise(x), summarise(share)
//   finish(summary)             gives `map(x, column)` and `map(vector, first_column)` for the row
//   map.has_run_at(column)      whether `map.in_run` should replace the second, for a whole share
//
// Each element is read and written by one thread only, which makes it safe in place.
template <int size, class T, class Team, class Job>
__device__ void map_row(const T* in, T* out, size_t columns, const T* end, Team team,
                        const Job& job) {
  const typename Job::Merge merge{};
  const int thread = team.rank();
  const int threads = team.size();
  const int stretch = threads * size;
  const Split<T> row(in, columns);

  typename Job::Summary own{};
#pragma unroll 1
  for (int i = thread; i < row.edges; i += threads)
    own = merge(own, job.summarise(in[row.of_edge(i)]));
  Share<T, size> share;
  size_t first = thread;
  for (;; first += stretch) {
    share.template load_from<Pass::first_of_two>(row, first, threads, job.padding());
    own = merge(own, job.summarise(share));
    if (first + stretch >= row.vectors) break;
  }
  if (Team::takes_long_rows && row.vectors <= stretch)
    prefetch_later_row<Job::lead_kib>(in, columns, end, thread);

  const auto map = job.finish(team.reduce(own, merge));

  // Backwards: the last share is still in registers, and those before it may still be in the cache.
  const bool aligned = is_aligned(out + row.head);
  for (;;) {
    const size_t column = row.of_vector(first);
    // With no branch between them, the map's own loads are all in flight at once.
    if (Team::takes_long_rows && aligned && (size - 1) * threads < share.count &&
        map.has_run_at(column)) {
#pragma unroll
      for (int i = 0; i < size; ++i) {
        const int ahead = i * threads * Vector<T>::size;
        store(out + column + ahead, map.in_run(share[i], column + ahead), true);
      }
    } else {
#pragma unroll
      for (int i = 0; i < size; ++i) {
        const int ahead = i * threads * Vector<T>::size;
        if (i * threads < share.count)
          store(out + column + ahead, map(share[i], column + ahead), aligned);
      }
    }
    if (first < stretch) break;
    first -= stretch;
    share.template load_from<Pass::second_of_two>(row, first, threads, job.padding());
  }
#pragma unroll 1
  for (int i = thread; i < row.edges; i += threads)
    out[row.of_edge(i)] = map(in[row.of_edge(i)], row.of_edge(i));
}

template <int size, class T, class Team, class Job>
__device__ void map_rows(const T* in, T* out, size_t rows, size_t columns, Team team,
                         const Job& job) {
  for (size_t row = team.index(); row < rows; row += team.count())
    map_row<size>(in + row * columns, out + row * columns, columns, in + rows * columns, team, job);
}

// Not inlined, so that it takes no registers from the long rows.
template <class T, class Job>
__device__ __noinline__ void map_short_rows(const T* in, T* out, size_t rows, int columns,
                                            int threads, Job job) {
  map_rows<small_share<T>>(in, out, rows, columns, LaneTeam{32 - __clz(threads - 1)}, job);
}

template <class T, class Job>
__device__ void map_rows(const T* in, T* out, size_t rows, size_t columns, const Job& job) {
  wait_for_earlier_kernel();
  constexpr unsigned per_thread = small_share<T> * Vector<T>::size;
  if (columns > per_thread * kiln::warp_size / 2 || kiln::block_size() % kiln::warp_size != 0) {
    const ClusterTeam team{};
    if (large_share<T> != small_share<T> && columns <= per_thread * team.size()) {
      map_rows<small_share<T>>(in, out, rows, columns, team, job);
    } else {
      map_rows<large_share<T>>(in, out, rows, columns, team, job);
    }
  } else if (columns > 0) {
    map_short_rows(in, out, rows, columns, (columns + per_thread - 1) / per_thread, job);
  }
}
