"""The built-in kernels, on any library's arrays. src/ops.cpp checks their dtypes and devices."""

import math
from collections.abc import Sequence

from kiln import _arrays, _core
from kiln._client import Client, default_client
from kiln._function import device_for
from kiln._requests import listed

_COMPARISONS = {"<": 1, "==": 2, "<=": 3, ">": 4, ">=": 6, "!=": 13}
_COUNTS = ("int64", "uint64")


def _dtype(name: str, array: object) -> str:
    facts = _core.facts_of(array)
    if facts is None:
        raise TypeError(f"{name} must be an array, not {type(array).__name__}.")
    if facts[1] is None:
        raise ValueError(f"{name} is on the CPU, and a kernel needs it on the GPU.")
    return facts[2]


def _size(name: str, array: object, dtypes: Sequence[str] = ()) -> int:
    dtype = _dtype(name, array)
    if dtypes and dtype not in dtypes:
        raise TypeError(f"{name} must hold {' or '.join(dtypes)}, not {dtype}.")
    return math.prod(_arrays.shape_of(array))


def _require(name: str, array: object, size: int, dtypes: Sequence[str] = ()) -> None:
    if (found := _size(name, array, dtypes)) != size:
        raise ValueError(f"{name} has {found} elements, and must have {size}.")


def _size_of_both(x: object, out: object) -> int:
    size = _size("x", x)
    _require("out", out, size)
    return size


def _rows_and_columns(x: object, out: object) -> tuple[int, int]:
    _size_of_both(x, out)
    shape = _arrays.shape_of(x)
    return math.prod(shape[:-1]), math.prod(shape[-1:])


class Ops:
    """kiln::Ops, on the GPU of each call's arrays. Streams are as for Kernel.launch."""

    def __init__(
        self, client: Client | None = None, *, target: str = "", without: Sequence[str] = ()
    ) -> None:
        self._client = client
        self._options = target, listed("without", without)
        self._on: dict[int, _core.Ops] = {}

    def sum(self, x: object, out: object, *, stream: object = None) -> None:
        """Writes one value to `out`."""
        self._reduce("sum", x, out, stream)

    def min(self, x: object, out: object, *, stream: object = None) -> None:
        """Writes one value to `out`. A NaN wins."""
        self._reduce("min", x, out, stream)

    def max(self, x: object, out: object, *, stream: object = None) -> None:
        """Writes one value to `out`. A NaN wins."""
        self._reduce("max", x, out, stream)

    def inclusive_sum(self, x: object, out: object, *, stream: object = None) -> None:
        """`out[i]` is the sum of the elements up to `i`, with it."""
        self._call("inclusive_sum", stream, x, _size_of_both(x, out), out)

    def exclusive_sum(self, x: object, out: object, *, stream: object = None) -> None:
        """`out[i]` is the sum of the elements before `i`."""
        self._call("exclusive_sum", stream, x, _size_of_both(x, out), out)

    def select(
        self, x: object, test: object, out: object, count: object, *, stream: object = None
    ) -> None:
        """Copies the elements that pass to the front of `out`, and writes their number to `count`.

        `test` is an array of one-byte flags, or a comparison such as `(">", 0.5)`.
        """
        size = _size_of_both(x, out)
        _require("count", count, 1, _COUNTS)
        if not isinstance(test, tuple):
            _require("test", test, size, ("bool", "uint8", "int8"))
            self._call("select_flagged", stream, x, size, test, out, count)
        elif len(test) == 2 and test[0] in _COMPARISONS:
            self._call("select", stream, x, size, _COMPARISONS[test[0]], test[1], out, count)
        else:
            raise ValueError(f"A comparison is one of {' '.join(_COMPARISONS)}, and a bound.")

    def histogram(self, x: object, counts: object, *, stream: object = None) -> None:
        """Sets `counts[v]` to the number of elements that equal `v`."""
        self._call("histogram", stream, x, _size("x", x), counts, _size("counts", counts, _COUNTS))

    def softmax(self, x: object, out: object, *, stream: object = None) -> None:
        """Along the last axis."""
        self._call("softmax", stream, x, *_rows_and_columns(x, out), out)

    def rms_norm(
        self, x: object, weights: object, epsilon: float, out: object, *, stream: object = None
    ) -> None:
        """`x / sqrt(mean(x * x) + epsilon) * weights` along the last axis. Weights may be None."""
        rows, columns = _rows_and_columns(x, out)
        if weights is not None:
            _require("weights", weights, columns)
        self._call("rms_norm", stream, x, rows, columns, weights, epsilon, out)

    def normalize(self, x: object, epsilon: float, out: object, *, stream: object = None) -> None:
        """All of `x` over its Euclidean norm, or over `epsilon` if that is larger."""
        self._call("normalize", stream, x, _size_of_both(x, out), epsilon, out)

    def _reduce(self, name: str, x: object, out: object, stream: object) -> None:
        size = _size("x", x)
        _require("out", out, 1)
        self._call(name, stream, x, size, out)

    def _call(self, name: str, stream: object, *args: object) -> None:
        device = device_for(args)
        ops = self._on.get(device)
        if ops is None:
            made = _core.Ops((self._client or default_client())._client, device, *self._options)
            ops = self._on.setdefault(device, made)
        ops.call(name, _dtype("x", args[0]), args, stream)
