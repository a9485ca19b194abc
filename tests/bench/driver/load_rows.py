"""From source text to a loaded kernel, for Kiln and each peer in turn."""

import functools
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

from child import BenchError
from daemon import Daemon
from figures import Faster, Figure, Samples, Within
from rig import CUPY, KILN, NVRTC, PYTHON_PEERS, PYTORCH, Rig
from sources import KERNELS, Job

Times = dict[str, Samples]  # By contender.
SMALL_KINDS = ("plain", "cg", "cub")


def beside_peers(
    case: str, times: Times, goal: Faster | Within | None, rivals: tuple[str, ...]
) -> Figure:
    peers = {name: samples for name, samples in times.items() if name != KILN and samples}
    return Figure(case, times[KILN], peers, goal, rivals)


def share_of(contender: str, jobs: list[Job]) -> list[Job]:
    """PyTorch keeps no cubins, so each of its samples costs a compile, and it gets few."""
    return jobs[:2] if contender == PYTORCH else jobs


def fill_caches(rig: Rig, daemon: Daemon, jobs: dict[str, list[Job]]) -> None:
    contenders = [KILN, NVRTC, *rig.python_peers()]
    copies = max(1, rig.machine.cores // len(contenders))
    loaders = rig.loaders(contenders * copies, daemon)
    for index, loader in enumerate(loaders):
        everything = [job for some in jobs.values() for job in share_of(loader.name, some)]
        loader.send(everything[index // len(contenders) :: copies] or everything[:1])
    for loader in loaders:
        with rig.tolerating(loader.name):
            loader.finish_batch()
        loader.stop()
    daemon.wait_until_idle()


def cached(rig: Rig) -> Iterator[Figure]:
    """A new process with a warm cache: its first kernel, and those after it."""
    daemon = rig.daemon()
    jobs = {kind: rig.sources.several(kind, rig.repeats(6, quick=3)) for kind in KERNELS}
    fill_caches(rig, daemon, jobs)
    compiles = daemon.counter("compiles")

    first: dict[str, Times] = defaultdict(lambda: defaultdict(list))
    later: dict[str, Times] = defaultdict(lambda: defaultdict(list))
    for round_number in range(rig.repeats(3, quick=1)):
        peers = [peer for peer in rig.python_peers() if peer != PYTORCH or round_number == 0]
        contenders = [KILN, NVRTC, *peers]
        loaders = rig.loaders(contenders * len(SMALL_KINDS), daemon)
        for index, loader in enumerate(loaders):
            opening = SMALL_KINDS[index // len(contenders)]
            with rig.tolerating(loader.name):
                first[opening][loader.name] += loader.load(jobs[opening][:1])
                for kind in jobs if loader.name != PYTORCH else [opening]:
                    later[kind][loader.name] += loader.load(share_of(loader.name, jobs[kind])[1:])
        for loader in loaders:
            loader.stop()
    if daemon.counter("compiles") != compiles:
        raise BenchError("Kiln compiled a kernel that was to be cached")

    rivals = tuple(PYTHON_PEERS) if rig.python_peers() else (NVRTC,)
    goals = {"plain": Faster(2), "cg": Faster(40), "cub": Faster(40)} if rig.python_peers() else {}
    for kind in jobs:
        yield beside_peers(f"Cached, {kind}", later[kind], goals.get(kind), rivals)
    for kind in SMALL_KINDS:
        yield beside_peers(
            f"First kernel, {kind}", first[kind], Faster(8) if goals else None, rivals
        )


def cold(rig: Rig) -> Iterator[Figure]:
    """A source that no cache has seen, behind includes that the daemon has."""
    cases: dict[str, Callable[[], Job]] = {
        kind: functools.partial(rig.sources.fresh, kind) for kind in KERNELS
    }
    cases["cub, new template argument"] = lambda: rig.sources.by_template_argument("cub")
    cases["cg, new -D"] = lambda: rig.sources.by_define("cg")

    daemon = rig.daemon()
    # Two of each, since it takes two to show what varies. All cases go at once: no clock runs.
    rig.compile(daemon, *([new_job(), new_job()] for new_job in cases.values()))
    loaders = rig.loaders([KILN, NVRTC, *rig.python_peers()], daemon)
    for loader in loaders:
        with rig.tolerating(loader.name):
            loader.load([rig.sources.fresh("plain")])

    for case, new_job in cases.items():
        times: Times = defaultdict(list)
        for turn in range(rig.repeats(9 if case == "plain" else 3, quick=1)):
            job = new_job()
            # No goal speaks of the Python peers, so they get one turn at the slow kernels.
            with_peers = case == "plain" or (turn == 0 and case in KERNELS)
            for loader in loaders if with_peers else loaders[:2]:
                with rig.tolerating(loader.name):
                    times[loader.name] += loader.load([job])
                if loader.name == KILN:
                    daemon.wait_until_idle()
        goal = None if case == "plain" else Faster(3.5)
        yield beside_peers(f"Cold, {case}", times, goal, (NVRTC,))


def unwarmed(rig: Rig) -> Iterator[Figure]:
    """A new daemon's first compile."""
    daemon = rig.daemon()
    kiln, nvrtc = rig.loaders([KILN, NVRTC], daemon)
    nvrtc.load([rig.sources.fresh("plain")])
    for kind in SMALL_KINDS:
        times: Times = defaultdict(list)
        for job in rig.sources.several(kind, rig.repeats(3, quick=1)):
            daemon.command("features", "--target", rig.machine.target)
            daemon.wait_until_idle()
            times[KILN] += kiln.load([job])
            daemon.stop()
            times[NVRTC] += nvrtc.load([job])
            daemon.start()
        yield beside_peers(f"Nothing warm, {kind}", times, Within(1.1, plus=0.015), (NVRTC,))


def crowd(rig: Rig) -> Iterator[Figure]:
    """Eight processes that want the same five cold cub kernels."""
    jobs = rig.sources.several("cub", 5)
    wall: Times = defaultdict(list)
    cpu: Times = defaultdict(list)
    contenders = [KILN] * rig.repeats(2, quick=1) + [CUPY] * (CUPY in rig.python_peers())
    for contender in contenders:
        daemon = rig.daemon()
        loaders = rig.loaders([contender] * 8, daemon)
        with rig.tolerating(contender):
            cpu_before, start = daemon.cpu_seconds(), time.perf_counter()
            for loader in loaders:
                loader.send(jobs)
            own_cpu = sum(loader.finish_batch()[1] for loader in loaders)
            wall[contender].append(time.perf_counter() - start)
            daemon.wait_until_idle()
            cpu[contender].append(own_cpu + daemon.cpu_seconds() - cpu_before)
        for loader in loaders:
            loader.stop()
        daemon.stop()
    yield beside_peers("Eight processes, five cub kernels", wall, Faster(3), (CUPY,))
    yield beside_peers("Eight processes: CPU time", cpu, Within(0.1), (CUPY,))
