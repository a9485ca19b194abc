"""A process that loads kernels through one Python peer, as `bench loads` does through Kiln.

Usage: peers.py PEER CACHE_FOLDER TARGET TOOLKIT_INCLUDE_DIR...
"""

import ctypes
import gc
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Order(NamedTuple):
    code: str
    kernel: str
    include_dirs: list[str]


class Setting(NamedTuple):
    cache: str
    target: str
    toolkit_dirs: list[str]


# Each ends with an occupancy query, which makes the driver finish a load that it had put off.
Load = Callable[[Order], object]


def through_kiln(_: Setting) -> Load:
    import cupy  # For a context, as its users have.

    import kiln

    cupy.cuda.Device().use()
    cupy.cuda.runtime.free(0)

    def load(order: Order) -> object:
        source = kiln.Source.text(order.code)
        kernel = kiln.kernel(source, order.kernel, include_dirs=order.include_dirs)
        kernel.occupancy(128)
        return kernel

    return load


def through_cupy(setting: Setting) -> Load:
    os.environ["CUPY_CACHE_DIR"] = setting.cache
    import cupy

    cupy.cuda.Device().use()
    cupy.cuda.runtime.free(0)

    def load(order: Order) -> object:
        options = tuple(f"-I{folder}" for folder in order.include_dirs)
        kernel = cupy.RawKernel(order.code, order.kernel, options)
        cupy.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor(kernel.kernel.ptr, 128, 0)
        return kernel

    return load


def through_cuda_core(setting: Setting) -> Load:
    from cuda.core import Device, ObjectCode, Program, ProgramOptions
    from cuda.core.utils import FileStreamProgramCache, make_program_cache_key

    Device().set_current()
    cache = FileStreamProgramCache(setting.cache)

    def load(order: Order) -> object:
        folders = order.include_dirs + setting.toolkit_dirs
        options = ProgramOptions(arch=setting.target, include_path=folders)
        # With an include path it wants the headers' digest. A constant is the fastest there is.
        key = make_program_cache_key(
            code=order.code,
            code_type="c++",
            options=options,
            target_type="cubin",
            extra_digest=b"unchanged",
        )
        if cubin := cache.get(key):
            code = ObjectCode.from_cubin(cubin)
        else:
            code = Program(order.code, "c++", options).compile("cubin")
            cache[key] = code
        kernel = code.get_kernel(order.kernel)
        kernel.occupancy.max_active_blocks_per_multiprocessor(128, 0)
        return kernel

    return load


def through_pytorch(setting: Setting) -> Load:
    import torch
    import torch.utils.cpp_extension  # _compile_kernel would import it on the clock.

    torch.cuda.synchronize()
    query_occupancy = ctypes.CDLL("libcuda.so.1").cuOccupancyMaxActiveBlocksPerMultiprocessor
    blocks = ctypes.byref(ctypes.c_int())

    def load(order: Order) -> object:
        folders = order.include_dirs + setting.toolkit_dirs
        kernel = torch.cuda._compile_kernel(order.code, order.kernel, cuda_include_dirs=folders)
        if status := query_occupancy(blocks, kernel.func, 128, ctypes.c_size_t(0)):
            raise RuntimeError(f"The occupancy query failed with status {status}")
        return kernel

    return load


def read_orders() -> list[Order]:
    orders = []
    while line := sys.stdin.readline().rstrip("\n"):
        path, kernel, include_dir, _ = line.split("\t")
        orders.append(Order(Path(path).read_text(), kernel, [include_dir] if include_dir else []))
    return orders


def say(name: str, numbers: list[float]) -> None:
    print(json.dumps({name: numbers}), flush=True)


def main() -> None:
    peer, cache, target, *toolkit_dirs = sys.argv[1:]
    ways: dict[str, Callable[[Setting], Load]]
    ways = {"CuPy": through_cupy, "cuda.core": through_cuda_core, "PyTorch": through_pytorch}
    ways["Kiln from Python"] = through_kiln
    load = ways[peer](Setting(cache, target, toolkit_dirs))
    # Neither a collection nor the unloading of an earlier kernel is to fall on a clock.
    gc.disable()
    kernels = []
    say("ready", [])
    while orders := read_orders():
        seconds = []
        cpu_before = time.process_time()
        for order in orders:
            start = time.perf_counter()
            kernels.append(load(order))
            seconds.append(time.perf_counter() - start)
        cpu = time.process_time() - cpu_before
        say("seconds", seconds)
        say("cpu", [cpu])


if __name__ == "__main__":
    main()
