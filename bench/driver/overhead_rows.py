"""What Kiln adds to the system's own floors: a socket, stat and the driver's launch."""

import importlib.util
from collections.abc import Iterator

from child import BenchError
from daemon import Daemon
from figures import Figure, Samples, amount, quantile
from relay import bytes_of_a_hit
from rig import Rig
from sources import Job


def time_hits(
    rig: Rig, daemon: Daemon, job: Job, sizes: tuple[int, int], seconds: int
) -> tuple[Samples, Samples]:
    child = rig.bench(daemon.socket, "hits", rig.machine.target, seconds, *sizes)
    child.send([job])
    return child.read("kiln"), child.read("bare")


def hit(rig: Rig) -> Iterator[Figure]:
    """A hit over the socket, idle and while every worker but one compiles."""
    daemon = rig.daemon()
    slow = "cooperative groups"
    jobs = {kind: rig.sources.fresh(kind) for kind in ("plain", slow, "CUB")}
    # A second slow kernel has its headers precompiled now, and not later by the one spare worker.
    rig.compile(daemon, [jobs["plain"], jobs["CUB"]], [jobs[slow], rig.sources.fresh(slow)])
    sizes = {kind: bytes_of_a_hit(rig, daemon, job) for kind, job in jobs.items()}
    for kind, job in jobs.items():
        hits, bare = time_hits(rig, daemon, job, sizes[kind], 1)
        moved = f"{sizes[kind][0]} B out, {amount(sizes[kind][1], 'bytes')} back"
        yield Figure(f"Hit, {kind} ({moved})", hits, {"bare socket": bare})

    seconds = rig.repeats(2, quick=1)
    idle, _ = time_hits(rig, daemon, jobs["plain"], sizes["plain"], seconds)
    askers = [rig.asker(daemon.socket) for _ in range(daemon.counter("jobs") - 1)]
    # Each has far more to compile than the time allows.
    backlogs = [rig.sources.several(slow, 60) for _ in askers]
    compiles_at_the_end = daemon.counter("compiles") + sum(map(len, backlogs))
    for asker, backlog in zip(askers, backlogs, strict=True):
        asker.send(backlog)
    busy, bare = time_hits(rig, daemon, jobs["plain"], sizes["plain"], seconds)
    if daemon.counter("compiles") == compiles_at_the_end and askers:
        raise BenchError("The workers ran out of sources to compile before the hits were timed")
    yield Figure(
        f"Hit, p99 with {len(askers)} of {len(askers) + 1} workers compiling",
        [quantile(busy, 0.99)],
        {"Kiln idle": [quantile(idle, 0.99)], "bare socket": [quantile(bare, 0.99)]},
        rivals=("Kiln idle",),
    )


def hits_on_new_text(rig: Rig, daemon: Daemon) -> Iterator[Figure]:
    """Texts that another process has compiled, behind the same 500 headers."""
    jobs = rig.sources.several("500 headers", rig.repeats(5, quick=3))
    rig.compile(daemon, jobs)
    daemon.wait_until_idle()

    firsts: Samples = []
    stats: Samples = []
    for turn in range(rig.repeats(30, quick=5)):
        child = rig.bench(daemon.socket, "first-header-hit", rig.machine.target)
        child.send([jobs[turn % len(jobs)]])
        firsts += child.read("kiln")
        stats += child.read("stat")
        child.stop()
    yield Figure("A process's first hit, 500 headers", firsts, {"stat": stats})

    child = rig.bench(daemon.socket, "generated-hits", rig.machine.target, rig.repeats(50, quick=8))
    child.send(jobs)
    hits, kept = child.read("kiln"), child.read("kept")
    yield Figure("Hit on generated text, 500 headers", hits, {"kept Source": kept})


def headers(rig: Rig) -> Iterator[Figure]:
    """A hit with 500 user headers, checked on disk or in a snapshot, and a process's first."""
    daemon = rig.daemon()
    job = rig.sources.fresh("500 headers")

    child = rig.bench(daemon.socket, "header-hits", rig.machine.target, rig.repeats(60, quick=15))
    child.send([job])
    child.read("ready")
    daemon.wait_until_idle()
    child.send([])
    hits, stats = child.read("kiln"), child.read("stat")
    yield Figure("Hit, 500 headers", hits, {"stat": stats})
    yield Figure("Hit, 500 headers in a snapshot", child.read("snapshot"), {"stat": stats})

    yield from hits_on_new_text(rig, daemon)

    child = rig.bench(daemon.socket, "system-calls", rig.machine.target)
    child.send([job])
    calls, frozen_calls = child.read("kiln"), child.read("snapshot")
    yield Figure("Hit, 500 headers: system calls", calls, unit="count")
    yield Figure("Hit, 500 headers in a snapshot: system calls", frozen_calls, unit="count")


def launch(rig: Rig) -> Iterator[Figure]:
    """Kernel::launch beside cuLaunchKernelEx. Needs a GPU."""
    if not rig.machine.gpu:
        return
    child = rig.bench(rig.daemon().socket, "launches", rig.repeats(500, quick=100))
    child.send([rig.sources.fresh("plain")])
    launches, allocations, raw = child.read("kiln"), child.read("allocations"), child.read("driver")
    yield Figure("Launch", launches, {"cuLaunchKernelEx": raw})
    yield Figure("Launch: allocations", [sum(allocations)], unit="count")
    if not rig.from_python():
        return
    child = rig.python_timer("python_launches.py", rig.daemon().socket, rig.repeats(300, quick=50))
    times = child.read_object()
    theirs = {"CuPy": times.pop("RawKernel")}
    for arrays, samples in times.items():
        yield Figure(f"Launch from Python, {arrays}", samples, theirs)


def operator(rig: Rig) -> Iterator[Figure]:
    """An eager call of a PyTorch operator, beside a Triton kernel that is wrapped the same way."""
    if (
        not rig.machine.gpu
        or not rig.has_python_package()
        or not importlib.util.find_spec("triton")
    ):
        rig.notes.append("needs a GPU, Kiln's Python package, PyTorch and Triton")
        return
    child = rig.python_timer("operator_calls.py", rig.daemon().socket, rig.repeats(100, quick=10))
    times = child.read_object()
    yield Figure("Eager call of a PyTorch operator", times.pop("Kiln"), times)
