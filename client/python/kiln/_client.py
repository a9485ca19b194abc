"""Requests, as Python spells them."""

import functools
import os
from collections.abc import Mapping, Sequence
from typing import TypedDict, Unpack

from kiln import _core
from kiln._core import Kernel, Module, Source
from kiln._facts import Artifact

Path = str | os.PathLike[str]
What = Path | Source


class Options(TypedDict, total=False):
    """The keywords that every request takes. They mean what kiln::Request's fields do."""

    target: str
    include_dirs: Sequence[Path]
    defines: Mapping[str, object] | Sequence[str]
    flags: Sequence[str]
    without: Sequence[str]
    toolchain: str
    timeout: float | None
    prune: bool
    strict: bool


def _definition(name: str, value: object) -> str:
    if value is None:
        return name
    return f"{name}={int(value) if isinstance(value, bool) else value}"


def _request(what: What, kernels: Sequence[str], options: Options) -> _core.Request:
    for name, value in options.items():
        if name not in Options.__optional_keys__:
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"There is no option '{name}'. The options are {known}.")
        if name in ("include_dirs", "defines", "flags", "without") and isinstance(value, str):
            raise TypeError(f"{name} takes a list, as in {name}=[{value!r}].")
    if isinstance(what, str):
        if "\n" in what or "__global__" in what:
            raise ValueError("A string names a file or a kernel. For code, use kiln.Source.text.")
        what = Source._file_or_library(what)
    elif not isinstance(what, Source):
        what = Source.file(what)
    if isinstance(defines := options.get("defines"), Mapping):
        options["defines"] = [_definition(name, value) for name, value in defines.items()]
    return _core.Request(what, kernels, **options)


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
        self._client = _core.Client(
            socket, libraries, autostart, timeout, connect_timeout, daemon_user
        )

    def kernel(
        self,
        source: What,
        expression: str | None = None,
        *,
        device: int | None = None,
        **options: Unpack[Options],
    ) -> Kernel:
        """One kernel, loaded on `device` or the current one. With no expression, the only one."""
        request = _request(source, [expression] if expression else [], options)
        return self._client.kernel(request, device)

    def load(
        self, source: What, *kernels: str, device: int | None = None, **options: Unpack[Options]
    ) -> Module:
        """A new module on every call, whose variables are its own."""
        return self._client.load(_request(source, kernels, options), device)

    def compile(self, source: What, *kernels: str, **options: Unpack[Options]) -> Artifact:
        """Code and facts. With a target it needs no GPU, and it never initialises CUDA."""
        return self._client.compile(_request(source, kernels, options))

    def prefetch(self, source: What, *kernels: str, **options: Unpack[Options]) -> None:
        """Has the daemon start on a compile, and returns at once."""
        self._client.prefetch(_request(source, kernels, options))


@functools.cache
def _default_client() -> Client:
    return Client()


def kernel(
    source: What,
    expression: str | None = None,
    *,
    device: int | None = None,
    **options: Unpack[Options],
) -> Kernel:
    """As Client.kernel, on the process's own client."""
    return _default_client().kernel(source, expression, device=device, **options)


def load(
    source: What, *kernels: str, device: int | None = None, **options: Unpack[Options]
) -> Module:
    """As Client.load, on the process's own client."""
    return _default_client().load(source, *kernels, device=device, **options)


def compile(source: What, *kernels: str, **options: Unpack[Options]) -> Artifact:
    """As Client.compile, on the process's own client."""
    return _default_client().compile(source, *kernels, **options)


def prefetch(source: What, *kernels: str, **options: Unpack[Options]) -> None:
    """As Client.prefetch, on the process's own client."""
    _default_client().prefetch(source, *kernels, **options)
