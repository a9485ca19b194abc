"""The part of XLA's foreign function interface that an operator needs, as c_api.h has it."""

import ctypes
import traceback
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any, NamedTuple

_NEWEST_VERSION = (0, 4)  # These structs are the same in all up to this one.
_METADATA = 1
_UNKNOWN_ERROR = 2
_DTYPES = {
    1: "bool",
    2: "int8",
    3: "int16",
    4: "int32",
    5: "int64",
    6: "uint8",
    7: "uint16",
    8: "uint32",
    9: "uint64",
    10: "float16",
    11: "float32",
    12: "float64",
    15: "complex64",
    16: "bfloat16",
    18: "complex128",
    19: "float8_e5m2",
    20: "float8_e4m3fn",
    33: "float8_e8m0fnu",
}


class Buffer(NamedTuple):
    """A row-major array on the GPU."""

    address: int
    shape: tuple[int, ...]
    dtype: str


def _struct(**fields: object) -> Any:  # noqa: ANN401
    return type("Struct", (ctypes.Structure,), {"_fields_": list(fields.items())})


def _sized(**fields: object) -> Any:  # noqa: ANN401
    return _struct(struct_size=c_size_t, extension=c_void_p, **fields)


_Version = _sized(major=c_int, minor=c_int)
_Metadata = _struct(struct_size=c_size_t, version=_Version)
_Extension = _struct(struct_size=c_size_t, type=c_int, next=c_void_p, metadata=POINTER(_Metadata))
_ErrorArguments = _sized(message=c_char_p, code=c_int)
_StreamArguments = _sized(context=c_void_p, stream=c_void_p)
_Api = _sized(
    version=_Version,
    internal=c_void_p,
    create_error=ctypes.CFUNCTYPE(c_void_p, POINTER(_ErrorArguments)),
    unused=c_void_p * 3,
    get_stream=ctypes.CFUNCTYPE(c_void_p, POINTER(_StreamArguments)),
)
_Buffer = _sized(dtype=c_int, data=c_void_p, rank=c_int64, dims=POINTER(c_int64))
_Buffers = _sized(count=c_int64, types=c_void_p, items=POINTER(POINTER(_Buffer)))
_Text = _struct(data=c_void_p, size=c_size_t)
_Texts = _sized(count=c_int64, types=c_void_p, names=c_void_p, items=POINTER(POINTER(_Text)))
_Frame = _sized(
    api=POINTER(_Api),
    context=c_void_p,
    stage=c_int,
    operands=_Buffers,
    results=_Buffers,
    attributes=_Texts,
)


def _buffers(all_of_them: Any) -> list[Buffer]:  # noqa: ANN401
    buffers = []
    for pointer in all_of_them.items[: all_of_them.count]:
        raw = pointer.contents
        if raw.dtype not in _DTYPES:
            raise TypeError(f"An operator's arrays hold one of {', '.join(_DTYPES.values())}.")
        buffers.append(Buffer(raw.data or 0, tuple(raw.dims[: raw.rank]), _DTYPES[raw.dtype]))
    return buffers


def handler_for(run: Callable[[str, list[Buffer], list[Buffer], int], None]) -> Any:  # noqa: ANN401
    """A C function that calls `run` with its one attribute, its operands, results and stream."""

    def handle(pointer: Any) -> object:  # noqa: ANN401
        frame = pointer.contents
        api = frame.api.contents
        if (
            frame.extension
            and (extension := _Extension.from_address(frame.extension)).type == _METADATA
        ):
            version = extension.metadata.contents.version
            version.struct_size = ctypes.sizeof(_Version)
            version.major, version.minor = min(
                _NEWEST_VERSION, (api.version.major, api.version.minor)
            )
            return None
        asked = _StreamArguments(ctypes.sizeof(_StreamArguments), None, frame.context)
        if error := api.get_stream(asked):
            return error
        try:
            text = frame.attributes.items[0].contents
            call = ctypes.string_at(text.data, text.size).decode()
            run(call, _buffers(frame.operands), _buffers(frame.results), asked.stream or 0)
        except BaseException:  # ctypes would drop it, and XLA would use unwritten results.
            message = traceback.format_exc().encode(errors="replace")
            size = ctypes.sizeof(_ErrorArguments)
            return api.create_error(_ErrorArguments(size, None, message, _UNKNOWN_ERROR))
        return None

    return ctypes.CFUNCTYPE(c_void_p, POINTER(_Frame))(handle)
