"""The results as a Markdown table and as JSON."""

import dataclasses
import statistics
from dataclasses import dataclass, field

from figures import Figure, Samples, amount, quantile
from kernel_cases import COPY, CUB, FALLBACK
from kernel_rows import KernelFigure
from rig import PYTORCH, Machine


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
        ", ".join(peers[1:]),
    ]


def line_of(figure: Figure) -> str:
    return " | ".join(filter(None, [*cells_of(figure), figure.remark]))


def kernel_cells_of(figure: KernelFigure) -> list[str]:
    times = {name: with_spread(samples, figure) for name, samples in figure.peers.items()}
    return [
        figure.case,
        with_spread(figure.kiln, figure),
        f"{figure.share(figure.kiln):.0%}",
        times[FALLBACK],
        "".join(f"{name} {times[name]}" for name in (CUB, PYTORCH) if name in times),
        times[COPY],
        figure.ratio_text(),
    ]


def markdown(figures: list[Figure], kernels: list[KernelFigure]) -> str:
    heads = ["Case", "Kiln", "Against", "Ratio", "Others"]
    kernel_heads = ["Case", "Kiln", "Bandwidth", "Fallback", "Peer", "Copy", "Speed"]
    tables = [[heads, *map(cells_of, figures)], [kernel_heads, *map(kernel_cells_of, kernels)]]
    return "\n".join(table(rows) for rows in tables if rows[1:])


def remarks(results: list[RowResult]) -> str:
    lines = [
        f"{each.case}: {each.remark}" for row in results for each in row.figures if each.remark
    ]
    lines += [f"Failed in `{row.name}`: {problem}" for row in results for problem in row.problems]
    return "".join(f"- {line}\n" for line in lines)


def table(rows: list[list[str]]) -> str:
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
    extra = {"bandwidth": figure.share(figure.kiln)} if isinstance(figure, KernelFigure) else {}
    return {
        "case": figure.case,
        "unit": figure.unit,
        "kiln": summary(figure.kiln),
        "peers": {name: summary(samples) for name, samples in figure.peers.items()},
        "against": figure.rival,
        "ratio": figure.ratio,
        "comparison": figure.comparison(),
        "remark": figure.remark,
        **extra,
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
    return {
        "description": describe(machine, quick=quick),
        "machine": dataclasses.asdict(machine),
        "quick": quick,
        "rows": rows,
    }
