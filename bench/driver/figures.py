"""What a row of the benchmark yields: figures, each with its peers and its goal."""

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
class Faster:
    """The peer takes at least `times` as long as Kiln."""

    times: float


@dataclass(frozen=True)
class Within:
    """Kiln takes at most `times` as long as the peer, and `plus` more."""

    times: float
    plus: float = 0


@dataclass(frozen=True)
class Speed(Faster):
    """The same, said so that `times` can be 1 or less."""


@dataclass(frozen=True)
class AtMost:
    limit: float


@dataclass(frozen=True)
class Figure:
    case: str
    kiln: Samples
    peers: dict[str, Samples] = field(default_factory=dict)
    goal: Faster | Within | AtMost | None = None
    # The peers that the goal speaks of; by default all. The ratio is to the fastest of them.
    rivals: tuple[str, ...] = ()
    unit: Unit = "s"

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

    @property
    def met(self) -> bool | None:
        """None without a goal, or without the peer that it speaks of."""
        if isinstance(self.goal, AtMost):
            return self.median <= self.goal.limit
        if self.goal is None or self.rival is None:
            return None
        theirs = statistics.median(self.peers[self.rival])
        if isinstance(self.goal, Faster):
            return self.median * self.goal.times <= theirs
        return self.median <= theirs * self.goal.times + self.goal.plus

    def ratio_text(self) -> str:
        if self.ratio is None:
            return ""
        if self.ratio < 1 and not isinstance(self.goal, Within | AtMost):
            return f"{1 / self.ratio:,.1f}x faster"
        return f"{self.ratio:,.2f}x as {'long' if self.unit == 's' else 'much'}"

    def goal_text(self) -> str:
        match self.goal:
            case Speed(times):
                return f"at least {times:g}x"
            case Faster(times):
                return f"{times:g}x faster"
            case Within(times, plus):
                return f"at most {times:g}x" + (f" + {amount(plus, self.unit)}" if plus else "")
            case AtMost(limit):
                return f"at most {amount(limit, self.unit)}" if limit else "none"
        return ""
