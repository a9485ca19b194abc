"""An SVG chart: a line for each timed case, with a mark for each contender on a log scale."""

import math
import statistics

import svg
from figures import Figure, amount
from rig import CUDA_CORE, CUPY, KILN, NVRTC, PYTORCH
from svg import line, mark, text

WIDTH, LEFT, RIGHT, TOP, LINE = 1080, 310, 720, 92, 24
FLOOR = "floor or baseline"

MARKS = {
    KILN: svg.DISC,
    NVRTC: svg.SQUARE,
    CUPY: svg.TRIANGLE,
    CUDA_CORE: svg.DIAMOND,
    PYTORCH: svg.WEDGE,
    FLOOR: svg.BAR,
}


def medians_of(figure: Figure) -> list[tuple[str, float]]:
    peers = [
        (name if name in MARKS else FLOOR, statistics.median(samples))
        for name, samples in figure.peers.items()
    ]
    return [(KILN, figure.median), *peers]


def draw(all_figures: list[Figure], machine: str) -> str:
    figures = [figure for figure in all_figures if figure.unit == "s"]
    medians = [pair for figure in figures for pair in medians_of(figure)]
    powers = [math.log10(value) for _, value in medians] or [0]
    low, high = math.floor(min(powers)), math.floor(max(powers)) + 1
    bottom = TOP + LINE * len(figures)

    def x_of(seconds: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log10(seconds) - low) / (high - low)

    legend = {name: which for name, which in MARKS.items() if name in dict(medians)}
    parts = [
        *svg.heading("Median time, on a log scale: further left is faster", machine, legend),
        text(RIGHT + 84, TOP - 12, KILN, "faint", "end"),
        text(RIGHT + 220, TOP - 12, "ratio", "faint", "end"),
        text(RIGHT + 236, TOP - 12, "against", "faint"),
    ]
    for tick in (10.0**power for power in range(low, high + 1)):
        parts.append(line(x_of(tick), TOP, x_of(tick), bottom))
        parts.append(text(x_of(tick), bottom + 18, amount(tick, "s"), "faint", "middle"))
    for index, figure in enumerate(figures):
        y = TOP + LINE * index + LINE // 2
        places = [(name, x_of(value)) for name, value in medians_of(figure)]
        parts += [
            text(16, y + 4, figure.case),
            line(min(at for _, at in places), y, max(at for _, at in places), y),
            *(mark(MARKS[name], at, y) for name, at in places),
            text(RIGHT + 84, y + 4, amount(figure.median, "s"), anchor="end"),
            text(RIGHT + 220, y + 4, figure.ratio_text(), anchor="end"),
            text(RIGHT + 236, y + 4, figure.rival or "", "faint"),
        ]
    return svg.document("Kiln beside its peers", WIDTH, bottom + 34, parts)
