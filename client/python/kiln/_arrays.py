"""Other libraries' arrays and streams. It imports none of them: whoever has one has done that."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

DLPACK_GPUS = (2, 13)  # CUDA, and CUDA's managed memory.
LEGACY_STREAM = 1  # The protocols' name for stream 0.
PER_THREAD_STREAM = 2
DTYPE_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}


class View(NamedTuple):
    """As ArrayView in src/arrays.hpp."""

    address: int = 0
    device: int | None = None
    dtype: str = ""
    is_contiguous: bool = True
    is_empty: bool = False
    stream: int | None = None
    is_read_only: bool = False
    is_masked: bool = False
    capsule: object = None
    """DLPack's. It replaces the fields before `stream`."""


ON_THE_CPU = View()


class _Imposed(threading.local):
    stream: int | None = None


imposed = _Imposed()
"""XLA's stream, while it calls an operator. It comes before any library's current stream."""


class Borrowed:
    """An array that Kiln itself describes: one of XLA's buffers, or one in pinned memory."""

    def __init__(
        self, view: View, shape: tuple[int, ...], dtype: object, nbytes: int, owner: object = None
    ) -> None:
        self.shape, self.dtype, self.nbytes, self.ndim = shape, dtype, nbytes, len(shape)
        self._view, self._owner = view, owner


def library_of(kind: type) -> str:
    """The library of an array's type, if that is "torch" or "jax"."""
    torch = sys.modules.get("torch")
    if torch is not None and issubclass(kind, torch.Tensor):
        return "torch"
    return "jax" if kind.__module__.partition(".")[0] in ("jax", "jaxlib") else ""


def cupy_stream_getter(kind: type) -> Callable[[int], object] | None:
    """None unless `kind` is CuPy's array, with the attributes that src/arrays.cpp reads."""
    cupy = sys.modules.get("cupy")
    if cupy is None or not issubclass(kind, cupy.ndarray) or not hasattr(kind, "_c_contiguous"):
        return None
    if int(cupy.__version__.partition(".")[0]) < 13:  # Its getter takes no device.
        return None
    getter: Callable[[int], object] = cupy.cuda.get_current_stream
    return getter


def describe(array: Any, stream: int | None, own_device: int) -> View | None:  # noqa: ANN401
    """None for what is no array. `stream` is the launch's, if that was given."""
    if isinstance(array, Borrowed):
        if array._owner is None:
            return array._view
        if view_on_host(array._owner) != array._view:
            raise ValueError("This array has moved or changed since kiln.pinned. Call that again.")
        return array._view._replace(device=own_device)
    library = library_of(type(array))
    if library == "torch":
        # Its __cuda_array_interface__ names no stream, and refuses a tensor that needs a gradient.
        if not array.is_cuda:
            return ON_THE_CPU
        current = sys.modules["torch"].cuda.current_stream(array.device).cuda_stream
        return view_of_tensor(array)._replace(device=array.get_device(), stream=current)

    if not hasattr(array, "__dlpack_device__"):
        interface = getattr(array, "__cuda_array_interface__", None)
        return None if interface is None else _view_on_gpu(interface, own_device)
    if array.__dlpack_device__()[0] not in DLPACK_GPUS:
        return ON_THE_CPU

    interface = None
    with contextlib.suppress(
        Exception
    ):  # Each library has its own, for a dtype with no name there.
        interface = array.__cuda_array_interface__
    view = View() if interface is None else _view_on_gpu(interface, own_device)
    if library == "jax":  # Its arrays are immutable, though its DLPack does not say so.
        view = view._replace(is_read_only=True)
    # Without a stream in the interface, only DLPack orders the work.
    if interface is None or "stream" not in interface:
        return view._replace(capsule=_capsule_of(array, stream))
    # To the interface, bfloat16 and float8 are plain bytes. So is a struct, which DLPack refuses.
    if view.dtype[1:] in ("V1", "V2"):
        with contextlib.suppress(BufferError, TypeError, ValueError):
            known = LEGACY_STREAM if view.stream is None else view.stream
            return view._replace(capsule=_capsule_of(array, known if stream is None else stream))
    return view


def _capsule_of(array: Any, stream: int | None) -> object:  # noqa: ANN401
    try:
        return array.__dlpack__(stream=stream or LEGACY_STREAM, max_version=(1, 1))
    except TypeError:  # It is older than DLPack 1.0, the first that can say "read-only".
        return array.__dlpack__(stream=stream or LEGACY_STREAM)


def view_of_tensor(tensor: Any) -> View:  # noqa: ANN401
    """With no device and no stream."""
    dtype = str(tensor.dtype).removeprefix("torch.")
    return View(tensor.data_ptr(), None, dtype, tensor.is_contiguous(), tensor.numel() == 0)


def view_on_host(array: Any) -> View | None:  # noqa: ANN401
    """Of an array of PyTorch or NumPy that is on the CPU."""
    if library_of(type(array)) == "torch" and array.is_cpu:
        if array.is_neg() or array.is_conj():
            raise ValueError("The memory of a negated or conjugated view has other values.")
        return view_of_tensor(array)
    interface = getattr(array, "__array_interface__", None)
    return None if interface is None else view_of_interface(interface)


def _view_on_gpu(interface: Mapping[str, Any], own_device: int) -> View:
    from kiln._driver import device_of  # Importing ctypes is slow, and most programs never need it.

    view = view_of_interface(interface)
    return view._replace(device=device_of(view.address, own_device) if view.address else own_device)


def view_of_interface(interface: Mapping[str, Any]) -> View:
    """Of CUDA's array interface or of NumPy's, with no device."""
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
    (address, is_read_only), is_empty = interface["data"], 0 in interface["shape"]
    return View(
        address,
        None,
        dtype,
        in_order or is_empty,
        is_empty,
        interface.get("stream"),
        bool(is_read_only),
        interface.get("mask") is not None,
    )


def shape_of(array: Any) -> tuple[int, ...]:  # noqa: ANN401
    if hasattr(array, "shape"):
        return tuple(array.shape)
    if hasattr(array, "__cuda_array_interface__"):
        return tuple(array.__cuda_array_interface__["shape"])
    raise TypeError(f"Kiln cannot tell the shape of this {type(array).__name__}.")


def strides_of(array: Any) -> tuple[int, ...]:  # noqa: ANN401
    """In elements, for an array that is not contiguous."""
    if library_of(type(array)) == "torch":
        return tuple(array.stride())
    if interface := getattr(array, "__cuda_array_interface__", None):
        size = int(interface["typestr"][2:])
        if all(stride % size == 0 for stride in interface["strides"]):
            return tuple(stride // size for stride in interface["strides"])
    raise TypeError(f"Kiln cannot tell the strides of this {type(array).__name__} in elements.")


def current_streams(device: int) -> set[int]:
    """Those of PyTorch and CuPy, if they are in use."""
    if imposed.stream is not None:
        return {imposed.stream}
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    streams: set[int] = set()
    if torch is not None and torch.cuda.is_initialized():
        streams.add(torch.cuda.current_stream(device).cuda_stream)
    if cupy is not None:
        with cupy.cuda.Device(device):
            streams.add(cupy.cuda.get_current_stream().ptr)
    return streams


def current_stream(device: int) -> int:
    """That of PyTorch or CuPy, if either is in use and has left the default stream."""
    in_use = current_streams(device)
    streams = in_use - {0, LEGACY_STREAM}
    if len(streams) > 1:
        raise ValueError("PyTorch and CuPy are on different streams. Name one with stream=.")
    if streams:
        return streams.pop()
    if in_use or "cuda.bindings" not in sys.modules:
        return 0
    is_per_thread = os.environ.get("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM", "") not in (
        "",
        "0",
    )
    return PER_THREAD_STREAM if is_per_thread else 0


def stream_handle(stream: Any) -> int:  # noqa: ANN401
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        return int((protocol() if callable(protocol) else protocol)[1])
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if type(handle) is not int or handle < 0:
        raise TypeError(f"stream must be a stream or its handle, not {stream!r}.")
    return handle
