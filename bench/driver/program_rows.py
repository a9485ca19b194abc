"""Unchanged programs under `kiln run`, beside the same programs without it."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from child import BenchError
from daemon import Daemon
from figures import Figure
from rig import CUDA_CORE, CUPY, PYTORCH, Rig

ALONE = "without Kiln"
RANKS = 8


@dataclass(frozen=True)
class Run:
    checksums: set[str]
    seconds: float  # Of the slowest process.
    cpu_seconds: float  # Of them all, and of the daemon.


def run(rig: Rig, name: str, daemon: Daemon, *, is_served: bool, ranks: int = 1) -> Run:
    """As in a new container: the frameworks' own caches and the driver's are empty."""
    caches = rig.new_folder()
    variables = ("CUPY_CACHE_DIR", "PYTORCH_KERNEL_CACHE_PATH", "CUDA_CACHE_PATH")
    environment = daemon.environment | dict.fromkeys(variables, str(caches))
    program = [sys.executable, "-B", str(Path(__file__).with_name("programs.py")), name]
    command = [str(rig.kiln), "run", "--"] * is_served + program + rig.machine.include_dirs
    pipe = subprocess.PIPE
    processes = [
        rig.enter_context(subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe))
        for _ in range(ranks)
    ]
    for process in processes:
        rig.callback(process.kill)
        assert process.stdout
        process.stdout.readline()
    before = daemon.cpu_seconds()
    for process in processes:
        assert process.stdin
        process.stdin.close()
    lines = [process.stdout.read() for process in processes if process.stdout]
    if any(process.wait() for process in processes):
        raise BenchError(f"The {name} program failed")
    results = [json.loads(line) for line in lines]
    return Run(
        {result["checksum"] for result in results},
        max(result["seconds"] for result in results),
        sum(result["cpu"] for result in results) + daemon.cpu_seconds() - before,
    )


def compared(case: str, served: Run, alone: Run) -> Figure:
    if served.checksums != alone.checksums:
        raise BenchError(f"{case}: {served.checksums} under Kiln, and {alone.checksums} without")
    return Figure(case, [served.seconds], {ALONE: [alone.seconds]})


def one_process(rig: Rig, name: str) -> Iterator[Figure]:
    daemon = rig.daemon()
    alone = run(rig, name, daemon, is_served=False)
    yield compared(f"Program, all cold, {name}", run(rig, name, daemon, is_served=True), alone)
    daemon.stop()
    daemon.start()
    warm = run(rig, name, daemon, is_served=True)
    if daemon.counter("compiles") != 0:
        raise BenchError(f"The daemon compiled again for the {name} program")
    yield compared(f"Program in a new container, {name}", warm, alone)


def many_ranks(rig: Rig, name: str) -> Iterator[Figure]:
    daemon = rig.daemon()
    alone = run(rig, name, daemon, is_served=False, ranks=RANKS)
    served = run(rig, name, daemon, is_served=True, ranks=RANKS)
    case = f"Eight ranks, all cold, {name}"
    yield compared(case, served, alone)
    yield Figure(f"{case}, CPU time", [served.cpu_seconds], {ALONE: [alone.cpu_seconds]})
    entries = len(json.loads(daemon.command("cache", "ls", "--json"))["entries"])
    yield Figure(
        f"{case}, compiles", [daemon.counter("compiles")], {"kernels": [entries]}, unit="count"
    )


def never_compiling(rig: Rig) -> Figure:
    daemon = rig.daemon()
    samples: dict[bool, list[float]] = {False: [], True: []}
    for _ in range(rig.repeats(31, quick=5)):
        for is_served, times in samples.items():
            command = [str(rig.kiln), "run", "--"] * is_served + [sys.executable, "-c", ""]
            start = time.perf_counter()
            subprocess.run(command, env=daemon.environment, check=True)
            times.append(time.perf_counter() - start)
    return Figure("Program that never compiles", samples[True], {ALONE: samples[False]})


def programs(rig: Rig) -> Iterator[Figure]:
    """CuPy, PyTorch and cuDNN under `kiln run`. With no GPU, cuda.core alone."""
    yield never_compiling(rig)
    names = [name for name in (CUPY, PYTORCH) if name in rig.machine.peers]
    names = names or [CUDA_CORE]
    for name in names:
        yield from one_process(rig, name)
    yield from many_ranks(rig, names[0])
    if PYTORCH in names:
        daemon = rig.daemon()
        runs = [run(rig, "cuDNN", daemon, is_served=turn % 2 == 1) for turn in range(4)]
        yield compared("Program that Kiln passes through, cuDNN", runs[3], runs[2])
