"""The parts that both charts are drawn with."""

from html import escape

# A colour and a path. Shapes as well as colours tell the contenders apart.
Mark = tuple[str, str]
DISC = ("#e8590c", "M-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0")
SQUARE = ("#3b82f6", "M-4-4h8v8h-8z")
TRIANGLE = ("#12a37f", "M0-5.5l5.5 10h-11z")
DIAMOND = ("#a565e8", "M0-6l5 6-5 6-5-6z")
WEDGE = ("#b8921a", "M0 5.5l5.5-10h-11z")
BAR = ("#848d97", "M-1.5-7h3v14h-3z")

# It has its own background, so it can be read even where the page's theme is not the system's.
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-size: 16px; font-weight: 600 }
.faint { fill: #59636e; font-size: 12px }
rect { fill: #fff }
line { stroke: #d8dee4 }
line.strong { stroke: #848d97 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 }
  .faint { fill: #9198a1 }
  rect { fill: #0d1117 }
  line { stroke: #30363d }
}
"""


def text(x: float, y: float, words: str, kind: str = "plain", anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y}" class="{kind}" text-anchor="{anchor}">{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float, kind: str = "plain") -> str:
    return f'<line x1="{x1:.0f}" y1="{y1}" x2="{x2:.0f}" y2="{y2}" class="{kind}"/>'


def mark(which: Mark, x: float, y: float) -> str:
    colour, shape = which
    return f'<path transform="translate({x:.1f} {y})" fill="{colour}" d="{shape}"/>'


def heading(title: str, machine: str, legend: dict[str, Mark]) -> list[str]:
    parts = [text(16, 28, title, "title"), text(16, 48, machine, "faint")]
    x = 22
    for contender, which in legend.items():
        parts += [mark(which, x, 70), text(x + 12, 74, contender)]
        x += 40 + 8 * len(contender)
    return parts


def document(title: str, width: int, height: int, parts: list[str]) -> str:
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">',
            f"<title>{escape(title)}</title><style>{STYLE}</style>",
            f'<rect width="{width}" height="{height}" rx="8"/>',
            *parts,
            "</svg>\n",
        ]
    )
