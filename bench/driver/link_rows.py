"""A user's small function, linked into a library's heavy kernel."""

import random
from collections import defaultdict
from collections.abc import Iterator

from child import Child
from figures import Figure, Samples
from rig import CUDA_CORE, KILN, NVRTC, Rig, installed_peers


def new_comparison(*, with_variable: bool = False) -> str:
    pivot = f"{random.uniform(0, 1):.7f}f"
    start = f"__constant__ float pivot = {pivot}; " if with_variable else ""
    pivot = "pivot" if with_variable else pivot
    body = f"return fabsf(a - {pivot}) < fabsf(b - {pivot});"
    return f"{start}__device__ bool before(float a, float b) {{ {body} }}"


def link(rig: Rig) -> Iterator[Figure]:
    """A new comparison in a CUB block sort, beside cuda.core's Linker and a whole compile."""
    if not rig.has_python_package() or CUDA_CORE not in installed_peers():
        rig.notes.append("needs Kiln's Python package and cuda.core")
        return
    daemon = rig.daemon()

    def start(contender: str) -> Child:
        child = rig.linker(contender, daemon.socket)
        child.read("ready")
        return child

    def time_of(child: Child, *, with_variable: bool = False) -> Samples:
        daemon.wait_until_idle()
        child.send_line(new_comparison(with_variable=with_variable))
        return child.read("seconds")

    children = [start(contender) for contender in (KILN, CUDA_CORE, NVRTC)]
    for child in children:
        time_of(child)
    times: dict[str, Samples] = defaultdict(list)
    for turn in range(rig.repeats(21, quick=3)):
        for child in children if turn % 4 == 0 else children[:2]:
            times[child.name] += time_of(child)
    ours = times.pop(KILN)
    yield Figure("New function in a kept sort", ours, times, (CUDA_CORE,))
    yield Figure("The same, beside a whole compile", ours, times, (NVRTC,))

    times = defaultdict(list)
    for _ in range(rig.repeats(9, quick=1)):
        for child in children[:2]:
            times[child.name] += time_of(child, with_variable=True)
    yield Figure("New function with a variable", times.pop(KILN), times)

    first: dict[str, Samples] = defaultdict(list)
    for _ in range(rig.repeats(3, quick=1)):
        for contender in (KILN, CUDA_CORE):
            child = start(contender)
            first[contender] += time_of(child)
            child.stop()
    yield Figure("New function in a new process", first.pop(KILN), first)

    if rig.machine.gpu:
        runner = rig.linker("run", daemon.socket)
        runner.send_line(new_comparison())
        seconds = runner.read_object()
        yield Figure("Running the linked sort", seconds["linked"], {"whole": seconds["whole"]})
