"""The calls of kiln::Ops that are timed."""

from dataclasses import dataclass, replace

CUB, COPY, FALLBACK = "CUB", "copy", "fallback"
LARGE = 2**28


@dataclass(frozen=True)
class Call:
    name: str
    adapts_by: str  # The features that its fallback is built without.
    traffic: float  # The bytes that it must read and write, for each byte of input.
    rival: str


SUM = Call("sum", "warp_reduce", 1, CUB)
MAX = replace(SUM, name="max")
SCAN = Call("scan", "async_copy", 2, CUB)
SELECT = Call("select", "async_copy", 1.5, CUB)
SELECT_BY_FLAGS = replace(SELECT, traffic=1.75)
HISTOGRAM = Call("histogram", "warp_match clusters", 1, CUB)
SOFTMAX = Call("softmax", "clusters", 2, COPY)
RMS_NORM = replace(SOFTMAX, name="rms_norm")
NORMALIZE = Call("normalize", "grid_sync dependent_launch", 3, FALLBACK)


@dataclass(frozen=True)
class Case:
    call: Call
    type: str = "float"
    width: int = 0  # Columns, or bins.
    values: str = "random"
    n: int = LARGE

    @property
    def title(self) -> str:
        parts = [self.call.name, self.type]
        if self.width:
            parts.append(f"{self.width:,} {'bins' if self.call == HISTOGRAM else 'columns'}")
        if self.values != "random":
            parts.append(self.values)
        if self.n != LARGE:
            parts.append(f"n = 2^{self.n.bit_length() - 1}")
        return ", ".join(parts)

    def line(self) -> str:
        """As kernels/main.cu and pytorch_kernels.py read it."""
        batch = 3 if self.n == LARGE else 200
        words = [self.call.name, self.type, self.n, self.width, self.values, batch]
        return " ".join(map(str, [*words, self.call.adapts_by]))


def histogram(bins: int, values: str = "random") -> Case:
    return Case(HISTOGRAM, "int32", bins, values)


def by_row(call: Call) -> list[Case]:
    return [
        *(Case(call, width=2**power) for power in range(10, 19)),
        Case(call, type="half", width=4096),
        # Two of these are sizes of vocabularies, and one gives rows that are not aligned.
        *(Case(call, type="bfloat16", width=width) for width in (50257, 131072, 200000, 262144)),
    ]


SMALL = [
    Case(SUM),
    Case(SCAN),
    Case(SELECT_BY_FLAGS, values="flags"),
    histogram(256),
    Case(SOFTMAX, width=1024),
    Case(RMS_NORM, width=1024),
    Case(NORMALIZE),
]

CASES = [
    Case(SUM),
    Case(SUM, "int32"),
    Case(MAX),
    Case(SCAN),
    Case(SCAN, "int32"),
    Case(SELECT_BY_FLAGS, values="flags"),
    Case(SELECT, values="comparison"),
    histogram(256),
    histogram(4096),
    histogram(65536),
    histogram(262144),
    histogram(256, "equal"),
    histogram(65536, "equal"),
    histogram(65536, "skewed"),
    *by_row(SOFTMAX),
    *by_row(RMS_NORM),
    Case(NORMALIZE),
    *(replace(case, n=n) for n in (2**20, 2**12) for case in SMALL),
]
