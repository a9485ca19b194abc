"""The client, and the functions that use the process's own."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Unpack

from kiln import _core
from kiln._core import Kernel, Module, Pending, Tuner
from kiln._facts import Artifact
from kiln._function import Function
from kiln._requests import (
    Path,
    RequestOptions,
    TuneOptions,
    Wanted,
    What,
    ask,
    checked,
    for_tuner,
    listed,
    parts_of,
    request_of,
    request_once,
    working_folder,
)
from kiln._structs import Layouts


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
        folders = listed("libraries", libraries, (str, os.PathLike))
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
        return ask(lambda request: self._kernel(request, device), source, kernels, options)

    def kernel_all(
        self,
        requests: Iterable[Wanted],
        *,
        device: int | None = None,
        **options: Unpack[RequestOptions],
    ) -> list[Kernel]:
        """One kernel for each request, compiled in parallel.

        A request is a source, `(source, expression)`, or that with a dict of options of its own.
        """
        made, options = [], checked(options)
        for wanted in listed("requests", requests, (object,)):
            source, expression, own = parts_of(wanted)
            made.append(request_once(source, [expression] if expression else [], options | own))
        return self._client.kernel_all(made, device, [self._layouts(each) for each in made])

    def start(
        self,
        source: What,
        expression: str | None = None,
        *,
        device: int | None = None,
        **options: Unpack[RequestOptions],
    ) -> Pending:
        """As `kernel`, but it returns once the request has been sent."""
        request = request_once(source, [expression] if expression else [], options)
        return self._client.start(request, device, self._layouts(request))

    def function(
        self, source: What, expression: str = "", **options: Unpack[RequestOptions]
    ) -> Function:
        """A kernel for the dtypes and the GPU of each launch, as in `"scale<{0}>"`."""
        return _function(lambda: self, source, expression, options)

    def load(
        self,
        source: What,
        *kernels: str,
        device: int | None = None,
        **options: Unpack[RequestOptions],
    ) -> Module:
        """A new module on every call, whose variables are its own."""

        def load(request: _core.Request) -> Module:
            return self._client.load(request, device, self._layouts(request))

        return ask(load, source, kernels, options)

    def compile(self, source: What, *kernels: str, **options: Unpack[RequestOptions]) -> Artifact:
        """Code and facts. With a target it needs no GPU, and it never initialises CUDA."""
        return ask(self._client.compile, source, kernels, options)

    def prefetch(self, source: What, *kernels: str, **options: Unpack[RequestOptions]) -> None:
        """Has the daemon start on a compile, and returns at once."""
        self._client.prefetch(request_once(source, kernels, options))

    def autotune(
        self,
        source: What,
        expression: str | None = None,
        *,
        device: int | None = None,
        **options: Unpack[TuneOptions],
    ) -> Tuner:
        """A kernel that is tuned over `space` for each new key. This does not initialise CUDA."""
        request, tuning = for_tuner(source, [expression] if expression else [], options)
        return Tuner._of(self._client, request, device=device, **tuning)

    def _kernel(self, request: _core.Request, device: int | None, folder: str = "") -> Kernel:
        asked = request.again(folder) if folder else request
        return self._client.kernel(asked, device, self._layouts(request, folder))

    def _layouts(self, request: _core.Request, folder: str = "") -> Layouts:
        return Layouts(functools.partial(_again, self._client, request, folder or working_folder()))


def _again(
    client: _core.Client,
    request: _core.Request,
    folder: str,
    kernels: Sequence[str] | None,
    device: int,
) -> Artifact:
    if kernels and request.strict:
        raise TypeError("A strict request's structs take no dict. Pass their bytes.")
    return client.compile(request.again(folder, kernels), device)


def _function(
    client: Callable[[], Client], source: What, expression: str, options: RequestOptions
) -> Function:
    # Its kernels are compiled later, when the caller's lists and working folder may have changed.
    options, folder = checked(options), working_folder()
    request_of(source, [], options)  # A mistake shows here, and not at the first launch.

    def load(name: str, device: int) -> Kernel:
        kernels = [name] if name else []
        return ask(lambda each: client()._kernel(each, device, folder), source, kernels, options)

    return Function(load, expression)


@functools.cache
def default_client() -> Client:
    return Client()


def kernel(
    source: What,
    expression: str | None = None,
    *,
    device: int | None = None,
    **options: Unpack[RequestOptions],
) -> Kernel:
    """As Client.kernel, on the process's own client."""
    return default_client().kernel(source, expression, device=device, **options)


def kernel_all(
    requests: Iterable[Wanted], *, device: int | None = None, **options: Unpack[RequestOptions]
) -> list[Kernel]:
    """As Client.kernel_all, on the process's own client."""
    return default_client().kernel_all(requests, device=device, **options)


def start(
    source: What,
    expression: str | None = None,
    *,
    device: int | None = None,
    **options: Unpack[RequestOptions],
) -> Pending:
    """As Client.start, on the process's own client."""
    return default_client().start(source, expression, device=device, **options)


def function(source: What, expression: str = "", **options: Unpack[RequestOptions]) -> Function:
    """As Client.function, on the process's own client. It starts no daemon."""
    return _function(default_client, source, expression, options)


def load(
    source: What, *kernels: str, device: int | None = None, **options: Unpack[RequestOptions]
) -> Module:
    """As Client.load, on the process's own client."""
    return default_client().load(source, *kernels, device=device, **options)


def autotune(
    source: What,
    expression: str | None = None,
    *,
    device: int | None = None,
    **options: Unpack[TuneOptions],
) -> Tuner:
    """As Client.autotune, on the process's own client."""
    return default_client().autotune(source, expression, device=device, **options)


def compile(source: What, *kernels: str, **options: Unpack[RequestOptions]) -> Artifact:
    """As Client.compile, on the process's own client."""
    return default_client().compile(source, *kernels, **options)


def prefetch(source: What, *kernels: str, **options: Unpack[RequestOptions]) -> None:
    """As Client.prefetch, on the process's own client."""
    default_client().prefetch(source, *kernels, **options)
