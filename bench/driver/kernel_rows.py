"""The built-in kernels beside CUB or PyTorch, a device copy and their own fallbacks."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from child import Child
from figures import Figure, Samples
from kernel_cases import CASES, COPY, CUB, Case
from rig import KILN, PYTORCH, Rig


@dataclass(frozen=True)
class KernelFigure(Figure):
    traffic: float = 2  # As a Call's.

    def share(self, samples: Samples) -> float:
        """Of the bandwidth of the copy, which moves two bytes for each byte of input."""
        return self.traffic / 2 * statistics.median(self.peers[COPY]) / statistics.median(samples)

    def ratio_text(self) -> str:
        return f"{1 / self.ratio:.2f}x {self.rival}" if self.ratio else ""

    def comparison(self) -> str:
        return self.ratio_text()


def take_turns(rig: Rig, timers: list[Child]) -> dict[str, Samples]:
    """The first turn is not counted."""
    samples: dict[str, Samples] = {}
    for _ in range(1 + rig.repeats(15, quick=3)):
        for timer in timers:
            with rig.tolerating(timer.name):
                timer.send_line("")
                for contender, seconds in timer.read_object().items():
                    samples.setdefault(contender, []).append(seconds)
    return {contender: taken[1:] for contender, taken in samples.items() if taken[1:]}


def is_right(rig: Rig, timers: list[Child], case: Case) -> bool:
    """Has each timer set the case up."""
    faults = []
    for timer in timers:
        with rig.tolerating(timer.name):
            timer.send_line(case.line())
            faults += timer.read_object()["wrong"]
    rig.problems.extend(f"{case.title}: {fault}" for fault in faults)
    return not faults


def kernels(rig: Rig) -> Iterator[Figure]:
    """kiln::Ops beside CUB, PyTorch, a device copy and its fallbacks. Needs a GPU and nvcc."""
    if not rig.machine.gpu:
        return
    if not rig.kernel_program.is_file():
        rig.notes.append(f"needs {rig.kernel_program}, which ./dev bench builds with nvcc")
        return
    pytorch = [rig.pytorch_timer()] if PYTORCH in rig.python_peers() else []
    if not pytorch:
        rig.notes.append("without PyTorch, which python3 lacks")
    kiln = rig.kernel_timer(rig.daemon().socket)
    for case in CASES:
        wants_pytorch = case.call.rival != CUB and PYTORCH in rig.python_peers()
        timers = [kiln, *pytorch] if wants_pytorch else [kiln]
        if is_right(rig, timers, case):
            samples = take_turns(rig, timers)
            own, rivals = samples.pop(KILN), (case.call.rival,)
            yield KernelFigure(case.title, own, samples, rivals, traffic=case.call.traffic)
