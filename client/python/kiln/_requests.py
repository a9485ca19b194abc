"""Requests, as Python spells them."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar, cast

from kiln import _core, _torch_headers, _tuning
from kiln._core import Source
from kiln._facts import Artifact, Error

Path = str | os.PathLike[str]
What = Path | Source
Linked = Path | Source | Artifact | bytes
Answer = TypeVar("Answer")


class RequestOptions(TypedDict, total=False):
    """The keywords that every request takes. They are kiln::Request's fields. None is unset."""

    target: str
    include_dirs: Sequence[Path]
    defines: Mapping[str, object] | Sequence[str]
    flags: Sequence[str]
    without: Sequence[str]
    toolchain: str
    timeout: float | None
    prune: bool
    strict: bool
    compiler: str
    link: Sequence[Linked]
    lto: bool
    emit: str


Wanted = What | tuple[What, str | None] | tuple[What, str | None, RequestOptions]


class TuneOptions(RequestOptions, total=False):
    """The further keywords of `autotune`: the fields of kiln::Space and kiln::TuneOptions."""

    space: _tuning.Space
    restrictions: Sequence[str]
    block: _tuning.Shape
    cluster: _tuning.Shape
    shared_bytes: int | str
    budget: float
    run_limit: float
    tolerance: float | None
    cold_cache: bool
    progress: bool


_SCALARS: dict[str, tuple[tuple[type, ...], str]] = {
    "target": ((str,), "a string such as 'sm_90a'"),
    "toolchain": ((str,), "a string such as '12.9'"),
    "timeout": ((int, float), "seconds"),
    "prune": ((bool,), "True or False"),
    "strict": ((bool,), "True or False"),
    "compiler": ((str,), "'auto', 'nvrtc' or 'nvcc'"),
    "lto": ((bool,), "True or False"),
    "emit": ((str,), "'code', 'ltoir' or 'relocatable'"),
}


_TUNING_SCALARS: dict[str, tuple[tuple[type, ...], str]] = {
    "budget": ((int, float), "seconds"),
    "run_limit": ((int, float), "seconds"),
    "tolerance": ((int, float), "a number"),
    "cold_cache": ((bool,), "True or False"),
    "progress": ((bool,), "True or False"),
}
_SHAPES = ("block", "cluster", "shared_bytes")


def _scalar(name: str, value: object) -> object:
    kinds, words = _SCALARS.get(name) or _TUNING_SCALARS[name]
    if not isinstance(value, kinds):
        raise TypeError(f"{name} takes {words}, not {value!r}.")
    return value


def _refuse_unknown(options: Iterable[str], known: Collection[str]) -> None:
    for name in options:
        if name not in known:
            raise TypeError(
                f"There is no option '{name}'. Kernels follow the source, and then "
                f"{', '.join(known)}."
            )


def _definition(name: str, value: object) -> str:
    if value is None:
        return name
    return f"{name}={int(value) if isinstance(value, bool) else value}"


def listed(name: str, values: object, kinds: tuple[type, ...] = (str,)) -> list[Any]:
    if isinstance(values, (str, os.PathLike)) or not isinstance(values, Iterable):
        raise TypeError(f"{name} takes a list, as in {name}=[{values!r}].")
    items = list(values)
    for value in items:
        if not isinstance(value, kinds):
            raise TypeError(f"Each of {name} must be a string, not {value!r}.")
    return items


def _refuse_code(path: str) -> None:
    if "\n" in path or "__global__" in path or "__device__" in path:
        raise ValueError("A string names a file or a kernel. For code, use kiln.Source.text.")


def _linked(what: object) -> Source:
    if isinstance(what, Source):
        return what
    if isinstance(what, (Artifact, bytes, bytearray, memoryview)):
        return Source.object(what.code if isinstance(what, Artifact) else bytes(what))
    if not isinstance(what, (str, os.PathLike)):
        raise TypeError(
            f"Each of link must be a path, a Source, an Artifact or bytes, not {what!r}."
        )
    _refuse_code(str(what))
    return Source.file(what)


def _option(name: str, value: object) -> object:
    if name == "link":
        if isinstance(value, bytes):
            raise TypeError("link takes a list, as in link=[code].")
        return [_linked(each) for each in listed(name, value, (object,))]
    if name == "defines" and isinstance(value, Mapping):
        return [_definition(*each) for each in value.items()]
    if name in ("include_dirs", "defines", "flags", "without"):
        return listed(name, value, (str, os.PathLike) if name == "include_dirs" else (str,))
    return _scalar(name, value)


def checked(options: RequestOptions) -> RequestOptions:
    """A copy that shares no list with the caller, and that can be read twice."""
    _refuse_unknown(options, RequestOptions.__annotations__)
    given = {name: _option(name, value) for name, value in options.items() if value is not None}
    return cast("RequestOptions", given)


def request_of(what: What, kernels: Sequence[str], options: RequestOptions) -> _core.Request:
    """`options` are checked."""
    for kernel in kernels:
        if not isinstance(kernel, str):
            raise TypeError(f"Each kernel is an argument of its own, and a string, not {kernel!r}.")
    if isinstance(what, str):
        _refuse_code(what)
        what = Source._file_or_library(what)
    elif not isinstance(what, Source):
        what = Source.file(what)
    return _core.Request(what, kernels, **options)


def _with_torch(options: RequestOptions) -> RequestOptions:
    folders = [*options.get("include_dirs", ()), *_torch_headers.folders()]
    return {**options, "include_dirs": folders}


def ask(
    call: Callable[[_core.Request], Answer],
    what: What,
    kernels: Sequence[str],
    options: RequestOptions,
) -> Answer:
    """Asks again with PyTorch's include folders if the source turns out to need them."""
    options = checked(options)
    try:
        return call(request_of(what, kernels, options))
    except Error as error:
        if not _torch_headers.may_be_lacking(error) or not _torch_headers.folders():
            raise
        first = error
    try:
        return call(request_of(what, kernels, _with_torch(options)))
    except Error as error:
        # A snapshot and a library's kernel take no include folders.
        if error.code in ("not_found", "invalid_argument"):
            raise first from None
        raise


def request_once(source: What, kernels: Sequence[str], options: RequestOptions) -> _core.Request:
    """For a call that cannot ask again, as `ask` does."""
    options = checked(options)
    if isinstance(source, (str, os.PathLike)) and _torch_headers.are_included_by(source):
        options = _with_torch(options)
    return request_of(source, kernels, options)


def working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:  # It has been removed, which only a relative path would mind.
        return ""


def parts_of(wanted: Any) -> tuple[What, str | None, RequestOptions]:  # noqa: ANN401
    parts = wanted if isinstance(wanted, (tuple, list)) else (wanted,)
    own: Any = parts[2] if len(parts) == 3 else {}
    if not 1 <= len(parts) <= 3 or not isinstance(own, dict):
        raise TypeError(f"A request is (source, expression, options), not {wanted!r}.")
    return parts[0], (*parts, None)[1], cast("RequestOptions", own)


def for_tuner(
    source: What, kernels: Sequence[str], options: TuneOptions
) -> tuple[_core.Request, dict[str, object]]:
    """With the keywords of Tuner._of."""
    _refuse_unknown(options, TuneOptions.__annotations__)
    given: Any = {name: value for name, value in options.items() if value is not None}
    space = given.pop("space", {})
    tuning = {
        "parameters": _tuning.parameters_of(space),
        "configs": _tuning.configs_of(space),
        "restrictions": listed("restrictions", given.pop("restrictions", ())),
        **{name: _tuning.shape_text(name, given.pop(name, None)) for name in _SHAPES},
        **{name: _scalar(name, given.pop(name)) for name in _TUNING_SCALARS if name in given},
    }
    return request_once(source, kernels, given), tuning
