"""A process that times an eager call of a PyTorch operator, whose kernel is Kiln's or Triton's.

Usage: operator_calls.py ROUNDS
"""

import gc
import json
import math
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

import kiln
import kiln.torch

BATCH = 200
SOURCE = """
template <class T> __global__ void scale(T* y, const T* x, float factor, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] * factor;
}"""

kilns_kernel = kiln.function(kiln.Source.text(SOURCE), "scale<{0}>")


@kiln.operator(outputs={"y": "x"})
def kilns(y: torch.Tensor, x: torch.Tensor, factor: float) -> None:
    n = math.prod(x.shape)
    kilns_kernel.launch((n + 255) // 256, 256, (y, x, factor, n))


@triton.jit
def tritons_kernel(y, x, factor, n):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN201
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(y + i, tl.load(x + i, mask=i < n) * factor, mask=i < n)


def tritons(x: torch.Tensor, factor: float) -> torch.Tensor:
    x = x.contiguous()
    y, n = torch.empty_like(x), x.numel()
    tritons_kernel[((n + 255) // 256,)](y, x, factor, n)
    return y


def main() -> None:
    ways: dict[str, Callable[[Any, float], Any]] = {
        "Kiln": kiln.torch.op(kilns),
        "Triton": torch.library.custom_op("bench::tritons", tritons, mutates_args=()),
    }
    x = torch.randn(1000, device="cuda")
    for name, call in ways.items():
        if not torch.equal(call(x, 2.0), x * 2):
            sys.exit(f"{name}'s operator gave a wrong result.")

    gc.disable()
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(int(sys.argv[1])):
        for name, call in ways.items():
            start = time.perf_counter()
            for _ in range(BATCH):
                call(x, 2.0)
            times[name].append((time.perf_counter() - start) / BATCH)
            torch.cuda.synchronize()
    print(json.dumps(times))


if __name__ == "__main__":
    main()
