"""A process that times one launch from Python, through Kiln and through CuPy's RawKernel.

Usage: python_launches.py ROUNDS
"""

import gc
import importlib.util
import json
import sys
import time
from collections.abc import Callable

import cupy

import kiln
from sources import PLAIN

BATCH = 200


def main() -> None:
    code = PLAIN.replace("VALUE", "1")
    ours, theirs = kiln.kernel(kiln.Source.text(code)), cupy.RawKernel(code, "subject")
    x, y = cupy.zeros(256, "f"), cupy.zeros(256, "f")
    # RawKernel converts nothing, so it gets its scalars ready made.
    typed, plain = (cupy.int32(256), cupy.float32(2), x, y), (256, 2.0, x, y)
    ways: dict[str, Callable[[], object]] = {
        "RawKernel": lambda: theirs((1,), (256,), typed),
        "CuPy's arrays": lambda: ours.launch(grid=1, block=256, args=plain),
    }
    if importlib.util.find_spec("torch"):
        import torch

        tensors = (256, 2.0, torch.zeros(256, device="cuda"), torch.zeros(256, device="cuda"))
        ways["PyTorch's tensors"] = lambda: ours.launch(grid=1, block=256, args=tensors)

    gc.disable()
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(int(sys.argv[1]) + 1):
        for name, launch in ways.items():
            start = time.perf_counter()
            for _ in range(BATCH):
                launch()
            times[name].append((time.perf_counter() - start) / BATCH)
            cupy.cuda.runtime.deviceSynchronize()
    print(json.dumps({name: samples[1:] for name, samples in times.items()}))


if __name__ == "__main__":
    main()
