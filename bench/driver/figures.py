"""What a row of the benchmark yields: figures, each with its peers."""

import statistics
from dataclasses import dataclass, field
from typing import Literal

Unit = Literal["s", "bytes", "count"]
Samples = list[float]


def quantile(samples: Samples, share: float) -> float:
    """A sample that was really taken, never one between two."""
    return sorted(samples)[min(int(share * len(samples)), len(samples) - 1)]


def amount(value: float, unit: Unit) -> str:
    """Three digits, in the largest unit that fits."""
    if unit == "count":
        return f"{value:,.0f}"
    scales = {"s": 1, "ms": 1e-3, "µs": 1e-6} if unit == "s" else {"GB": 1e9, "MB": 1e6, "kB": 1e3}
    name = next((name for name in scales if abs(value) >= 0.9995 * scales[name]), [*scales][-1])
    return f"{value / scales[name]:.3g} {name}"


@dataclass(frozen=True)
class Figure:
    case: str
    kiln: Samples
    peers: dict[str, Samples] = field(default_factory=dict)
    # The ratio is to the fastest of these peers, which by default are all.
    rivals: tuple[str, ...] = ()
    unit: Unit = "s"
    # What shows that the right work was timed, such as a checksum.
    remark: str = field(default="", kw_only=True)

    @property
    def median(self) -> float:
        return statistics.median(self.kiln)

    @property
    def rival(self) -> str | None:
        present = [name for name in self.rivals or self.peers if name in self.peers]
        return min(present, key=lambda name: statistics.median(self.peers[name]), default=None)

    @property
    def ratio(self) -> float | None:
        """Kiln's median over the rival's."""
        theirs = statistics.median(self.peers[self.rival]) if self.rival else 0
        return self.median / theirs if theirs and self.median else None

    def ratio_text(self) -> str:
        if self.ratio is None:
            return ""
        if self.ratio < 1 and self.unit == "s":
            return f"{1 / self.ratio:,.{2 if self.ratio > 0.5 else 1}f}x faster"
        return f"{self.ratio:,.2f}x as {'long' if self.unit == 's' else 'much'}"

    def comparison(self) -> str:
        """The ratio with the rival's name, as in "4.8x faster than CuPy"."""
        ratio = self.ratio_text()
        return ratio and f"{ratio} {'than' if ratio.endswith('faster') else 'as'} {self.rival}"
