"""An SVG chart of the built-in kernels: each contender's share of a device copy's bandwidth."""

import math

import svg
from figures import amount
from kernel_cases import CUB, FALLBACK
from kernel_rows import KernelFigure
from rig import KILN, PYTORCH
from svg import line, mark, text

WIDTH, LEFT, RIGHT, TOP, LINE, GAP = 1080, 310, 830, 108, 19, 9
TITLE = "Share of a device copy's bandwidth (n = 2^28 unless named): further right is faster"

# In the order of drawing. The bar is taller than the disc, so both show where they agree.
MARKS = {KILN: svg.DISC, FALLBACK: svg.BAR, CUB: svg.SQUARE, PYTORCH: svg.WEDGE}


def shares_of(figure: KernelFigure) -> dict[str, float]:
    samples = {KILN: figure.kiln} | figure.peers
    return {name: figure.share(samples[name]) for name in MARKS if name in samples}


def group_of(figure: KernelFigure) -> str:
    """A small case goes by its size, and a large one by its call."""
    return figure.case.partition("n = ")[2] or figure.case.partition(",")[0]


def draw(figures: list[KernelFigure], machine: str) -> str:
    shares = [shares_of(figure) for figure in figures]
    quarters = max(4, math.ceil(4 * max(max(each.values()) for each in shares)))

    def x_of(share: float) -> float:
        return LEFT + (RIGHT - LEFT) * share * 4 / quarters

    rows, y, group = [], TOP - LINE // 2, group_of(figures[0])
    for figure, each in zip(figures, shares, strict=True):
        y += LINE + GAP * (group_of(figure) != group)
        group = group_of(figure)
        rows += [
            text(16, y + 4, figure.case),
            line(LEFT, y, x_of(max(each.values())), y),
            *(mark(MARKS[name], x_of(share), y) for name, share in each.items()),
            text(RIGHT + 84, y + 4, amount(figure.median, "s"), anchor="end"),
            text(RIGHT + 116, y + 4, figure.ratio_text()),
        ]
    bottom = y + LINE // 2

    legend = {name: which for name, which in MARKS.items() if any(name in each for each in shares)}
    parts = svg.heading(TITLE, machine, legend)
    parts.append(text(RIGHT + 84, TOP - 8, KILN, "faint", "end"))
    parts.append(text(RIGHT + 116, TOP - 8, "speed", "faint"))
    for tick in (quarter / 4 for quarter in range(quarters + 1)):
        parts.append(line(x_of(tick), TOP, x_of(tick), bottom, "strong" if tick == 1 else "plain"))
        for at in (TOP - 8, bottom + 18):
            parts.append(text(x_of(tick), at, f"{tick:.0%}", "faint", "middle"))
    return svg.document("The built-in kernels beside their peers", WIDTH, bottom + 34, parts + rows)
