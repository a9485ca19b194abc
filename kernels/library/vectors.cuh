// Sixteen bytes are the most that a thread can load or store at once, and a kernel reaches the
// memory's bandwidth only with several such loads in flight. These pieces let the library do that
// for an array of any element type, length and alignment.
#pragma once

#include <kiln/thread.cuh>

template <class T>
struct alignas(16) Vector {
  enum : int { size = 16 / sizeof(T) };

  __device__ T& operator[](int i) { return items[i]; }
  __device__ const T& operator[](int i) const { return items[i]; }

  T items[size];
};

template <class T>
__device__ bool is_aligned(const T* pointer) {
  return reinterpret_cast<size_t>(pointer) % sizeof(Vector<T>) == 0;
}

template <class To, class From>
__device__ To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// By way of int4, or the compiler may split a vector of small elements into several loads.
template <class T>
__device__ Vector<T> load(const Vector<T>* from) {
  return bit_cast<Vector<T>>(*reinterpret_cast<const int4*>(from));
}

// For data that will not be read again: the cache drops it first.
template <class T>
__device__ Vector<T> load_last(const Vector<T>* from) {
  return bit_cast<Vector<T>>(__ldcs(reinterpret_cast<const int4*>(from)));
}

// `to` need not be aligned, but is much faster if it is.
template <class T>
__device__ void store(T* to, const Vector<T>& vector, bool aligned) {
  if (aligned) {
    __stcs(reinterpret_cast<int4*>(to), bit_cast<int4>(vector));
  } else {
#pragma unroll
    for (int i = 0; i < Vector<T>::size; ++i) to[i] = vector[i];
  }
}

// The elements in one line of the L2 cache.
template <class T>
constexpr unsigned cache_line = 128 / sizeof(T);

__device__ inline void prefetch_line(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// An array as a body of whole, aligned vectors, and the few elements left over at its two edges.
template <class T>
struct Split {
  __device__ Split(const T* array, size_t n)
      : head(min(n, -reinterpret_cast<size_t>(array) % sizeof(Vector<T>) / sizeof(T))),
        body(reinterpret_cast<const Vector<T>*>(array + head)),
        vectors((n - head) / Vector<T>::size),
        edges(n - vectors * Vector<T>::size) {}

  // The index in the array of an element at the edges, and of a vector's first.
  __device__ size_t of_edge(unsigned i) const {
    return i < head ? i : i + vectors * Vector<T>::size;
  }
  __device__ size_t of_vector(size_t i) const { return head + i * Vector<T>::size; }

  unsigned head;
  const Vector<T>* body;
  size_t vectors;
  unsigned edges;
};

// The kernels that go by blockIdx.x alone would give wrong answers on any other grid.
__device__ inline void require_flat_grid() {
  if (gridDim.y != 1 || gridDim.z != 1) __trap();
}

enum class Pass { only, first_of_two, second_of_two };

// Deals the body out to `blocks` blocks, of which the caller's is `block`, and calls
// `visit(vector, index)` for this thread's share. A second pass runs backwards, and so starts with
// what the first left in the cache.
template <Pass pass, class T, class Visit>
__device__ void for_each_vector(const Split<T>& array, unsigned block, unsigned blocks,
                                Visit visit) {
  constexpr int in_flight = 4;
  const unsigned threads = kiln::block_size();
  const auto place = [&](size_t i) {
    return pass == Pass::second_of_two ? array.vectors - 1 - i : i;
  };
  const auto fetch = [&](size_t i) {
    return pass == Pass::first_of_two ? load(array.body + i) : load_last(array.body + i);
  };

  const size_t step = size_t{blocks} * threads * in_flight;
  size_t first = size_t{block} * threads * in_flight + kiln::thread_rank();
  for (; first + (in_flight - 1) * threads < array.vectors; first += step) {
    Vector<T> batch[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) batch[i] = fetch(place(first + i * threads));
#pragma unroll
    for (int i = 0; i < in_flight; ++i) visit(batch[i], place(first + i * threads));
  }
#pragma unroll 1
  for (; first < array.vectors; first += threads) visit(fetch(place(first)), place(first));
}
