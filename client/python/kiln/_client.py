"""Requests, as Python spells them."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar, Unpack

from kiln import _core, _torch_headers
from kiln._core import Kernel, Module, Source
from kiln._facts import Artifact, Error

Path = str | os.PathLike[str]
What = Path | Source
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


_SCALARS: dict[str, tuple[tuple[type, ...], str]] = {
    "target": ((str,), "a string such as 'sm_90a'"),
    "toolchain": ((str,), "a string such as '12.9'"),
    "timeout": ((int, float), "seconds"),
    "prune": ((bool,), "True or False"),
    "strict": ((bool,), "True or False"),
    "compiler": ((str,), "'auto', 'nvrtc' or 'nvcc'"),
}


def _definition(name: str, value: object) -> str:
    if value is None:
        return name
    return f"{name}={int(value) if isinstance(value, bool) else value}"


def _listed(name: str, values: object, kinds: tuple[type, ...] = (str,)) -> list[Any]:
    if isinstance(values, (str, os.PathLike)) or not isinstance(values, Iterable):
        raise TypeError(f"{name} takes a list, as in {name}=[{values!r}].")
    listed = list(values)
    for value in listed:
        if not isinstance(value, kinds):
            raise TypeError(f"Each of {name} must be a string, not {value!r}.")
    return listed


def _option(name: str, value: object) -> object:
    if name == "defines" and isinstance(value, Mapping):
        return [_definition(*each) for each in value.items()]
    if name in ("include_dirs", "defines", "flags", "without"):
        return _listed(name, value, (str, os.PathLike) if name == "include_dirs" else (str,))
    if name not in _SCALARS:
        known = ", ".join(RequestOptions.__annotations__)
        raise TypeError(
            f"There is no option '{name}'. Kernels follow the source, and then {known}."
        )
    kinds, words = _SCALARS[name]
    if not isinstance(value, kinds):
        raise TypeError(f"{name} takes {words}, not {value!r}.")
    return value


def _request(what: What, kernels: Sequence[str], options: RequestOptions) -> _core.Request:
    given = {name: _option(name, value) for name, value in options.items() if value is not None}
    for kernel in kernels:
        if not isinstance(kernel, str):
            raise TypeError(f"Each kernel is an argument of its own, and a string, not {kernel!r}.")
    if isinstance(what, str):
        if "\n" in what or "__global__" in what:
            raise ValueError("A string names a file or a kernel. For code, use kiln.Source.text.")
        what = Source._file_or_library(what)
    elif not isinstance(what, Source):
        what = Source.file(what)
    return _core.Request(what, kernels, **given)


def _with_torch(options: RequestOptions) -> RequestOptions:
    given = _listed("include_dirs", options.get("include_dirs") or (), (str, os.PathLike))
    return {**options, "include_dirs": [*given, *_torch_headers.folders()]}


def _ask(
    call: Callable[[_core.Request], Answer],
    what: What,
    kernels: Sequence[str],
    options: RequestOptions,
) -> Answer:
    """Asks again with PyTorch's include folders if the source turns out to need them."""
    try:
        return call(_request(what, kernels, options))
    except Error as error:
        if not _torch_headers.may_be_lacking(error) or not _torch_headers.folders():
            raise
        first = error
    try:
        return call(_request(what, kernels, _with_torch(options)))
    except Error as error:
        # A snapshot and a library's kernel take no include folders.
        if error.code in ("not_found", "invalid_argument"):
            raise first from None
        raise


class Client:
    """The way to a daemon. What is left out comes from the KILN_* variables.

    Threads can share one, and it reconnects after a fork. Its calls release the GIL while they
    wait, and Ctrl-C interrupts them.
    """

    def __init__(
        self,
        *,
        socket: Path | None = None,
        libraries: Sequence[Path] = (),
        autostart: bool | None = None,
        timeout: float | None = None,
        connect_timeout: float | None = None,
        daemon_user: str = "",
    ) -> None:
        folders = _listed("libraries", libraries, (str, os.PathLike))
        self._client = _core.Client(
            socket, folders, autostart, timeout, connect_timeout, daemon_user
        )

    def kernel(
        self,
        source: What,
        expression: str | None = None,
        *,
        device: int | None = None,
        **options: Unpack[RequestOptions],
    ) -> Kernel:
        """One kernel, loaded on `device` or the current one. With no expression, the only one."""
        kernels = [expression] if expression else []
        return _ask(lambda request: self._client.kernel(request, device), source, kernels, options)

    def load(
        self,
        source: What,
        *kernels: str,
        device: int | None = None,
        **options: Unpack[RequestOptions],
    ) -> Module:
        """A new module on every call, whose variables are its own."""
        return _ask(lambda request: self._client.load(request, device), source, kernels, options)

    def compile(self, source: What, *kernels: str, **options: Unpack[RequestOptions]) -> Artifact:
        """Code and facts. With a target it needs no GPU, and it never initialises CUDA."""
        return _ask(self._client.compile, source, kernels, options)

    def prefetch(self, source: What, *kernels: str, **options: Unpack[RequestOptions]) -> None:
        """Has the daemon start on a compile, and returns at once."""
        if isinstance(source, (str, os.PathLike)) and _torch_headers.are_included_by(source):
            options = _with_torch(options)
        self._client.prefetch(_request(source, kernels, options))


@functools.cache
def _default_client() -> Client:
    return Client()


def kernel(
    source: What,
    expression: str | None = None,
    *,
    device: int | None = None,
    **options: Unpack[RequestOptions],
) -> Kernel:
    """As Client.kernel, on the process's own client."""
    return _default_client().kernel(source, expression, device=device, **options)


def load(
    source: What, *kernels: str, device: int | None = None, **options: Unpack[RequestOptions]
) -> Module:
    """As Client.load, on the process's own client."""
    return _default_client().load(source, *kernels, device=device, **options)


def compile(source: What, *kernels: str, **options: Unpack[RequestOptions]) -> Artifact:
    """As Client.compile, on the process's own client."""
    return _default_client().compile(source, *kernels, **options)


def prefetch(source: What, *kernels: str, **options: Unpack[RequestOptions]) -> None:
    """As Client.prefetch, on the process's own client."""
    _default_client().prefetch(source, *kernels, **options)
