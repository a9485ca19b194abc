"""A process that puts new comparisons into one block sort, in one contender's way.

Usage: linkers.py CONTENDER TARGET gpu|cpu TOOLKIT_INCLUDE_DIR...
Each line of its input is a comparison's source. With a GPU, the clock stops at the loaded kernel.
"""

import functools
import gc
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

SORT = Path(__file__).resolve().parents[2] / "examples/sort.cu"
THREADS, KEYS_PER_BLOCK = 128, 512

Build = Callable[[str], object]


class Setting(NamedTuple):
    target: str
    has_gpu: bool
    toolkit_dirs: list[str]


def through_kiln(setting: Setting) -> Build:
    import kiln

    if setting.has_gpu:
        import cupy

        cupy.cuda.runtime.free(0)

    def build(comparison: str) -> object:
        link = [kiln.Source.text(comparison)]
        if not setting.has_gpu:
            return kiln.compile(SORT, link=link, target=setting.target)
        kernel = kiln.kernel(SORT, link=link)
        kernel.occupancy(THREADS)
        return kernel

    return build


def through_cuda_core(setting: Setting, *, links: bool) -> Build:
    from cuda.core import Device, Linker, LinkerOptions, Program, ProgramOptions

    if setting.has_gpu:
        Device().set_current()

    def compile_to(kind: str, code: str) -> Any:  # noqa: ANN401
        options = ProgramOptions(
            arch=setting.target,
            include_path=setting.toolkit_dirs,
            link_time_optimization=links or None,
        )
        return Program(code, "c++", options).compile(kind)

    fragment = functools.cache(lambda: compile_to("ltoir", SORT.read_text()))

    def build(comparison: str) -> object:
        if links:
            options = LinkerOptions(arch=setting.target, link_time_optimization=True)
            code = Linker(fragment(), compile_to("ltoir", comparison), options=options).link(
                "cubin"
            )
        else:
            code = compile_to("cubin", SORT.read_text() + comparison)
        if not setting.has_gpu:
            return code
        kernel = code.get_kernel("sort")
        kernel.occupancy.max_active_blocks_per_multiprocessor(THREADS, 0)
        return kernel

    return build


def run_times(comparison: str) -> dict[str, list[float]]:
    """Of the linked sort and of the whole program in turn, each on the same unsorted keys."""
    import cupy

    import kiln

    kernels = {
        "linked": kiln.kernel(SORT, link=[kiln.Source.text(comparison)]),
        "whole": kiln.kernel(kiln.Source.text(SORT.read_text() + comparison)),
    }
    unsorted = cupy.random.default_rng(1).standard_normal(1 << 26, dtype=cupy.float32)
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    seconds: dict[str, list[float]] = {name: [] for name in kernels}
    results = {}
    for _ in range(31):
        for name, kernel in kernels.items():
            keys = results[name] = unsorted.copy()
            start.record()
            kernel.launch(keys.size // KEYS_PER_BLOCK, THREADS, (keys,))
            end.record()
            end.synchronize()
            seconds[name].append(cupy.cuda.get_elapsed_time(start, end) / 1e3)
    if not cupy.array_equal(*results.values()) or cupy.array_equal(keys, unsorted):
        raise RuntimeError("The two sorts differ, or did nothing")
    return seconds


def main() -> None:
    contender, target, machine, *toolkit_dirs = sys.argv[1:]
    if contender == "run":
        print(json.dumps(run_times(sys.stdin.readline())), flush=True)
        return
    setting = Setting(target, machine == "gpu", toolkit_dirs)
    build = (
        through_kiln(setting)
        if contender == "Kiln"
        else through_cuda_core(setting, links=contender == "cuda.core")
    )
    # Neither a collection nor the unloading of an earlier kernel is to fall on a clock.
    gc.disable()
    kernels = []
    print(json.dumps({"ready": []}), flush=True)
    for comparison in sys.stdin:
        start = time.perf_counter()
        kernels.append(build(comparison))
        print(json.dumps({"seconds": [time.perf_counter() - start]}), flush=True)


if __name__ == "__main__":
    main()
