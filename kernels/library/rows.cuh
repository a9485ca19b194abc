// Maps each row of a dense, row-major matrix by a summary of that whole row.
//
// A team of threads takes one row at a time: a cluster, one block where there are no clusters, or a
// few lanes of a warp if the row is short. Memory traffic sets the speed. Nothing can be written
// until the whole row has been read, so what the team cannot keep in its registers is read twice,
// and a cluster has several blocks' worth of registers.
//
// Any grid, block and cluster gives the right answer. The fastest launch has a team for each row
// and a thread for every 32 elements, or 8 doubles. `out` may be `in`, but must not overlap it
// otherwise.
#pragma once

#include "numbers.cuh"
#include "teams.cuh"
#include "vectors.cuh"

enum : int { most_row_threads = 1024 };

// A thread's share of a stretch of the row: every `stride`th vector, as far as there are any. The
// loops unroll, which is what keeps the array in registers.
template <class T>
struct Share {
  // 1,024 threads leave each 64 registers. Half of those hold 32 floats; the arithmetic of doubles
  // leaves room for 8.
  enum : int { size = sizeof(T) == 4 ? 8 : 4 };

  template <Pass pass>
  __device__ void load_from(const Split<T>& row, size_t first, int stride, T padding) {
    count = first < row.vectors ? min(row.vectors - first, size_t(stride * size)) : 0;
    const Vector<T>* const from = row.body + first;
#pragma unroll
    for (int i = 0; i < size; ++i) {
#pragma unroll
      for (T& item : vectors[i].items) item = padding;
      if (i * stride < count)
        vectors[i] =
            pass == Pass::first_of_two ? load(from + i * stride) : load_last(from + i * stride);
    }
  }

  template <class Visit>
  __device__ void for_each(Visit visit) const {
#pragma unroll
    for (const Vector<T>& vector : vectors) {
#pragma unroll
      for (const T item : vector.items) visit(typename Number<T>::Sum(item));
    }
  }

  Vector<T> vectors[size];
  int count;  // Vectors from this thread's first to the end of the stretch.
};

// A Job has:
//   Summary, whose default is that of no elements, and Merge, which combines two
//   padding()                   an element that changes no summary
//   summarise(x), summarise(share)
//   finish(summary)             gives `map(x, column)` and `map(vector, first_column)` for the row
//
// Each element is read and written by one thread only, which makes it safe in place.
template <class T, class Team, class Job>
__device__ void map_row(const T* in, T* out, size_t columns, Team team, const Job& job) {
  const typename Job::Merge merge{};
  const int thread = team.rank();
  const int threads = team.size();
  const int stretch = threads * Share<T>::size;
  const Split<T> row(in, columns);

  typename Job::Summary own{};
#pragma unroll 1
  for (int i = thread; i < row.edges; i += threads)
    own = merge(own, job.summarise(in[row.of_edge(i)]));
  Share<T> share;
  size_t first = thread;
  for (;; first += stretch) {
    share.template load_from<Pass::first_of_two>(row, first, threads, job.padding());
    own = merge(own, job.summarise(share));
    if (first + stretch >= row.vectors) break;
  }

  const auto map = job.finish(team.reduce(own, merge));

  // Backwards: the last share is still in registers, and those before it may still be in the cache.
  const bool aligned = is_aligned(out + row.head);
  for (;;) {
    const size_t column = row.of_vector(first);
#pragma unroll
    for (int i = 0; i < Share<T>::size; ++i) {
      const int ahead = i * threads * Vector<T>::size;
      if (i * threads < share.count)
        store(out + column + ahead, map(share.vectors[i], column + ahead), aligned);
    }
    if (first < stretch) break;
    first -= stretch;
    share.template load_from<Pass::second_of_two>(row, first, threads, job.padding());
  }
#pragma unroll 1
  for (int i = thread; i < row.edges; i += threads)
    out[row.of_edge(i)] = map(in[row.of_edge(i)], row.of_edge(i));
}

template <class T, class Team, class Job>
__device__ void map_rows(const T* in, T* out, size_t rows, size_t columns, Team team,
                         const Job& job) {
  for (size_t row = team.index(); row < rows; row += team.count())
    map_row(in + row * columns, out + row * columns, columns, team, job);
}

// Not inlined, so that it takes no registers from the long rows.
template <class T, class Job>
__device__ __noinline__ void map_short_rows(const T* in, T* out, size_t rows, int columns,
                                            int threads, Job job) {
  map_rows(in, out, rows, columns, LaneTeam{32 - __clz(threads - 1)}, job);
}

template <class T, class Job>
__device__ void map_rows(const T* in, T* out, size_t rows, size_t columns, const Job& job) {
  constexpr unsigned per_thread = Share<T>::size * Vector<T>::size;
  if (columns > per_thread * kiln::warp_size / 2 || kiln::block_size() % kiln::warp_size != 0) {
    map_rows(in, out, rows, columns, ClusterTeam{}, job);
  } else if (columns > 0) {
    map_short_rows(in, out, rows, columns, (columns + per_thread - 1) / per_thread, job);
  }
}
