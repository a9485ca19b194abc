"""Draws the charts of a run beside its results. Usage: charts.py RESULTS_JSON"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from figures import amount
from kernel_cases import COPY, CUB, FALLBACK
from rig import CUDA_CORE, CUPY, KILN, NVRTC, NVRTC_PCH, PYTORCH

# Where ./dev installs matplotlib. On PYTHONPATH, that folder's NumPy would reach the peers too.
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / ".deps/python"))

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Result = dict[str, Any]  # A figure, as report.py writes it.
BASELINE = "baseline"

# Shapes as well as colours tell the contenders apart. Later ones are drawn on top.
MARKERS = {
    NVRTC: ("s", "#3b82f6"),
    NVRTC_PCH: ("P", "#1e40af"),
    CUB: ("s", "#3b82f6"),
    CUPY: ("^", "#12a37f"),
    CUDA_CORE: ("d", "#a565e8"),
    PYTORCH: ("v", "#b8921a"),
    KILN: ("o", "#e8590c"),
    FALLBACK: ("|", "#424a53"),
    BASELINE: ("|", "#424a53"),
}
# Text stays text, and the ids in the file are the same on every run.
STYLE = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "svg.fonttype": "none",
    "svg.hashsalt": "kiln",
}


def medians(result: Result) -> dict[str, float]:
    contenders = {KILN: result["kiln"]} | result["peers"]
    return {name: summary["median"] for name, summary in contenders.items()}


def shares_of(result: Result) -> dict[str, float]:
    """Each contender's share of the copy's bandwidth."""
    times = medians(result)
    return {name: result["bandwidth"] * times[KILN] / times[name] for name in times if name != COPY}


def dot_plot(title: str, results: list[Result], values: list[dict[str, float]]) -> Axes:
    """A line for each result, with a marker for each contender."""
    axes = Figure(figsize=(11, 1.4 + 0.22 * len(results)), layout="constrained").subplots()
    points = defaultdict(list)
    for line, each in enumerate(values):
        for name, value in each.items():
            points[name if name in MARKERS else BASELINE].append((value, line))
    for name, (marker, colour) in MARKERS.items():
        if name in points:
            axes.plot(*zip(*points[name], strict=True), marker, color=colour, label=name)
    axes.set_yticks(range(len(results)), [result["case"] for result in results])
    axes.set_ylim(len(results) - 0.4, -0.6)
    for line, result in enumerate(results):
        note = f"{amount(result['kiln']['median'], 's')}, {result['comparison']}".rstrip(", ")
        axes.text(1.01, line, note, va="center", transform=axes.get_yaxis_transform())
    axes.tick_params(length=0, labeltop=True)
    axes.grid(color="#e6eaef")
    axes.spines[:].set_color("#d0d7de")
    axes.figure.suptitle(title)
    axes.figure.legend(loc="outside lower center", ncols=len(MARKERS), frameon=False)
    return axes


def times_chart(results: list[Result], machine: str) -> Axes:
    times = [medians(result) for result in results]
    axes = dot_plot(f"Median time (further left is faster)\n{machine}", results, times)
    axes.set_xscale("log")
    axes.minorticks_off()
    axes.xaxis.set_major_formatter(lambda seconds, _: amount(seconds, "s"))
    return axes


def kernels_chart(results: list[Result], machine: str) -> Axes:
    shares = [shares_of(result) for result in results]
    title = f"Share of a device copy's bandwidth (further right is faster)\n{machine}"
    axes = dot_plot(title, results, shares)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter("{x:.0%}")
    return axes


def draw(results_json: Path) -> list[str]:
    """Gives the names of the files that it wrote."""
    run = json.loads(results_json.read_text("utf-8"))
    timed = [each for row in run["rows"].values() for each in row["figures"] if each["unit"] == "s"]
    charts = {
        "results.svg": (times_chart, [each for each in timed if "bandwidth" not in each]),
        "kernels.svg": (kernels_chart, [each for each in timed if "bandwidth" in each]),
    }
    charts = {name: (chart, results) for name, (chart, results) in charts.items() if results}
    with rc_context(STYLE):
        for name, (chart, results) in charts.items():
            figure = chart(results, run["description"]).figure
            figure.savefig(results_json.with_name(name), metadata={"Date": None})
    return list(charts)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print("Wrote", ", ".join(draw(Path(sys.argv[1]))))
