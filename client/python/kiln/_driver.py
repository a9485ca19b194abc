"""The CUDA driver, for the few calls that other libraries' arrays and streams need."""

import ctypes
import functools

from kiln._facts import Error


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def attempt(name: str, *arguments: object) -> bool:
    """Whether the call succeeded."""
    return bool(getattr(_library(), name)(*arguments) == 0)


def call(name: str, *arguments: object) -> None:
    if result := getattr(_library(), name)(*arguments):
        raise Error(f"Cannot order a launch: {name} gave CUDA error {result}.", "driver", "")


def is_pending(event: ctypes.c_void_p) -> bool:
    not_ready = 600
    return bool(_library().cuEventQuery(event) == not_ready)


def device_of(address: int, own_device: int) -> int | None:
    """None for the CPU's memory. Managed memory counts as `own_device`'s."""

    def attribute(number: int) -> int | None:
        value = ctypes.c_int()
        found = attempt(
            "cuPointerGetAttribute", ctypes.byref(value), number, ctypes.c_uint64(address)
        )
        return value.value if found else None

    is_managed, device_ordinal = 8, 9
    return own_device if attribute(is_managed) else attribute(device_ordinal)
