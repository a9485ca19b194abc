"""Other libraries' arrays and streams. It imports none of them: whoever has one has done that."""

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

DLPACK_GPUS = (2, 13)  # CUDA, and CUDA's managed memory.
LEGACY_STREAM = 1  # The protocols' name for stream 0.
DTYPE_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}


class View(NamedTuple):
    """As ArrayView in src/arrays.hpp."""

    address: int
    device: int | None
    dtype: str
    is_contiguous: bool
    is_empty: bool
    stream: int | None


ON_THE_CPU = View(0, None, "", True, False, None)


def cupy_stream_getter(kind: type) -> Callable[[int], object] | None:
    """None unless `kind` is CuPy's array, with the attributes that src/arrays.cpp reads."""
    cupy = sys.modules.get("cupy")
    if cupy is None or not issubclass(kind, cupy.ndarray) or not hasattr(kind, "_c_contiguous"):
        return None
    if int(cupy.__version__.partition(".")[0]) < 13:  # Its getter takes no device.
        return None
    getter: Callable[[int], object] = cupy.cuda.get_current_stream
    return getter


def describe(array: Any, stream: int | None, own_device: int) -> object:  # noqa: ANN401
    """A View, a DLPack capsule, or None for what is no array."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor):
        # Its __cuda_array_interface__ names no stream, and refuses a tensor that needs a gradient.
        if not array.is_cuda:
            return ON_THE_CPU
        dtype = str(array.dtype).removeprefix("torch.")
        current = torch.cuda.current_stream(array.device).cuda_stream
        layout = array.is_contiguous(), array.numel() == 0
        return View(array.data_ptr(), array.get_device(), dtype, *layout, current)

    has_dlpack = hasattr(array, "__dlpack_device__")
    if has_dlpack and array.__dlpack_device__()[0] not in DLPACK_GPUS:
        return ON_THE_CPU
    interface = getattr(array, "__cuda_array_interface__", None)
    # That interface has no name for bfloat16, and without a stream only DLPack orders the work.
    if has_dlpack and (interface is None or "stream" not in interface):
        return array.__dlpack__(stream=stream or LEGACY_STREAM)
    return None if interface is None else _view_of_interface(interface, own_device)


def _view_of_interface(interface: Mapping[str, Any], own_device: int) -> View:
    order, kind, size = (
        interface["typestr"][0],
        interface["typestr"][1],
        int(interface["typestr"][2:]),
    )
    dtype = interface["typestr"]
    if order != ">" and (kind == "b" or kind in DTYPE_KINDS):
        dtype = "bool" if kind == "b" else f"{DTYPE_KINDS[kind]}{8 * size}"

    in_order = True
    for length, stride in zip(
        interface["shape"][::-1], (interface.get("strides") or ())[::-1], strict=False
    ):
        in_order &= length == 1 or stride == size
        size *= length
    address, is_empty = interface["data"][0], 0 in interface["shape"]
    device = _device_of(address, own_device) if address else own_device
    return View(address, device, dtype, in_order or is_empty, is_empty, interface.get("stream"))


@functools.cache
def _driver() -> Any:  # noqa: ANN401
    import ctypes

    return ctypes.CDLL("libcuda.so.1")


def _device_of(address: int, own_device: int) -> int | None:
    import ctypes

    def attribute(number: int) -> int | None:
        value = ctypes.c_int()
        failed = _driver().cuPointerGetAttribute(
            ctypes.byref(value), number, ctypes.c_uint64(address)
        )
        return None if failed else value.value

    is_managed, device_ordinal = 8, 9
    return own_device if attribute(is_managed) else attribute(device_ordinal)


def current_stream(device: int) -> int:
    """That of PyTorch or CuPy, if either is in use and has left the default stream."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    streams: set[int] = set()
    if torch is not None and torch.cuda.is_initialized():
        streams.add(torch.cuda.current_stream(device).cuda_stream)
    if cupy is not None:
        with cupy.cuda.Device(device):
            streams.add(cupy.cuda.get_current_stream().ptr)
    streams -= {0, LEGACY_STREAM}
    if len(streams) > 1:
        raise ValueError("PyTorch and CuPy are on different streams. Name one with stream=.")
    return streams.pop() if streams else 0


def stream_handle(stream: Any) -> int:  # noqa: ANN401
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        return int((protocol() if callable(protocol) else protocol)[1])
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if type(handle) is not int or handle < 0:
        raise TypeError(f"stream must be a stream or its handle, not {stream!r}.")
    return handle
