"""The CUDA driver, for the few calls that other libraries' arrays and streams need."""

import contextlib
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


def _attribute(address: int, number: int) -> int | None:
    value = ctypes.c_int()
    found = attempt("cuPointerGetAttribute", ctypes.byref(value), number, ctypes.c_uint64(address))
    return value.value if found else None


def current_device() -> int:
    """0 if the thread has none, as for the CUDA runtime."""
    device = ctypes.c_int()
    with contextlib.suppress(OSError):  # There is no driver, as the next load will say.
        attempt("cuCtxGetDevice", ctypes.byref(device))
    return device.value


def device_of(address: int, own_device: int) -> int | None:
    """None for the CPU's memory. Managed memory counts as `own_device`'s."""
    is_managed, device_ordinal = 8, 9
    return own_device if _attribute(address, is_managed) else _attribute(address, device_ordinal)


def is_pinned(address: int) -> bool:
    memory_type, host = 2, 1
    return _attribute(address, memory_type) == host
