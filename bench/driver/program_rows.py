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
from rig import CUDA_CORE, CUPY, LARGE_PCH_HEAP, NVRTC, NVRTC_PCH, PYTORCH, Rig

ALONE = "without Kiln"
RANKS = 8


@dataclass(frozen=True)
class Run:
    checksums: set[str]
    seconds: float  # Of the slowest process.
    cpu_seconds: float  # Of them all, and of the daemon.
    daemon_compiles: int
    # Of the first process, and only from the CuPy program.
    compile_seconds: list[float]
    pch_uses: int


def run(
    rig: Rig, name: str, daemon: Daemon, *, is_served: bool, ranks: int = 1, with_pch: bool = False
) -> Run:
    """As in a new container: the frameworks' own caches and the driver's are empty."""
    caches = rig.new_folder()
    variables = ("CUPY_CACHE_DIR", "PYTORCH_KERNEL_CACHE_PATH", "CUDA_CACHE_PATH")
    environment = daemon.environment | dict.fromkeys(variables, str(caches))
    if with_pch:
        environment |= LARGE_PCH_HEAP | {"BENCH_PCH_DIR": str(rig.new_folder())}
    compiles_before = daemon.counter("compiles")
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
    daemon.wait_until_idle()
    return Run(
        {result["checksum"] for result in results},
        max(result["seconds"] for result in results),
        sum(result["cpu"] for result in results) + daemon.cpu_seconds() - before,
        daemon.counter("compiles") - compiles_before,
        results[0]["compile_seconds"],
        results[0]["pch_uses"],
    )


def checked(rig: Rig, case: str, served: Run, alone: Run) -> str:
    """A remark with the checksum, which must be the same in both runs."""
    ours, theirs = (" and ".join(sorted(each.checksums)) for each in (served, alone))
    rig.expect(ours == theirs, f"{case}: the checksum is {ours}, but {theirs} {ALONE}")
    return f"checksum {ours}, {served.daemon_compiles} compiles by the daemon"


def compared(rig: Rig, case: str, served: Run, alone: Run) -> Figure:
    remark = checked(rig, case, served, alone)
    return Figure(case, [served.seconds], {ALONE: [alone.seconds]}, remark=remark)


def in_new_container(rig: Rig, name: str, daemon: Daemon, alone: Run) -> Figure:
    daemon.stop()
    daemon.start()
    served = run(rig, name, daemon, is_served=True)
    rig.expect(served.daemon_compiles == 0, f"The daemon compiled again for the {name} program")
    return compared(rig, f"Program in a new container, {name}", served, alone)


def one_process(rig: Rig, name: str) -> Iterator[Figure]:
    daemon = rig.daemon()
    alone = run(rig, name, daemon, is_served=False)
    yield compared(rig, f"Program, all cold, {name}", run(rig, name, daemon, is_served=True), alone)
    yield in_new_container(rig, name, daemon, alone)


def compiles_compared(rig: Rig, case: str, served: Run, peers: dict[str, Run]) -> Figure:
    remark = f"{checked(rig, case, served, peers[NVRTC])}, {len(served.compile_seconds)} by CuPy"
    if NVRTC_PCH in peers:
        remark += f", of which {NVRTC_PCH} used a precompiled header in {peers[NVRTC_PCH].pch_uses}"
    times = {name: [sum(each.compile_seconds)] for name, each in peers.items()}
    return Figure(case, [sum(served.compile_seconds)], times, (NVRTC,), remark=remark)


def cupy(rig: Rig) -> Iterator[Figure]:
    """A CuPy program under `kiln run`, and the time in its compiles."""
    if CUPY not in rig.machine.peers:
        rig.notes.append("needs a GPU and CuPy")
        return
    daemon = rig.daemon()
    alone = run(rig, CUPY, daemon, is_served=False)
    peers = {NVRTC: alone}
    cold = run(rig, CUPY, daemon, is_served=True)
    yield compared(rig, "Program, all cold, CuPy", cold, alone)

    with_pch = "The CuPy program with --pch"
    try:
        peers[NVRTC_PCH] = run(rig, CUPY, daemon, is_served=False, with_pch=True)
        checked(rig, with_pch, peers[NVRTC_PCH], alone)
    except BenchError:
        rig.problems.append(f"{with_pch} failed")
    yield compiles_compared(rig, "Program's compiles, new daemon, CuPy", cold, peers)

    daemon.command("cache", "clear")
    warm = run(rig, CUPY, daemon, is_served=True)
    rig.expect(
        warm.daemon_compiles == cold.daemon_compiles > 0,
        f"The daemon compiled {cold.daemon_compiles} kernels for the CuPy program when it was new, "
        f"and {warm.daemon_compiles} after its cache was cleared",
    )
    yield compiles_compared(rig, "Program's compiles, warm headers, CuPy", warm, peers)
    yield in_new_container(rig, CUPY, daemon, alone)


def pytorch(rig: Rig) -> Iterator[Figure]:
    """PyTorch's special functions under `kiln run`."""
    if PYTORCH in rig.machine.peers:
        yield from one_process(rig, PYTORCH)
    else:
        rig.notes.append("needs a GPU and PyTorch")


def cudnn(rig: Rig) -> Iterator[Figure]:
    """cuDNN's attention, whose compiles `kiln run` passes through."""
    if PYTORCH not in rig.machine.peers:
        rig.notes.append("needs a GPU and PyTorch")
        return
    daemon = rig.daemon()
    run(rig, "cuDNN", daemon, is_served=False)  # Brings cuDNN's libraries into the page cache.
    alone = run(rig, "cuDNN", daemon, is_served=False)
    served = run(rig, "cuDNN", daemon, is_served=True)
    yield compared(rig, "Program that Kiln passes through, cuDNN", served, alone)


def cuda_core(rig: Rig) -> Iterator[Figure]:
    """A cuda.core program under `kiln run`, which needs no GPU."""
    return one_process(rig, CUDA_CORE)


def ranks(rig: Rig) -> Iterator[Figure]:
    """Eight ranks of the CuPy program, or with no GPU of the cuda.core program."""
    name = CUPY if CUPY in rig.machine.peers else CUDA_CORE
    daemon = rig.daemon()
    alone = run(rig, name, daemon, is_served=False, ranks=RANKS)
    served = run(rig, name, daemon, is_served=True, ranks=RANKS)
    case = f"Eight ranks, all cold, {name}"
    yield compared(rig, case, served, alone)
    yield Figure(f"{case}, CPU time", [served.cpu_seconds], {ALONE: [alone.cpu_seconds]})
    entries = len(json.loads(daemon.command("cache", "ls", "--json"))["entries"])
    yield Figure(
        f"{case}, compiles", [served.daemon_compiles], {"kernels": [entries]}, unit="count"
    )


def run_overhead(rig: Rig) -> Iterator[Figure]:
    """A program that never compiles, under `kiln run`."""
    daemon = rig.daemon()
    samples: dict[bool, list[float]] = {False: [], True: []}
    for _ in range(rig.repeats(31, quick=5)):
        for is_served, times in samples.items():
            command = [str(rig.kiln), "run", "--"] * is_served + [sys.executable, "-c", ""]
            start = time.perf_counter()
            subprocess.run(command, env=daemon.environment, check=True)
            times.append(time.perf_counter() - start)
    yield Figure("Program that never compiles", samples[True], {ALONE: samples[False]})
