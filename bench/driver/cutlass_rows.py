"""A kernel library that generates a source for each shape, over CUTLASS's headers."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from figures import Figure, Samples
from nvrtc_pch import PchLoader
from rig import KILN, NVRTC, NVRTC_PCH, Rig
from sources import Job

PROJECT = Path(__file__).resolve().parents[2]
CUTLASS = PROJECT / ".deps/cutlass/cutlass_library/source/include"
NEW_PROCESS = "Kiln in a new process"

SOURCE = """\
#include <gemm.cuh>

extern "C" __global__ void __launch_bounds__(bench::gemm_threads, 1)
subject(int m, const __grid_constant__ bench::TmaDescriptor a,
        const __grid_constant__ bench::TmaDescriptor b, bench::Half* c) {{
  bench::gemm<{}, {}, {}, {}>(m, a, b, c);
}}
"""
# N, K, the tile's width and the number of stages.
FIRST_SHAPES = [(2112, 7168, 64, 8), (24576, 1536, 256, 4)]
LATER_SHAPES = [(4096, 7168, 128, 6), (7168, 2048, 192, 5), (32768, 512, 96, 7)]


def job_for(rig: Rig, *shape: int) -> Job:
    flags = [f"-I{PROJECT / 'bench/cutlass'}", f"-I{CUTLASS}", "-default-device"]
    return Job(rig.sources.write(SOURCE.format(*shape), flags))


def cutlass(rig: Rig) -> Iterator[Figure]:
    """Later shapes of a CUTLASS GEMM, beside NVRTC with its own --pch."""
    if not CUTLASS.is_dir() or rig.machine.target != "sm_90a":
        rig.notes.append("needs the target sm_90a, and CUTLASS, which ./dev bench cutlass fetches")
        return
    daemon = rig.daemon()
    first = [job_for(rig, *shape) for shape in FIRST_SHAPES]
    pch = PchLoader(rig, first[0])
    kiln, nvrtc = rig.loaders([KILN, NVRTC], daemon)
    kiln.load(first)
    nvrtc.load([rig.sources.fresh("plain")])
    pch.wait_until_ready()

    times: dict[str, Samples] = defaultdict(list)
    for n, *rest in LATER_SHAPES[: rig.repeats(3, quick=1)]:
        job = job_for(rig, n, *rest)
        daemon.wait_until_idle()
        times[KILN] += kiln.load([job])
        [newcomer] = rig.loaders([KILN], daemon)
        daemon.wait_until_idle()
        times[NEW_PROCESS] += newcomer.load([job_for(rig, 2 * n, *rest)])
        newcomer.stop()
        daemon.wait_until_idle()
        times[NVRTC_PCH] += pch.load(job)
        times[NVRTC] += nvrtc.load([job])
    rig.expect(pch.always_used_header, "CUTLASS: NVRTC used no precompiled header")

    peers = {name: times[name] for name in (NVRTC_PCH, NVRTC)}
    yield Figure("Later shape, CUTLASS", times[KILN], peers, (NVRTC_PCH,))
    yield Figure("Later shape in a new process, CUTLASS", times[NEW_PROCESS], peers, (NVRTC_PCH,))
