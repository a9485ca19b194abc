"""A process that times PyTorch's kernels. It reads and answers as kernels/main.cu does."""

import gc
import itertools
import json
import sys
from collections.abc import Callable

import torch
from torch.nn import functional

from kernel_cases import LARGE


def set_up(line: str) -> Callable[[], float]:
    call, type_name, n, width, _, batch = line.split()[:6]
    calls, columns = int(batch), int(width) or int(n)
    dtype = getattr(torch, type_name)
    pool = torch.randn(LARGE // int(n), int(n) // columns, columns, dtype=dtype, device="cuda")
    weights = torch.randn(int(width), dtype=dtype, device="cuda")
    places = itertools.cycle(range(len(pool)))
    ways: dict[str, Callable[[torch.Tensor], object]] = {
        "softmax": lambda x: torch.softmax(x, 1),
        "rms_norm": lambda x: torch.rms_norm(x, (columns,), weights, 1e-5),
        "normalize": functional.normalize,
    }
    run = ways[call]
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def time_a_batch() -> float:
        ahead, timed = ([pool[next(places)] for _ in range(k)] for k in (1 + calls // 10, calls))
        for x in ahead:
            run(x)
        start.record()
        for x in timed:
            run(x)
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop)) / 1e3 / calls

    return time_a_batch


def main() -> None:
    gc.disable()
    torch.cuda.synchronize()
    for line in sys.stdin:
        if line.strip():
            time_a_batch = set_up(line)
            print(json.dumps({"wrong": []}), flush=True)
        else:
            print(json.dumps({"PyTorch": time_a_batch()}), flush=True)


if __name__ == "__main__":
    with torch.inference_mode():
        main()
