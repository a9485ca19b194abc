"""An SVG chart: a line for each timed case, with a mark for each contender on a log scale."""

import math
import statistics
from html import escape

from figures import Figure, amount
from rig import CUDA_CORE, CUPY, KILN, NVRTC, PYTORCH

WIDTH, LEFT, RIGHT, TOP, LINE = 1080, 310, 720, 92, 24
FLOOR = "floor or baseline"

# Shapes as well as colours tell the contenders apart.
MARKS = {
    KILN: ("#e8590c", "M-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0"),
    NVRTC: ("#3b82f6", "M-4-4h8v8h-8z"),
    CUPY: ("#12a37f", "M0-5.5l5.5 10h-11z"),
    CUDA_CORE: ("#a565e8", "M0-6l5 6-5 6-5-6z"),
    PYTORCH: ("#b8921a", "M0 5.5l5.5-10h-11z"),
    FLOOR: ("#848d97", "M-1.5-7h3v14h-3z"),
}

# It has its own background, so it can be read even where the page's theme is not the system's.
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-size: 16px; font-weight: 600 }
.faint { fill: #59636e; font-size: 12px }
rect { fill: #fff }
line { stroke: #d8dee4 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 }
  .faint { fill: #9198a1 }
  rect { fill: #0d1117 }
  line { stroke: #30363d }
}
"""


def text(x: float, y: float, words: str, kind: str = "plain", anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y}" class="{kind}" text-anchor="{anchor}">{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<line x1="{x1:.0f}" y1="{y1}" x2="{x2:.0f}" y2="{y2}"/>'


def mark(contender: str, x: float, y: float) -> str:
    colour, shape = MARKS[contender]
    return f'<path transform="translate({x:.1f} {y})" fill="{colour}" d="{shape}"/>'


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

    parts = [
        f'<rect width="{WIDTH}" height="{bottom + 34}" rx="8"/>',
        text(16, 28, "Median time, on a log scale: further left is faster", "title"),
        text(16, 48, machine, "faint"),
        text(RIGHT + 84, TOP - 12, KILN, "faint", "end"),
        text(RIGHT + 220, TOP - 12, "ratio", "faint", "end"),
        text(RIGHT + 236, TOP - 12, "against", "faint"),
    ]
    x = 22
    for contender in (name for name in MARKS if name in dict(medians)):
        parts += [mark(contender, x, 70), text(x + 12, 74, contender)]
        x += 40 + 8 * len(contender)
    for tick in (10.0**power for power in range(low, high + 1)):
        parts.append(line(x_of(tick), TOP, x_of(tick), bottom))
        parts.append(text(x_of(tick), bottom + 18, amount(tick, "s"), "faint", "middle"))
    for index, figure in enumerate(figures):
        y = TOP + LINE * index + LINE // 2
        places = [(name, x_of(value)) for name, value in medians_of(figure)]
        parts += [
            text(16, y + 4, figure.case),
            line(min(at for _, at in places), y, max(at for _, at in places), y),
            *(mark(name, at, y) for name, at in places),
            text(RIGHT + 84, y + 4, amount(figure.median, "s"), anchor="end"),
            text(RIGHT + 220, y + 4, figure.ratio_text(), anchor="end"),
            text(RIGHT + 236, y + 4, figure.rival or "", "faint"),
        ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 34}">',
            f"<title>Kiln beside its peers</title><style>{STYLE}</style>",
            *parts,
            "</svg>\n",
        ]
    )
