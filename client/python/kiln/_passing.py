"""Arrays that are passed in another way than as contiguous memory on the GPU."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from kiln import _arrays, _core
from kiln._core import Strided, TensorMap


def strided(array: object) -> Strided:
    """Passes the address of an array with any strides. The kernel must get those in another way."""
    return Strided(array)


def pinned(array: Any) -> _arrays.Borrowed:  # noqa: ANN401
    """Passes an array of PyTorch or NumPy that is in pinned memory on the host."""
    from kiln._driver import is_pinned  # Importing ctypes is slow.

    view = _arrays.view_on_host(array)
    if view is None:
        raise TypeError(f"kiln.pinned takes an array on the CPU, not this {type(array).__name__}.")
    last = view.address + (array.nbytes - 1 if view.is_contiguous else 0)
    if not view.is_empty and not (is_pinned(view.address) and is_pinned(last)):
        raise ValueError(
            "This array's memory is not pinned, so a kernel cannot reach it. Use pin_memory() or "
            "cupyx.empty_pinned."
        )
    return _arrays.Borrowed(view, tuple(array.shape), array.dtype, array.nbytes, owner=array)


def tensor_map(
    array: object,
    box: int | Sequence[int],
    *,
    swizzle: int = 0,
    l2_promotion: int = 0,
    fill_with_nan: bool = False,
) -> TensorMap:
    """The CUtensorMap with which TMA copies a `box` of `array`. kiln::Tiling has the keywords."""
    facts = _core.facts_of(array)
    if facts is None or facts[1] is None:
        raise TypeError(f"A tensor map needs an array on the GPU, not this {type(array).__name__}.")
    shape = _arrays.shape_of(array)
    sides = [operator.index(side) for side in ([box] if isinstance(box, int) else box)]
    strides = () if facts[3] else _arrays.strides_of(array)
    if math.prod(shape) == 0 or min(*sides, *strides, swizzle, l2_promotion) < 0:
        raise ValueError("A tensor map takes no empty array, and no negative size or stride.")
    return TensorMap(array, shape, sides, strides, swizzle, l2_promotion, fill_with_nan)
