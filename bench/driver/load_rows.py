"""From source text to a loaded kernel, for Kiln and each peer in turn."""

import functools
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor

from child import BenchError
from daemon import Daemon
from figures import Figure, Samples
from nvrtc_pch import PchLoader
from rig import CUPY, KILN, KILN_PYTHON, NVRTC, NVRTC_PCH, PYTHON_PEERS, PYTORCH, Rig
from sources import KERNELS, TYPEDEFS, Job

Times = dict[str, Samples]  # By contender.
SMALL_KINDS = ("plain", "cooperative groups", "CUB")
BIG_KIND = "500 headers"


def beside_peers(case: str, times: Times, rivals: tuple[str, ...]) -> Figure:
    peers = {name: samples for name, samples in times.items() if samples}
    for own in (KILN, KILN_PYTHON):
        peers.pop(own, None)
    return Figure(case, times[KILN], peers, rivals)


def plan_for(contender: str, jobs: dict[str, list[Job]], opening: str) -> list[tuple[str, Job]]:
    """What one process loads, in order, with each job's kind."""
    # PyTorch keeps no cubins, so most of its samples cost a compile, and it gets few.
    turns = range(1, 2 if contender == PYTORCH else len(jobs[opening]))
    plan = [(opening, jobs[opening][0])]
    plan += [(kind, jobs[kind][turn]) for turn in turns for kind in SMALL_KINDS]
    return plan + [(BIG_KIND, job) for job in jobs[BIG_KIND] if contender != PYTORCH]


def fill_caches(rig: Rig, daemon: Daemon, jobs: dict[str, list[Job]]) -> None:
    contenders = [KILN, NVRTC, *rig.python_peers(), *rig.from_python()]
    everything = [job for some in jobs.values() for job in some]
    copies = min(max(1, rig.machine.cores // 4), len(everything))
    loaders = rig.loaders([name for name in contenders if name != PYTORCH] * copies, daemon)
    for index, loader in enumerate(loaders):
        loader.send(everything[index * copies // len(loaders) :: copies])
    if PYTORCH in contenders:
        loaders += rig.loaders([PYTORCH], daemon)
        loaders[-1].send(job for _, job in plan_for(PYTORCH, jobs, "plain"))
    for loader in loaders:
        with rig.tolerating(loader.name):
            loader.finish_batch()
        loader.stop()
    daemon.wait_until_idle()


def cached(rig: Rig) -> Iterator[Figure]:
    """A new process loads cached kernels: its first, and those after it."""
    daemon = rig.daemon()
    jobs = {kind: rig.sources.several(kind, rig.repeats(5, quick=3)) for kind in KERNELS}
    fill_caches(rig, daemon, jobs)
    compiles = daemon.counter("compiles")

    first: dict[str, Times] = defaultdict(lambda: defaultdict(list))
    later: dict[str, Times] = defaultdict(lambda: defaultdict(list))
    for round_number in range(rig.repeats(7, quick=1)):
        contenders = [KILN, NVRTC, *(peer for peer in rig.python_peers() if peer != PYTORCH)]
        contenders += rig.from_python()
        turns = [(contender, opening) for opening in SMALL_KINDS for contender in contenders]
        if round_number == 0 and PYTORCH in rig.python_peers():
            turns.append((PYTORCH, "plain"))
        loaders = rig.loaders([contender for contender, _ in turns], daemon)
        for loader, (contender, opening) in zip(loaders, turns, strict=True):
            plan = plan_for(contender, jobs, opening)
            with rig.tolerating(contender):
                seconds = loader.load(job for _, job in plan)
                for index, (kind, _) in enumerate(plan):
                    (later if index else first)[kind][contender].append(seconds[index])
        for loader in loaders:
            loader.stop()
    if daemon.counter("compiles") != compiles:
        raise BenchError("Kiln compiled a kernel that was to be cached")

    rivals = tuple(PYTHON_PEERS) if rig.python_peers() else (NVRTC,)
    for kind in jobs:
        yield beside_peers(f"Cached load, {kind}", later[kind], rivals)
    for kind in SMALL_KINDS:
        yield beside_peers(f"First cached load, {kind}", first[kind], rivals)
    for case, times in (("Cached load", later), ("First cached load", first)):
        for kind in SMALL_KINDS if rig.from_python() else ():
            peers = {name: times[kind][name] for name in rivals if times[kind][name]}
            yield Figure(f"{case} from Python, {kind}", times[kind][KILN_PYTHON], peers)


def later_compiles(
    rig: Rig, cases: dict[str, Callable[[], Job]], peers: list[str], with_pch: Collection[str]
) -> Iterator[Figure]:
    """`with_pch` names the cases in which NVRTC with its own `--pch` takes part."""
    daemon = rig.daemon()
    # Two of each, since it takes two to show what varies. All cases go at once: no clock runs.
    pch_loaders = {case: PchLoader(rig, cases[case]()) for case in with_pch}
    with ThreadPoolExecutor() as pool:
        starting = pool.submit(rig.loaders, [KILN, NVRTC, *peers], daemon)
        rig.compile(daemon, *([new_job(), new_job()] for new_job in cases.values()))
        loaders = starting.result()
    for each in pch_loaders.values():
        each.wait_until_ready()
    for loader in loaders:
        with rig.tolerating(loader.name):
            loader.load([rig.sources.fresh("plain")])

    for case, new_job in cases.items():
        times: Times = defaultdict(list)
        pch = pch_loaders.get(case)
        for turn in range(rig.repeats(9 if case == "plain" else 3, quick=1)):
            job = new_job()
            # The slow kernels take the peers seconds and vary little, so they get fewer turns.
            turns = {KILN: 3, NVRTC: 2} | dict.fromkeys(PYTHON_PEERS, int(case in KERNELS))
            for loader in (each for each in loaders if case == "plain" or turn < turns[each.name]):
                with rig.tolerating(loader.name):
                    times[loader.name] += loader.load([job])
                if loader.name == KILN:
                    daemon.wait_until_idle()
            if pch:
                times[NVRTC_PCH] += pch.load(job)
        if pch:
            rig.expect(pch.always_used_header, f"{case}: NVRTC used no precompiled header")
            pch.stop()
        yield beside_peers(f"Later compile, {case}", times, (NVRTC,))


def cold(rig: Rig) -> Iterator[Figure]:
    """A source that is in no cache, with includes that the daemon has compiled before."""
    cases: dict[str, Callable[[], Job]] = {
        kind: functools.partial(rig.sources.fresh, kind) for kind in KERNELS
    }
    cases["CUB, new template argument"] = lambda: rig.sources.by_template_argument("CUB")
    with_pch = list(cases)  # A new -D would make NVRTC build its precompiled header again.
    cases["cooperative groups, new -D"] = lambda: rig.sources.by_define("cooperative groups")
    return later_compiles(rig, cases, rig.python_peers(), with_pch)


def cold_variants(rig: Rig) -> Iterator[Figure]:
    """The same with code before the includes, and with -lineinfo."""
    kinds = ("cooperative groups", "CUB")
    fresh = rig.sources.fresh
    cases: dict[str, Callable[[], Job]] = {
        f"{kind}, code first": functools.partial(fresh, kind, TYPEDEFS) for kind in kinds
    }
    cases |= {
        f"{kind}, -lineinfo": functools.partial(fresh, kind, flags=["-lineinfo"]) for kind in kinds
    }
    return later_compiles(rig, cases, [], with_pch=cases)


def first_compile(rig: Rig) -> Iterator[Figure]:
    """A new daemon's first compile, which has no warm headers."""
    daemon = rig.daemon()
    kiln, nvrtc = rig.loaders([KILN, NVRTC], daemon)
    nvrtc.load([rig.sources.fresh("plain")])
    for kind in SMALL_KINDS:
        times: Times = defaultdict(list)
        for job in rig.sources.several(kind, rig.repeats(5 if kind == "plain" else 2, quick=1)):
            daemon.command("features", "--target", rig.machine.target)
            daemon.wait_until_idle()
            times[KILN] += kiln.load([job])
            daemon.stop()
            times[NVRTC] += nvrtc.load([job])
            daemon.start()
        yield beside_peers(f"First compile, {kind}", times, (NVRTC,))


def crowd(rig: Rig) -> Iterator[Figure]:
    """Eight processes that want the same five new CUB kernels."""
    jobs = rig.sources.several("CUB", 5)
    wall: Times = defaultdict(list)
    cpu: Times = defaultdict(list)
    for contender in [KILN, CUPY] if CUPY in rig.python_peers() else [KILN]:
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
    yield beside_peers("Eight processes, five CUB kernels", wall, (CUPY,))
    yield beside_peers("Eight processes: CPU time", cpu, (CUPY,))
