"""Tunes the built-in kernels on this machine's GPU, and prints each case's fastest configurations.

The defaults in kernels/library and client/ops/shapes.cpp come from this. It needs PyTorch, and
Kiln's package on PYTHONPATH. Its arguments choose the cases whose names contain one of them.
"""

import struct
import sys
from collections.abc import Callable
from functools import partial

import torch

import kiln

ELEMENTS = 2**28
LEADERS = 12
WORKSPACE_BYTES = 2**17
GREATER = 4  # As in select.cu.

# Threads, vectors for each thread, and tiles on each multiprocessor. The first is the default.
TILES = [
    (256, 9, 6), (256, 9, 5), (256, 11, 4), (256, 11, 5), (320, 9, 4), (384, 7, 5),
    (192, 11, 6), (192, 13, 5), (192, 15, 4), (160, 13, 6), (160, 15, 5), (128, 15, 7),
]  # fmt: skip
ROWS = [
    ("float", 32768), ("float", 131072), ("float", 262144),
    ("bfloat16", 50257), ("bfloat16", 151936), ("bfloat16", 200000), ("bfloat16", 262144),
]  # fmt: skip


def tune_tiles(kernel: str, test: str | None = None) -> kiln.Tuned:
    x = torch.randn(ELEMENTS, device="cuda")
    out = torch.zeros_like(x)
    count = torch.zeros(1, dtype=torch.uint64, device="cuda")
    workspace = torch.zeros(WORKSPACE_BYTES, dtype=torch.uint8, device="cuda")
    flags = x > 0
    tests = {
        "flags": struct.pack("Q", flags.data_ptr()),
        "comparison": struct.pack("fI", 0, GREATER),
    }
    names = ("TILE_THREADS", "TILE_VECTORS", "RESIDENT_TILES")
    multiprocessors = torch.cuda.get_device_properties(x.device).multi_processor_count

    tuner = kiln.autotune(
        f"builtin:{kernel}",
        defines={"TEST": test} if test else {},
        space=[dict(zip(names, tile, strict=True)) for tile in TILES],
        block="TILE_THREADS",
        cold_cache=False,
    )
    middle = (tests[test], out, count) if test else (out, True)
    return tuner.tune(
        lambda config: multiprocessors * int(config["RESIDENT_TILES"]),
        (x, ELEMENTS, *middle, workspace),
        outputs=[out, count],
        scratch=[workspace],
    )


def tune_rows(kernel: str, element: str, columns: int) -> kiln.Tuned:
    rows = ELEMENTS // columns
    x = torch.randn(rows, columns, dtype=getattr(torch, element), device="cuda")
    out = torch.zeros_like(x)
    weights = torch.randn_like(x[0])
    warps = -(-columns * x.element_size() // (32 * 128))  # A thread holds 128 bytes of a row.
    blocks = {cluster: 32 * -(-warps // cluster) for cluster in (1, 2, 4, 5, 7, 8, 13, 16)}

    tuner = kiln.autotune(
        f"builtin:{kernel}",
        defines={"TYPE": element},
        space=[
            {"ROW_LEAD_KIB": lead, "BLOCK": block, "CLUSTER": cluster}
            for lead in (28, 40, 56, 72)
            for cluster, block in blocks.items()
            if 128 <= block <= 1024
        ],
        block="BLOCK",
        cluster="CLUSTER",
        cold_cache=False,
    )
    return tuner.tune(
        lambda config: rows * int(config["CLUSTER"]),
        (x, out, rows, columns) if kernel == "softmax" else (x, weights, out, rows, columns, 1e-6),
        key=columns,
        outputs=[out],
    )


CASES: dict[str, Callable[[], kiln.Tuned]] = {
    "scan": partial(tune_tiles, "scan"),
    **{f"select, {test}": partial(tune_tiles, "select", test) for test in ("flags", "comparison")},
    **{
        f"{kernel}, {element}, {columns} columns": partial(tune_rows, kernel, element, columns)
        for kernel in ("softmax", "rms_norm")
        for element, columns in ROWS
    },
}


def main() -> None:
    for name, tune in CASES.items():
        if not any(part in name for part in sys.argv[1:] or [""]):
            continue
        print(name)
        timed = [trial for trial in tune().trials if trial.outcome == "timed"]
        for trial in sorted(timed, key=lambda trial: trial.microseconds)[:LEADERS]:
            values = " ".join(f"{key}={value}" for key, value in trial.config.items())
            print(f"  {trial.microseconds:.0f} us  {values}", flush=True)


if __name__ == "__main__":
    main()
