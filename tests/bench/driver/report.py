"""The results as a Markdown table and as JSON."""

import dataclasses
import statistics
from dataclasses import dataclass, field

from figures import Figure, Samples, amount, quantile
from rig import Machine


@dataclass
class RowResult:
    name: str
    figures: list[Figure] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    seconds: float = 0


def describe(machine: Machine, *, quick: bool) -> str:
    parts = [machine.gpu or "No GPU, so clocks stop at the cubin", f"{machine.cores} cores"]
    parts += [f"NVRTC {machine.nvrtc}", *(" ".join(peer) for peer in machine.peers.items())]
    return ", ".join(parts) + (" (quick run)" if quick else "")


def with_spread(samples: Samples, figure: Figure) -> str:
    median = statistics.median(samples)
    text = amount(median, figure.unit)
    if len(samples) == 1 or not median:
        return text
    return f"{text} ±{(quantile(samples, 0.75) - quantile(samples, 0.25)) / 2 / median:.0%}"


def cells_of(figure: Figure) -> list[str]:
    """The peer that the ratio is to comes first."""
    names = sorted(figure.peers, key=lambda name: name != figure.rival)
    peers = [f"{name} {with_spread(figure.peers[name], figure)}" for name in names]
    return [
        figure.case,
        with_spread(figure.kiln, figure),
        "".join(peers[:1]),
        figure.ratio_text(),
        figure.goal_text(),
        {True: "yes", False: "**no**", None: ""}[figure.met],
        ", ".join(peers[1:]),
    ]


def markdown(results: list[RowResult]) -> str:
    rows = [["Case", "Kiln", "Against", "Ratio", "Goal", "Met", "Others"]]
    rows += [cells_of(figure) for result in results for figure in result.figures]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[-1] = len(rows[0][-1])  # Padding the last would only make every line wrap.
    rows.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in rows)


def summary(samples: Samples) -> dict[str, float]:
    shares = {"min": 0, "p25": 0.25, "p75": 0.75, "p99": 0.99, "max": 1}
    return {"samples": len(samples), "median": statistics.median(samples)} | {
        name: quantile(samples, share) for name, share in shares.items()
    }


def figure_as_json(figure: Figure) -> dict[str, object]:
    return {
        "case": figure.case,
        "unit": figure.unit,
        "kiln": summary(figure.kiln),
        "peers": {name: summary(samples) for name, samples in figure.peers.items()},
        "against": figure.rival,
        "ratio": figure.ratio,
        "goal": figure.goal_text() or None,
        "met": figure.met,
    }


def as_json(machine: Machine, results: list[RowResult], *, quick: bool) -> dict[str, object]:
    rows = {
        result.name: {
            "seconds": result.seconds,
            "problems": result.problems,
            "figures": [figure_as_json(figure) for figure in result.figures],
        }
        for result in results
    }
    return {"machine": dataclasses.asdict(machine), "quick": quick, "rows": rows}
