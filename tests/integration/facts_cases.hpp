#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <kiln/facts.hpp>

namespace kiln::test {

struct ExpectedKernel {
  std::string name;
  std::vector<std::uint32_t> parameter_sizes = {};
  std::uint32_t static_shared_bytes = 0;
  std::uint32_t max_threads = 0;
  Dim3 cluster = {};
  bool cooperative = false;
};

struct ExpectedVariable {
  std::string name;
  std::uint64_t size = 0;
};

/// A source and all that it must yield, on every target from `lowest_sm` up, as a cubin and as PTX.
/// Kernels and variables are sorted by name; the names within a case are distinct.
struct FactsCase {
  std::string label;
  int lowest_sm = 50;
  std::vector<std::string> flags = {};
  std::string source;
  std::vector<ExpectedKernel> kernels;
  std::vector<ExpectedVariable> variables = {};
};

inline std::vector<FactsCase> facts_cases() {
  std::vector<FactsCase> cases;

  // Debug builds inline nothing and drop nothing, so they test different code.
  const auto add = [&cases](const FactsCase& plain) {
    FactsCase debug = plain;
    debug.label += "_debug";
    debug.flags.emplace_back("-G");
    cases.push_back(plain);
    cases.push_back(debug);
  };

  add({.label = "parameters",
       .source = R"(
struct Odd { char bytes[3]; };
struct Padded { double a; char b; };
struct Empty {};
struct alignas(64) Wide { float lanes[4]; };
extern "C" __global__ void none() {}
__global__ void many(bool, char, short, int, long long, float, double, int*, float4, char, int, int) {}
__global__ void structs(Odd odd, Padded padded, Empty, int* out) { *out = odd.bytes[2] + padded.b; }
__global__ void wide(char c, const Wide w, float* out) { *out = w.lanes[1] + c; }
)",
       .kernels = {{"many", {1, 1, 2, 4, 8, 4, 8, 8, 16, 1, 4, 4}},
                   {"none"},
                   {"structs", {3, 16, 1, 8}},
                   {"wide", {1, 64, 8}}}});

  add({.label = "large_parameters",
       .lowest_sm = 70,
       .source = R"(
template <int N> struct Bytes { char at[N]; };
__global__ void huge(int i, const __grid_constant__ Bytes<30000> b, char* out) { *out = b.at[i]; }
__global__ void large(int i, const __grid_constant__ Bytes<5000> b, char* out) { *out = b.at[i]; }
__global__ void usual(int i, const __grid_constant__ Bytes<4000> b, char* out) { *out = b.at[i]; }
)",
       .kernels = {{"huge", {4, 30000, 8}}, {"large", {4, 5000, 8}}, {"usual", {4, 4000, 8}}}});

  add({.label = "static_shared",
       .source = R"(
template <class T> __device__ void rotate(T* tile, T* data) {
  tile[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = tile[threadIdx.x ^ 1];
}
__global__ void bytes3(char* data) { __shared__ char tile[3]; rotate(tile, data); }
__global__ void full(int* data) { __shared__ int tile[12288]; rotate(tile, data); }
__global__ void kibibyte(int* data) { __shared__ int tile[256]; rotate(tile, data); }
__global__ void mixed(char* c, double* d) {
  __shared__ char small[8];
  __shared__ double large[32];
  rotate(small, c);
  rotate(large, d);
}
__global__ void none(int* data) { *data = 1; }
)",
       .kernels = {{"bytes3", {8}, 3},
                   {"full", {8}, 49152},
                   {"kibibyte", {8}, 1024},
                   {"mixed", {8, 8}, 264},
                   {"none", {8}}}});

  add({.label = "static_and_dynamic_shared",
       .source = R"(
__global__ void both(int* data) {
  __shared__ int tile[25];
  extern __shared__ int dynamic[];
  tile[threadIdx.x] = dynamic[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = tile[threadIdx.x ^ 1] + dynamic[threadIdx.x ^ 2];
}
)",
       .kernels = {{"both", {8}, 112}}});

  // One kernel's dynamic shared memory pads the static shared memory of all. -G pads differently.
  cases.push_back({.label = "dynamic_shared_in_module",
                   .source = R"(
extern __shared__ int dynamic[];
__global__ void dynamic_only(int* data) {
  dynamic[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = dynamic[threadIdx.x ^ 1];
}
__global__ void none(int* data) { *data = 1; }
__global__ void static_only(int* data) {
  __shared__ int tile[25];
  tile[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = tile[threadIdx.x ^ 1];
}
)",
                   .kernels = {{"dynamic_only", {8}}, {"none", {8}}, {"static_only", {8}, 112}}});

  add({.label = "called_functions",
       .source = R"(
__shared__ int everyones[16];
__device__ __noinline__ int swap(int value) {
  __shared__ int tile[64];
  tile[threadIdx.x] = value;
  __syncthreads();
  return tile[threadIdx.x ^ 1];
}
__device__ __noinline__ int pick(const int* data) {
  int stack[40];
  for (int i = 0; i < 40; ++i) stack[data[i]] = i;
  return stack[data[40]];
}
__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__global__ void file_scope(int* data) {
  everyones[threadIdx.x] = *data;
  __syncthreads();
  *data = everyones[threadIdx.x ^ 1];
}
__global__ void own_stack(int* data) {
  int stack[20];
  for (int i = 0; i < 20; ++i) stack[data[i]] = i;
  *data = stack[data[20]] + pick(data);
}
__global__ void recursive(int* data) { *data = fibonacci(*data); }
__global__ void recursive_with_stack(int* data) {
  int stack[20];
  for (int i = 0; i < 20; ++i) stack[data[i]] = i;
  *data = fibonacci(stack[data[20]]) + pick(data);
}
__global__ void shared_in_callee(int* data) { *data = swap(*data); }
__global__ void stack_in_callee(int* data) { *data = pick(data); }
)",
       .kernels = {{"file_scope", {8}, 64},
                   {"own_stack", {8}},
                   {"recursive", {8}},
                   {"recursive_with_stack", {8}},
                   {"shared_in_callee", {8}, 256},
                   {"stack_in_callee", {8}}}});

  add({.label = "launch_bounds",
       .source = R"(
__global__ void __launch_bounds__(96) bounded(int* out) { *out = 1; }
__global__ void unbounded(int* out) { *out = 2; }
__global__ void __launch_bounds__(256, 2) with_blocks(int* out) { *out = 3; }
)",
       .kernels = {{"bounded", {8}, 0, 96}, {"unbounded", {8}}, {"with_blocks", {8}, 0, 256}}});

  add({.label = "clusters",
       .lowest_sm = 90,
       .source = R"(
#include <cooperative_groups.h>
__global__ void __cluster_dims__(2, 2, 2) __launch_bounds__(128) cube(int* out) { *out = 1; }
__global__ void __cluster_dims__(2) pair(int* out) {
  __shared__ int mine;
  auto cluster = cooperative_groups::this_cluster();
  mine = *out;
  cluster.sync();
  *out = *cluster.map_shared_rank(&mine, cluster.block_rank() ^ 1);
  cluster.sync();
}
__global__ void __cluster_dims__(1, 4, 2) slab(int* out) { *out = 2; }
__global__ void unsized(int* out) { cooperative_groups::this_cluster().sync(); *out = 3; }
)",
       .kernels = {{"cube", {8}, 0, 128, {2, 2, 2}},
                   {"pair", {8}, 4, 0, {2, 1, 1}},
                   {"slab", {8}, 0, 0, {1, 4, 2}},
                   {"unsized", {8}}}});

  add({.label = "grid_sync",
       .lowest_sm = 60,
       .source = R"(
#include <cooperative_groups.h>
namespace cg = cooperative_groups;
__device__ __noinline__ void inner() { cg::this_grid().sync(); }
__device__ __noinline__ void outer(int* out) { *out = 1; inner(); *out = 2; }
__device__ __noinline__ void sync_given(const cg::grid_group& grid) { grid.sync(); }
__device__ __noinline__ int rank_in(const cg::grid_group& grid) { return grid.thread_rank(); }
__global__ void block_only(int* out) { *out = 1; __syncthreads(); cg::this_thread_block().sync(); }
__global__ void direct(int* out) { *out = 1; cg::this_grid().sync(); *out = 2; }
__global__ void free_function(int* out) { *out = 1; cg::sync(cg::this_grid()); *out = 2; }
__global__ void nested(int* out) { outer(out); }
__global__ void passed(int* out) { *out = 1; sync_given(cg::this_grid()); *out = 2; }
__global__ void rank_only(int* out) {
  const cg::grid_group grid = cg::this_grid();
  out[grid.thread_rank()] = grid.size();
}
__global__ void rank_passed(int* out) { *out = rank_in(cg::this_grid()); }
__global__ void rank_with_atomics(int* out) {
  atomicAdd(out + cg::this_grid().thread_rank(), 1);
  __syncthreads();
}
__global__ void split(int* out) {
  const cg::grid_group grid = cg::this_grid();
  auto token = grid.barrier_arrive();
  *out = 1;
  grid.barrier_wait(static_cast<decltype(token)&&>(token));
}
)",
       .kernels = {{"block_only", {8}},
                   {.name = "direct", .parameter_sizes = {8}, .cooperative = true},
                   {.name = "free_function", .parameter_sizes = {8}, .cooperative = true},
                   {.name = "nested", .parameter_sizes = {8}, .cooperative = true},
                   {.name = "passed", .parameter_sizes = {8}, .cooperative = true},
                   {"rank_only", {8}},
                   {"rank_passed", {8}},
                   {"rank_with_atomics", {8}},
                   {.name = "split", .parameter_sizes = {8}, .cooperative = true}}});

  add({.label = "grid_sync_through_pointers",
       .lowest_sm = 60,
       .source = R"(
#include <cooperative_groups.h>
__device__ void wait_for_grid() { cooperative_groups::this_grid().sync(); }
__device__ void wait_for_block() { __syncthreads(); }
__device__ void (*waits[2])() = {wait_for_block, wait_for_grid};
__global__ void by_pointer(int i) { waits[i](); }
__global__ void no_call(int* out) { *out = 1; }
)",
       .kernels = {{.name = "by_pointer", .parameter_sizes = {4}, .cooperative = true},
                   {"no_call", {8}}},
       .variables = {{"waits", 16}}});

  add({.label = "names",
       .source = R"(
extern "C" __global__ void c_linkage() {}
namespace demo { __global__ void scale(float*, float) {} }
namespace { __global__ void hidden(int* out) { *out = 1; } }
namespace demo { namespace { __global__ void hidden(int* out) { *out = 2; } } }
static __global__ void file_local(int* out) { *out = 3; }
template <class T, int N> __global__ void fill(T* out) { *out = N; }
template __global__ void fill<float, 4>(float*);
template <class T> struct Box { T value; };
template <class T, bool B, unsigned N> __global__ void boxed(T, void (*)(int)) {}
template __global__ void boxed<Box<Box<int>>, true, 8>(Box<Box<int>>, void (*)(int));
)",
       .kernels = {{"boxed<Box<Box<int>>, true, 8>", {4, 8}},
                   {"c_linkage"},
                   {"demo::hidden", {8}},
                   {"demo::scale", {8, 4}},
                   {"file_local", {8}},
                   {"fill<float, 4>", {8}},
                   {"hidden", {8}}}});

  add({.label = "variables",
       .source = R"(
__device__ int counter;
__device__ double seeded[3] = {1, 2, 3};
__constant__ float weights[16];
__managed__ long long managed;
__device__ int unused;
__device__ int __reserved_looking;
__device__ int* pointer = &counter;
static __device__ int file_local;
static __constant__ int file_constant[2];
namespace { __device__ short hidden[5]; }
namespace demo { __constant__ int table[8] = {1}; static __device__ int inner; }
template <class T> __device__ T slot;
__global__ void touch(int i) {
  counter += seeded[i] + weights[i] + managed++ + file_local++ + file_constant[i] + hidden[i]++ +
             demo::table[i] + demo::inner++ + slot<double>++;
}
)",
       .kernels = {{"touch", {4}}},
       .variables = {{"__reserved_looking", 4},
                     {"counter", 4},
                     {"demo::inner", 4},
                     {"demo::table", 32},
                     {"file_constant", 8},
                     {"file_local", 4},
                     {"hidden", 10},
                     {"managed", 8},
                     {"pointer", 8},
                     {"seeded", 24},
                     {"slot<double>", 8},
                     {"unused", 4},
                     {"weights", 64}}});

  add({.label = "compiler_variables",
       .source = R"(
struct Shape { __device__ virtual int sides() const { return 0; } };
struct Square : Shape { __device__ int sides() const override { return 4; } };
__device__ __noinline__ int sides_of(const Shape& shape) { return shape.sides(); }
__device__ int mine;
__global__ void busy(double* out, int i) {
  static int calls;
  const int primes[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37};
  assert(i >= 0);
  printf("{ .entry \"%s\" %%envreg1; // %d\n", __func__, ++calls);
  *out = sin(*out) + tanf(*out) + pow(*out, 1.5) + lgamma(*out) + primes[i] + 1 / *out;
  mine = i ? sides_of(Square()) : sides_of(Shape());
}
)",
       .kernels = {{"busy", {8, 4}}},
       .variables = {{"mine", 4}}});

  add({.label = "library_variables",
       .lowest_sm = 70,
       .source = R"(
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cub/warp/warp_reduce.cuh>
#include <cuda/atomic>
#include <cuda/std/tuple>
namespace cg = cooperative_groups;
__device__ cuda::atomic<int> total;
template <class T> __device__ T slot;
__global__ void sum(const int* in) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  total += cg::reduce(warp, in[threadIdx.x], cg::plus<int>());
  ++cuda::std::get<0>(slot<cuda::std::tuple<int>>);
}
)",
       .kernels = {{"sum", {8}}},
       .variables = {{"slot<cuda::std::tuple<int>>", 4}, {"total", 4}}});

  cases.push_back({.label = "line_info",
                   .flags = {"-lineinfo"},
                   .source = R"(
__device__ int calls;
__device__ int twice(int value) { ++calls; return 2 * value; }
__global__ void __launch_bounds__(64) traced(int* data) {
  __shared__ int tile[64];
  tile[threadIdx.x] = twice(*data);
  __syncthreads();
  *data = tile[threadIdx.x ^ 1];
}
)",
                   .kernels = {{"traced", {8}, 256, 64}},
                   .variables = {{"calls", 4}}});

  return cases;
}

}  // namespace kiln::test
