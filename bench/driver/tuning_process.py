"""A process that tunes bench/tuning/gemm.cu in one way, or judges what another has chosen.

It says that it is ready, and then answers each line of JSON that names a step and its arguments.
"""

import functools
import gc
import itertools
import json
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import numpy as np

import kiln

Config = dict[str, Any]
Answer = dict[str, object]

GEMM = Path(__file__).resolve().parents[1] / "tuning/gemm.cu"
SPACE = {
    "THREADS_X": [8, 16, 32],
    "THREADS_Y": [8, 16, 32],
    "TM": [2, 4, 8],
    "TN": [4, 8],
    "BK": [8, 16, 32],
}
# Half the registers for the sums, and static shared memory. Python reads these as Kiln does.
RESTRICTIONS = [
    "THREADS_X * THREADS_Y * TM * TN <= 32768",
    "4 * BK * (THREADS_Y * TM + 4 + THREADS_X * TN) <= 49152",
]
BLOCK = ("THREADS_X", "THREADS_Y")


def all_configs() -> list[Config]:
    every = (dict(zip(SPACE, values, strict=True)) for values in itertools.product(*SPACE.values()))
    return [each for each in every if all(eval(rule, {}, each) for rule in RESTRICTIONS)]


def block_of(config: Config) -> tuple[int, int]:
    return config["THREADS_X"], config["THREADS_Y"]


class Product:
    def __init__(self, m: int, n: int, k: int) -> None:
        random = np.random.default_rng(0)
        self.m, self.n, self.key = m, n, (m, n, k)
        self._inputs = (
            random.standard_normal((m, k), np.float32),
            random.standard_normal((k, n), np.float32),
        )
        self.a, self.b = map(cupy.asarray, self._inputs)
        self.c = cupy.zeros((m, n), "f")
        self.args = (self.a, self.b, self.c, m, n, k)
        self.typed = (self.a, self.b, self.c, *map(cupy.int32, self.key))

    @functools.cached_property
    def right(self) -> Any:  # noqa: ANN401
        return self._inputs[0] @ self._inputs[1]

    def grid(self, config: Config) -> tuple[int, int]:
        return (
            -(-self.n // (config["THREADS_X"] * config["TN"])),
            -(-self.m // (config["THREADS_Y"] * config["TM"])),
        )

    def is_right(self) -> bool:
        return bool(np.allclose(self.c.get(), self.right, atol=1e-2))


def tuner_of(**more: list[int]) -> kiln.Tuner:
    return kiln.autotune(GEMM, space=SPACE | more, restrictions=RESTRICTIONS, block=BLOCK)


def seconds_on_gpu(launch: Callable[[], object]) -> float:
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    start.record()
    launch()
    stop.record()
    stop.synchronize()
    return float(cupy.cuda.get_elapsed_time(start, stop)) / 1000


def by_kiln(product: Product) -> Answer:
    start = time.perf_counter()
    tuned = tuner_of().tune(product.grid, product.args, key=product.key)
    seconds = time.perf_counter() - start
    is_untouched = not product.c.get().any()
    tuned.kernel.launch(product.grid(tuned.config), args=product.args)
    return {
        "seconds": seconds,
        "config": tuned.config,
        "searched": tuned.searched_here,
        "timed": sum(trial.outcome == "timed" for trial in tuned.trials),
        "is_right": is_untouched and product.is_right(),
    }


def by_kernel_tuner(product: Product) -> Answer:
    import kernel_tuner

    arguments = [*(each.get() for each in product.typed[:3]), *product.typed[3:]]
    answer = [None, None, product.right, None, None, None]
    start = time.perf_counter()
    results, _ = kernel_tuner.tune_kernel(
        "gemm",
        GEMM.read_text(),
        (product.n, product.m),
        arguments,
        SPACE,
        grid_div_x=["THREADS_X", "TN"],
        grid_div_y=["THREADS_Y", "TM"],
        restrictions=list(RESTRICTIONS),
        block_size_names=list(BLOCK),
        answer=answer,
        atol=1e-2,
        lang="cupy",
        compiler_options=["--std=c++17"],
        quiet=True,
    )
    seconds = time.perf_counter() - start
    timed = [each for each in results if isinstance(each.get("time"), float)]
    best = min(timed, key=lambda each: each["time"])
    config = {name: int(best[name]) for name in SPACE}
    return {"seconds": seconds, "config": config, "timed": len(timed)}


def by_cupy(product: Product) -> Answer:
    """Compiles, checks and runs each seven times, as Kernel Tuner does."""
    code, timed, right = GEMM.read_text(), [], cupy.asarray(product.right)
    product.c.fill(0)  # So that CuPy compiles its own kernels off the clock.
    cupy.allclose(product.c, right, atol=1e-2)
    start = time.perf_counter()
    for config in all_configs():
        kernel = cupy.RawKernel(code, "gemm", tuple(f"-D{name}={config[name]}" for name in SPACE))
        launch = functools.partial(kernel, product.grid(config), block_of(config), product.typed)
        product.c.fill(0)
        launch()
        if cupy.allclose(product.c, right, atol=1e-2):
            timed.append((statistics.mean(seconds_on_gpu(launch) for _ in range(7)), config))
    best = min(timed, key=lambda each: each[0])[1]
    return {"seconds": time.perf_counter() - start, "config": best, "timed": len(timed)}


def exhaustively(product: Product) -> Answer:
    """Every configuration 25 times, in turn, each after 256 MiB have passed through the cache.

    It shares only the compiled code with Kiln's search.
    """
    configs = all_configs()
    launches = [
        functools.partial(
            kiln.kernel(GEMM, defines=each).launch, product.grid(each), block_of(each), product.args
        )
        for each in configs
    ]
    flush = cupy.zeros(1 << 26, "f")
    times: list[list[float]] = [[] for _ in configs]
    for _ in range(25):
        for launch, samples in zip(launches, times, strict=True):
            flush.max()
            samples.append(seconds_on_gpu(launch))
    return {"configs": configs, "times": times}


def in_a_new_process(product: Product, config: Config | None) -> Answer:
    """The tuned kernel, or with a `config` the same kernel by a plain request."""
    start = time.perf_counter()
    found = kiln.kernel(GEMM, defines=config) if config else tuner_of().find(product.key)
    return {"seconds": time.perf_counter() - start, "found": found is not None}


def launches(product: Product, rounds: int) -> Answer:
    """Each way computes its grid from the configuration, as a caller with varying sizes must."""
    tuner, args, key, grid = tuner_of(), product.args, product.key, product.grid
    tuned = tuner.tune(grid, args, key=key)
    config, block = tuned.config, block_of(tuned.config)
    plain, chosen = kiln.kernel(GEMM, defines=config), tuned.kernel
    ways: dict[str, Callable[[], object]] = {
        "plain": lambda: plain.launch(grid(config), block, args),
        "Tuned.kernel": lambda: chosen.launch(grid(config), args=args),
        "Tuner.launch": lambda: tuner.launch(grid, args, key=key),
    }
    batch = 200
    gc.disable()
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(rounds + 1):
        for name, launch in ways.items():
            start = time.perf_counter()
            for _ in range(batch):
                launch()
            times[name].append((time.perf_counter() - start) / batch)
            cupy.cuda.runtime.deviceSynchronize()
    return {name: samples[1:] for name, samples in times.items()}


def with_plants(product: Product, config: Config) -> Answer:
    tuner = tuner_of(**{name: [value] for name, value in config.items()}, PLANT=[0, 1, 2])
    warnings.simplefilter("ignore")
    try:
        tuned = tuner.tune(product.grid, product.args, key=product.key)
    except kiln.Error as error:
        return {"error": str(error)}
    return {"plant": tuned.config["PLANT"], "outcomes": [each.outcome for each in tuned.trials]}


STEPS: dict[str, Callable[..., Answer]] = {
    step.__name__: step
    for step in (
        by_kiln,
        by_kernel_tuner,
        by_cupy,
        exhaustively,
        in_a_new_process,
        launches,
        with_plants,
    )
}


def main() -> None:
    product = Product(*map(int, sys.argv[1:]))
    print(json.dumps({"ready": []}), flush=True)
    for line in sys.stdin:
        step, *arguments = json.loads(line)
        print(json.dumps(STEPS[step](product, *arguments)), flush=True)


if __name__ == "__main__":
    main()
