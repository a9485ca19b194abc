"""The kernels that every contender is given."""

import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

# VALUE reaches the machine code, so each number gives a source and a cubin that no cache has seen.
PLAIN = """\
extern "C" __global__ void subject(int n, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i] + VALUE;
}
"""

CG = """\
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;

extern "C" __global__ void subject(const int* in, int* out) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const int sum = cg::reduce(warp, in[threadIdx.x], cg::plus<int>());
  if (warp.thread_rank() == 0) out[warp.meta_group_rank()] = sum + VALUE;
}
"""

CUB = """\
#include <cub/block/block_reduce.cuh>

extern "C" __global__ void subject(const int* in, int* out) {
  using Reduce = cub::BlockReduce<int, 128>;
  __shared__ typename Reduce::TempStorage storage;
  const int sum = Reduce(storage).Sum(in[blockIdx.x * 128 + threadIdx.x]);
  if (threadIdx.x == 0) out[blockIdx.x] = sum + VALUE;
}
"""

TREE = """\
#include "part0/header0.cuh"

extern "C" __global__ void subject(float* x) {
  x[threadIdx.x] = header499::Step0<float>::apply(x[threadIdx.x]) + VALUE;
}
"""

# Each type and block size instantiates other templates of CUB's.
CUB_TEMPLATE = """\
#include <cub/block/block_reduce.cuh>

template <class T, int Threads>
__global__ void subject(const T* in, T* out) {
  using Reduce = cub::BlockReduce<T, Threads>;
  __shared__ typename Reduce::TempStorage storage;
  const T sum = Reduce(storage).Sum(in[blockIdx.x * Threads + threadIdx.x]);
  if (threadIdx.x == 0) out[blockIdx.x] = sum + VALUE;
}
"""

# As code generators put before a fixed text.
TYPEDEFS = "typedef float T;\ntypedef long long IndexT;\ntypedef int CountT;\n"

# Like a template library: much to parse, of which a kernel uses little.
STEP = """\
template <class T, int Count = 4>
struct Step{n} {{
  T weights[Count];
  __device__ static T apply(T x) {{ return x * T({n} + 2) + T(Count); }}
  __device__ T fold(const T* in) const {{
    T sum = T();
    for (int i = 0; i < Count; ++i) sum += apply(in[i]) * weights[i];
    return sum;
  }}
}};
__device__ inline float step{n}(float x) {{ return x > {n} ? Step{n}<float>::apply(x) : x; }}
"""

HEADER_COUNT = 500
STEPS_PER_HEADER = 12
KERNELS = {"plain": PLAIN, "cooperative groups": CG, "CUB": CUB, "500 headers": TREE}


@dataclass(frozen=True)
class Job:
    path: Path
    kernel: str = "subject"
    include_dir: Path | None = None
    define: str = ""

    def line(self) -> str:
        return f"{self.path}\t{self.kernel}\t{self.include_dir or ''}\t{self.define}\n"


class Sources:
    """Every job that it gives differs from all before it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._headers = folder / "headers"
        self._numbers = itertools.count(random.randrange(1 << 20, 1 << 23))
        self._write_headers()

    def fresh(self, kind: str, preamble: str = "", flags: Sequence[str] = ()) -> Job:
        """A new body, behind the same includes."""
        code = preamble + KERNELS[kind].replace("VALUE", str(next(self._numbers)))
        include_dir = self._headers if kind == "500 headers" else None
        return Job(self.write(code, flags), include_dir=include_dir)

    def several(self, kind: str, count: int) -> list[Job]:
        return [self.fresh(kind) for _ in range(count)]

    def by_template_argument(self, kind: str) -> Job:
        path = self.write(KERNELS[kind].replace('extern "C"', "template <int VALUE>"))
        return Job(path, kernel=f"subject<{next(self._numbers)}>")

    def by_define(self, kind: str) -> Job:
        path = self.write(KERNELS[kind].replace("VALUE", "BENCH_OFFSET"))
        return Job(path, define=f"BENCH_OFFSET={next(self._numbers)}")

    def instantiations(self) -> list[Job]:
        """32 of one new kernel template."""
        path = self.write(CUB_TEMPLATE.replace("VALUE", str(next(self._numbers))))
        types = ("int", "float", "double", "long long")
        sizes = (32, 64, 96, 128, 192, 256, 512, 1024)
        return [Job(path, f"subject<{name}, {size}>") for name in types for size in sizes]

    def write(self, code: str, flags: Sequence[str] = ()) -> Path:
        """Only Kiln's and NVRTC's loaders in C++ read the flags."""
        path = self._folder / f"kernel{next(self._numbers)}.cu"
        path.write_text(code)
        if flags:
            Path(f"{path}.flags").write_text("\n".join(flags))
        return path

    def _write_headers(self) -> None:
        """A tree in 20 folders, in which each header includes up to four more."""

        def name(number: int) -> str:
            return f"part{number // 25}/header{number}.cuh"

        steps = "".join(STEP.format(n=n) for n in range(STEPS_PER_HEADER))
        for number in range(HEADER_COUNT):
            children = range(4 * number + 1, min(4 * number + 5, HEADER_COUNT))
            includes = "".join(f'#include "{name(child)}"\n' for child in children)
            path = self._headers / name(number)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"#pragma once\n{includes}namespace header{number} {{\n{steps}}}\n")
