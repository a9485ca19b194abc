"""Autotuning a tiled matrix product. tuning_process.py has the steps."""

import importlib.util
import json
import statistics
from collections.abc import Iterator
from typing import Any

from child import Child
from daemon import Daemon
from figures import Figure, Samples
from rig import Rig

Sizes = tuple[int, int, int]

SQUARE, SKINNY, TINY = (2048, 2048, 2048), (300, 7168, 1500), (8, 32, 8)
KERNEL_TUNER, CUPY_LOOP = "Kernel Tuner", "a CuPy loop"


def start(rig: Rig, daemon: Daemon, sizes: Sizes, count: int = 1) -> list[Child]:
    children = [rig.tuning_process(daemon.socket, sizes) for _ in range(count)]
    for child in children:
        child.read("ready")
    return children


def ask(child: Child, *step: object) -> dict[str, Any]:
    child.send_line(json.dumps(step))
    return child.read_object()


def choice_figure(child: Child, sizes: Sizes, choices: dict[str, dict[str, int]]) -> Figure:
    found = ask(child, "exhaustively")
    times: dict[str, Samples] = {
        name: found["times"][found["configs"].index(config)] for name, config in choices.items()
    }
    medians = sorted(map(statistics.median, found["times"]))
    best = "the best of all"
    peers = {best: min(found["times"], key=statistics.median)} | times
    remark = ", ".join(
        f"{statistics.median(samples) / medians[0] - 1:.2%} behind for {name}"
        for name, samples in times.items()
    )
    typical = statistics.median(medians) / medians[0] - 1
    remark += f"; the median of {len(medians)} is {typical:.0%} behind"
    case = f"Chosen kernel, {' x '.join(map(str, sizes))}"
    return Figure(case, peers.pop("Kiln"), peers, (best,), remark=remark)


def tuning(rig: Rig) -> Iterator[Figure]:
    """A search, beside Kernel Tuner or a CuPy loop, and an exhaustive one. Needs a GPU."""
    if not rig.from_python():
        return
    daemon = rig.daemon()
    [child] = start(rig, daemon, SQUARE)
    ours = ask(child, "by_kiln")
    rig.expect(ours["is_right"], "Tuning changed the output, or chose a wrong kernel")
    has_kernel_tuner = importlib.util.find_spec("kernel_tuner") is not None
    peer, step = (KERNEL_TUNER, "by_kernel_tuner") if has_kernel_tuner else (CUPY_LOOP, "by_cupy")
    daemon.wait_until_idle()
    theirs = ask(start(rig, daemon, SQUARE)[0], step)
    rig.expect(theirs["timed"] == ours["timed"], f"{peer} timed {theirs['timed']} candidates")
    yield Figure(
        f"Tuning, {ours['timed']} candidates", [ours["seconds"]], {peer: [theirs["seconds"]]}
    )
    choices = {"Kiln": ours["config"], peer: theirs["config"]}
    yield choice_figure(child, SQUARE, choices)

    [child] = start(rig, daemon, SKINNY)
    again = ask(child, "by_kiln")
    rig.expect(again["is_right"], "Tuning changed the output, or chose a wrong kernel")
    yield Figure("Tuning for another problem, compiled already", [again["seconds"]])
    yield choice_figure(child, SKINNY, {"Kiln": again["config"]})


def tuned(rig: Rig) -> Iterator[Figure]:
    """One decision for eight processes, and the cost of using it. Needs a GPU."""
    if not rig.from_python():
        return
    daemon = rig.daemon()
    ranks = start(rig, daemon, SQUARE, 8)
    for rank in ranks:
        rank.send_line(json.dumps(["by_kiln"]))
    answers = [rank.read_object() for rank in ranks]
    config = answers[0]["config"]
    rig.expect(
        all(each["config"] == config and each["is_right"] for each in answers), "The ranks disagree"
    )
    for rank in ranks:
        rank.stop()
    searches = sum(each["searched"] for each in answers)
    yield Figure("Tuning, 8 processes", [max(each["seconds"] for each in answers)])
    yield Figure("Tuning, 8 processes: searches", [searches], unit="count")

    newcomers = start(rig, daemon, SQUARE, 2 * rig.repeats(5, quick=2))
    daemon.wait_until_idle()
    loads = [
        ask(child, "in_a_new_process", config if i % 2 else None)
        for i, child in enumerate(newcomers)
    ]
    rig.expect(all(each["found"] for each in loads), "A new process found no decision")
    seconds = [each["seconds"] for each in loads]
    yield Figure("Tuned kernel in a new process", seconds[::2], {"a plain request": seconds[1::2]})

    fault, after = (ask(child, "with_plants", config) for child in newcomers[:2])
    rig.expect("PLANT=2 faulted" in fault.get("error", ""), f"No fault was reported: {fault}")
    expected = {"plant": 0, "outcomes": ["timed", "mismatched", "faulted"]}
    rig.expect(after == expected, f"The planted candidates were not skipped: {after}")
    yield Figure("Planted candidates that won", [after.get("plant") != 0], unit="count")
    for child in newcomers:
        child.stop()

    child = rig.bench(daemon.socket, "tuned-launches", rig.repeats(500, quick=100))
    child.send([rig.sources.fresh("plain")])
    plain = {"a plain launch": child.read("plain")}
    for way in ("Tuned::kernel", "Tuner::launch"):
        yield Figure(f"Launch by {way}", child.read(way), plain)
    times = ask(start(rig, daemon, TINY)[0], "launches", rig.repeats(300, quick=50))
    plain = {"a plain launch": times.pop("plain")}
    for way, samples in times.items():
        yield Figure(f"Launch from Python by {way}", samples, plain)
