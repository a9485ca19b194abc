"""Spaces, keys and decisions, as Python spells them. src/tuner.cpp calls some of this."""

import functools
import math
import numbers
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from kiln import _arrays
from kiln._core import Kernel

Config = dict[str, int | str]
Space = Mapping[str, Iterable[int | str]] | Iterable[Mapping[str, int | str]]
Shape = int | str | tuple[int | str, ...] | None


@dataclass(frozen=True)
class Trial:
    """What became of one configuration in a search."""

    config: Config
    outcome: str
    """A name from kiln::Trial::Outcome, such as "timed" or "mismatched"."""
    microseconds: float
    runs: int
    detail: str


@dataclass(frozen=True)
class Tuned:
    """The decision for one key. kiln::Tuned describes the fields."""

    kernel: Kernel = field(repr=False)
    config: Config
    microseconds: float
    key: str
    searched_here: bool
    _trials: Callable[[], list[Trial]] = field(repr=False, compare=False)

    @functools.cached_property
    def trials(self) -> list[Trial]:
        return self._trials()


def bucket(size: int) -> int:
    """The least power of two that is not below `size`, so that near sizes share a key."""
    return 1 << (size - 1).bit_length() if size > 1 else 1


def _value_text(name: object, value: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"A parameter's name must be a string, not {name!r}.")
    if isinstance(value, str):
        return value
    if not isinstance(value, (int, numbers.Integral)):
        raise TypeError(f"A value of {name} must be an integer or a string, not {value!r}.")
    return str(int(value))


def parameters_of(space: Space) -> list[tuple[str, list[str]]]:
    """Those of a mapping from each name to its values."""
    parameters = []
    for name, values in space.items() if isinstance(space, Mapping) else ():
        if isinstance(values, (str, set, frozenset)) or not isinstance(values, Iterable):
            raise TypeError(f"{name} takes a list of values, not {values!r}.")
        parameters.append((name, [_value_text(name, value) for value in values]))
    return parameters


def configs_of(space: Space) -> list[list[tuple[str, str]]]:
    """Those of a list of configurations."""
    configs = []
    if not isinstance(space, Iterable):
        raise TypeError(f"A space is a dict of lists, or a list of dicts, not {space!r}.")
    for config in () if isinstance(space, Mapping) else space:
        if not isinstance(config, Mapping):
            raise TypeError(f"A space is a dict of lists, or a list of dicts, and has {config!r}.")
        configs.append([(name, _value_text(name, value)) for name, value in config.items()])
    return configs


def shape_text(name: str, shape: Shape) -> str:
    if shape is None:
        return ""
    sides = shape if isinstance(shape, (tuple, list)) else (shape,)
    if any(isinstance(side, int) and side < 0 for side in sides):
        raise ValueError(f"{name} cannot be negative, and is {shape!r}.")
    return ", ".join(_value_text(name, side) for side in sides)


def key_text(item: object) -> str:
    """Text that is the same in every process. That of most objects is not."""
    if isinstance(item, numbers.Integral):
        return str(int(item))
    if isinstance(item, (tuple, list)):
        return f"({' '.join(key_text(each) for each in item)})"
    if (
        item is None
        or isinstance(item, (str, numbers.Real))
        or "dtype" in type(item).__name__.lower()
    ):
        return str(item).removeprefix("torch.")
    raise TypeError(f"A key holds numbers, strings, shapes and dtypes, not {type(item).__name__}.")


def byte_count(array: Any, dtype: str, is_contiguous: bool) -> int:  # noqa: ANN401
    """From the first element to the end of the last, with any gaps."""
    if not is_contiguous:
        shape, strides = _arrays.shape_of(array), _arrays.strides_of(array)
        if min(strides) < 0:
            raise ValueError("A tuner takes no output with a negative stride.")
        last = sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
        return (last + 1) * (byte_count(array, dtype, True) // math.prod(shape))
    if hasattr(array, "nbytes"):
        return int(array.nbytes)
    if interface := getattr(array, "__cuda_array_interface__", None):
        return int(math.prod(interface["shape"]) * int(interface["typestr"][2:]))
    bits = re.search(r"\d+", dtype)
    return int(math.prod(array.shape) * (int(bits[0]) if bits else 8) // 8)


def host_bytes(array: Any) -> bytes:  # noqa: ANN401
    if not hasattr(array, "tobytes") or not hasattr(array, "dtype"):
        kind = type(array).__name__
        raise TypeError(f"A reference gives NumPy arrays or arrays on the GPU, not this {kind}.")
    return bytes(array.tobytes())


def warn_of_mismatches(tuned: Tuned) -> None:
    """A wrong configuration is most likely a bug in the kernel."""
    wrong = [trial for trial in tuned.trials if trial.outcome == "mismatched"]
    if wrong:
        warnings.warn(
            f"Tuning {tuned.kernel.info.name} skipped {len(wrong)} of {len(tuned.trials)} "
            f"configurations for wrong results, such as {wrong[0].config}: {wrong[0].detail} "
            f"See them all with: kiln tune ls {tuned.key[:12]}",
            stacklevel=2,
        )
