"""How the daemon holds up with many kernels, many entries and many clients."""

import contextlib
import os
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator

from child import BenchError
from figures import Figure, Samples
from rig import KILN, NVRTC, Rig


@contextlib.contextmanager
def pinned(cores: set[int]) -> Iterator[None]:
    """The processes that start meanwhile inherit it."""
    all_cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, all_cores)


def time_warm_up(rig: Rig, count: int, cores: set[int]) -> float:
    paths = [job.path for job in rig.sources.several("plain", count)]
    with pinned(cores):
        daemon = rig.daemon("--jobs", str(len(cores)))
        start = time.perf_counter()
        daemon.command("warm", "--target", rig.machine.target, *paths)
        seconds = time.perf_counter() - start
    if daemon.counter("compiles") != count:
        raise BenchError(f"Warming {count} kernels took {daemon.counter('compiles')} compiles")
    daemon.stop()
    return seconds


def warm_up(rig: Rig) -> Iterator[Figure]:
    """kiln warm on 200 plain kernels, on all cores and on one."""
    count = rig.repeats(200, quick=48)
    cores = set(sorted(os.sched_getaffinity(0))[:16])
    yield Figure(
        f"kiln warm, {count} plain kernels on {len(cores)} cores",
        [time_warm_up(rig, count, cores) for _ in range(rig.repeats(3, quick=1))],
        {"one core": [time_warm_up(rig, count, {min(cores)})]},
    )


def instantiations(rig: Rig) -> Iterator[Figure]:
    """32 instantiations of a CUB kernel, asked for together, on one core."""
    jobs = rig.sources.instantiations()
    # Not the core of `warm-up`, so that the two rows can run side by side.
    with pinned({max(os.sched_getaffinity(0))}):
        daemon = rig.daemon("--jobs", "1")
        [nvrtc] = rig.loaders([NVRTC], daemon)
        nvrtc.load([rig.sources.fresh("plain")])
        alone = statistics.median(nvrtc.load(jobs[3 :: rig.repeats(11, quick=32)]))
        kiln = rig.start_loader(
            KILN, "kiln-all", rig.new_folder(), {"KILN_SOCKET": str(daemon.socket)}
        )
        kiln.read("ready")
        together = kiln.load(jobs)
    case = f"{len(jobs)} instantiations on one core, CUB"
    yield Figure(case, together, {NVRTC: [alone * len(jobs)]})


def big_cache(rig: Rig) -> Iterator[Figure]:
    """Start-up and disk hits with 100,000 entries, beside 10,000."""
    many = rig.repeats(100_000, quick=10_000)
    daemons = {many: rig.daemon(), many // 10: rig.daemon()}
    jobs = rig.sources.several("plain", rig.repeats(48, quick=16))
    askers = {entries: rig.asker(daemon.socket) for entries, daemon in daemons.items()}
    for entries, daemon in daemons.items():
        rig.compile(daemon, *(jobs[start::4] for start in range(4)))
        daemon.stop()
        rig.bench(daemon.socket, "fill-cache", daemon.cache, entries).read("bytes")

    ready: dict[int, Samples] = defaultdict(list)
    hits: dict[int, Samples] = defaultdict(list)
    for _ in range(rig.repeats(5, quick=2)):
        for entries, daemon in daemons.items():
            start = time.perf_counter()
            daemon.start()
            askers[entries].load(jobs[:1])
            ready[entries].append(time.perf_counter() - start)
            daemon.wait_until_idle()
            hits[entries] += askers[entries].load(jobs[1:])
            if daemon.counter("compiles") != 0:
                raise BenchError("Kiln compiled a kernel that was to be on disk")
            daemon.stop()

    case, few = f"{many:,} cache entries", f"{many // 10:,} entries"
    yield Figure(f"{case}: start to first hit", ready[many], {few: ready[many // 10]})
    yield Figure(f"{case}: disk hit", hits[many], {few: hits[many // 10]})


def memory(rig: Rig) -> Iterator[Figure]:
    """The daemon idle and with 1,000 clients; warm headers; idle workers."""
    daemon = rig.daemon("--header-cache-size", str(256 << 20))
    job = rig.sources.fresh("plain")
    rig.compile(daemon, [job])
    idle, workers_before = daemon.resident_bytes()
    yield Figure("Memory, idle daemon", [idle], unit="bytes")

    clients = rig.bench(daemon.socket, "clients", rig.machine.target, 1000)
    clients.send([job])
    clients.read("ready")
    more = daemon.resident_bytes()[0] - idle
    clients.stop()
    yield Figure("Memory, growth with 1,000 clients", [more], unit="bytes")

    # Each macro makes another prefix, and the warm headers of the four outgrow the bound.
    macros = [f"#define NDEBUG {number}\n" for number in range(4)]
    kind = "cooperative groups"
    rig.compile(daemon, *([rig.sources.fresh(kind, macro) for _ in range(2)] for macro in macros))
    held = daemon.counter("header_cache_bytes")
    yield Figure("Memory, warm headers", [held], unit="bytes")
    yield Figure(
        "Memory, idle workers after eight compiles",
        [daemon.resident_bytes()[1] - held],
        {"before them": [workers_before]},
        unit="bytes",
    )
