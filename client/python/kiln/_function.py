"""Kernels whose template arguments and GPU follow from the arguments of each launch."""

import numbers
import string
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from kiln import _core
from kiln._core import Kernel

_CTYPES = {
    "bool": "bool",
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "short",
    "uint16": "unsigned short",
    "int32": "int",
    "uint32": "unsigned int",
    "int64": "long",
    "uint64": "unsigned long",
    "float16": "__half",
    "bfloat16": "__nv_bfloat16",
    "float32": "float",
    "float64": "double",
    "float8_e4m3fn": "__nv_fp8_e4m3",
    "float8_e5m2": "__nv_fp8_e5m2",
    "complex64": "cuda::std::complex<float>",
    "complex128": "cuda::std::complex<double>",
}


def name_of(dtype: object) -> str:
    """Such as "float32", for a dtype of PyTorch, NumPy, CuPy or JAX, or for that name."""
    return str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")


def ctype(dtype: object) -> str:
    """The C++ type for a dtype of PyTorch, NumPy, CuPy or JAX, or for its name."""
    name = name_of(dtype)
    if name not in _CTYPES:
        raise TypeError(f"Kiln knows no C++ type for {dtype!r}. It knows {', '.join(_CTYPES)}.")
    return _CTYPES[name]


def _spelled(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, numbers.Integral):
        return str(int(value))
    return value if isinstance(value, str) else ctype(value)


def device_for(args: Iterable[object]) -> int:
    """That of the first array that belongs to one GPU, or else the current one."""
    if (device := _device_among(args)) is not None:
        return device
    from kiln._driver import current_device  # Importing ctypes is slow.

    return current_device()


def _device_among(values: Iterable[object]) -> int | None:
    for value in values:
        if isinstance(value, (int, float)) or value is None:
            continue
        if isinstance(value, (dict, list, tuple)):
            device = _device_among(value.values() if isinstance(value, dict) else value)
        else:
            facts = _core.facts_of(value)
            device = facts and facts[1]
        if device is not None and device >= 0:
            return device
    return None


class Function:
    """A kernel that is compiled and loaded for the dtypes and the GPU of its arguments.

    In its expression, `{0}` stands for the dtype of the first argument, and `{N}` for the value of
    the keyword `N`: an integer, a bool, a dtype, or C++ text.
    """

    def __init__(self, load: Callable[[str, int], Kernel], expression: str) -> None:
        fields = {field for _, field, _, _ in string.Formatter().parse(expression)} - {None}
        self._places = sorted(int(field) for field in fields if field and field.isdecimal())
        self._keywords = sorted(field for field in fields if field and field.isidentifier())
        if len(self._places) + len(self._keywords) < len(fields):
            raise ValueError(
                f"Each {{}} in {expression!r} must hold an argument's place, from 0, or a name."
            )
        self._load, self._expression = load, expression
        self._kernels: dict[tuple[object, ...], Kernel] = {}

    def kernel(self, args: Sequence[object], **keywords: object) -> Kernel:
        """The kernel that `launch` would use."""
        kernel = self._choose(args, keywords)
        if keywords:
            raise TypeError(f"{self._expression!r} has no {{{next(iter(keywords))}}}.")
        return kernel

    def launch(
        self,
        grid: int | Sequence[int],
        block: int | Sequence[int] | None = None,
        args: tuple[object, ...] | list[object] = (),
        **keywords: Any,  # noqa: ANN401
    ) -> None:
        """As Kernel.launch. It also takes the expression's keywords."""
        if not isinstance(args, (tuple, list)):
            raise TypeError("args must be a tuple or a list. One argument is written (x,).")
        self._choose(args, keywords).launch(grid, block, args, **keywords)

    def _choose(self, args: Sequence[object], keywords: dict[str, object]) -> Kernel:
        """Takes the expression's own out of `keywords`. It is on the way of every launch."""
        key: list[Any] = []
        try:
            for place in self._places:
                key += _core.facts_of(args[place])[1:3]  # type: ignore[index]
        except (IndexError, TypeError):
            raise TypeError(f"{self._expression!r} needs an array as args[{place}].") from None
        device = key[0] if key and key[0] != -1 else device_for(args)
        for name in self._keywords:
            key.append(self._take(name, keywords))
        return self._kernels.get((device, *key)) or self._make(device, key)

    def _make(self, device: int, key: list[Any]) -> Kernel:
        """`key` has a device and a dtype for each place, and then each keyword's text."""
        types = {}
        for place, own_device, dtype in zip(self._places, key[::2], key[1::2], strict=False):
            if own_device is None:
                raise ValueError(f"args[{place}] is on the CPU, and a kernel needs it on the GPU.")
            types[place] = ctype(dtype)
        values = dict(zip(self._keywords, key[2 * len(types) :], strict=True))
        by_place = map(types.get, range(max(types, default=-1) + 1))
        kernel = self._load(self._expression.format(*by_place, **values), device)
        self._kernels[device, *key] = kernel
        return kernel

    def _take(self, name: str, keywords: dict[str, object]) -> str:
        if name not in keywords:
            raise TypeError(f"{self._expression!r} needs the keyword {name}.")
        return _spelled(keywords.pop(name))
