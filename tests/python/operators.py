"""The operators that the tests of PyTorch and of JAX share."""

import contextlib
import functools
import math
import re
import sys
import types
from pathlib import Path

import kiln

EXAMPLES = Path(__file__).parents[2] / "examples"
SOURCE = kiln.Source.text("""
template <class T> __global__ void add(T* state, const T* x, int times, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) state[i] += x[i] * T(times);
}
struct Rows { const float* x; int columns; };
__global__ void totals(float* sums, int* positive, Rows rows) {
  const float value = rows.x[blockIdx.x * rows.columns + threadIdx.x];
  atomicAdd(sums + blockIdx.x, value);
  atomicAdd(positive, value > 0);
}
template <int Each> __global__ void square(float* y, const float* x, int n) {
  for (int i = (blockIdx.x * blockDim.x + threadIdx.x) * Each, k = 0; k < Each && i < n; ++k, ++i)
    y[i] = x[i] * x[i];
}""")

_add, _totals = kiln.function(SOURCE, "add<{0}>"), kiln.function(SOURCE, "totals")
_ops = kiln.Ops()


def manual(blocks):
    """The names that these of the guide's examples leave."""
    guide = (EXAMPLES.parent / "docs/guides/frameworks.md").read_text()
    module = sys.modules["manual"] = types.ModuleType("manual")  # torch.compile imports it.
    names = vars(module)
    with contextlib.chdir(EXAMPLES):
        for block in blocks:
            exec(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)[block], names)
    return names


@kiln.operator(writes=["state"])
def add(state, x, times: int = 1):
    n = math.prod(x.shape)
    _add.launch((n + 63) // 64, 64, (state, x, times, n))


@kiln.operator(
    outputs={"sums": lambda x: (x.shape[:1], x.dtype), "positive": lambda: ((), "int32")},
    zeros=["sums", "positive"],
)
def totals(x, sums, positive):
    _totals.launch(x.shape[0], x.shape[1], (sums, positive, {"x": x, "columns": x.shape[1]}))


@kiln.operator(outputs={"y": "x"})
def softmax(x, y):
    _ops.softmax(x, y)


@functools.cache
def tuner():
    return kiln.autotune(SOURCE, "square<E>", space={"E": [1, 4], "B": [64, 256]}, block="B")


@kiln.operator(outputs={"y": "x"})
def square(x, y):
    n = math.prod(x.shape)
    tuner().launch(lambda c: math.ceil(n / c["E"] / c["B"]), (y, x, n), key=kiln.bucket(n))
