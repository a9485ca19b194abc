import os
from collections.abc import Sequence
from typing import final

from kiln._facts import Artifact, KernelInfo, Occupancy

_Path = str | os.PathLike[str]
_Extent = int | Sequence[int]

@final
class Source:
    """What to compile."""

    @staticmethod
    def library(name: str) -> Source: ...
    @staticmethod
    def file(path: _Path) -> Source: ...
    @staticmethod
    def _file_or_library(what: _Path) -> Source: ...
    @staticmethod
    def text(code: str, name: str = "source.cu") -> Source: ...
    def with_header(self, name: str, code: str) -> Source: ...
    def snapshot(self, include_dirs: Sequence[_Path] = ()) -> Source:
        """A copy whose files are read now and never again."""

@final
class Kernel:
    """A loaded kernel. Any thread can launch it."""

    def launch(
        self,
        grid: _Extent,
        block: _Extent | None = None,
        args: tuple[object, ...] | list[object] = (),
        *,
        stream: object = None,
        cluster: _Extent | None = None,
        shared_bytes: int | None = None,
        cooperative: bool | None = None,
        dependent_launch: bool = False,
    ) -> None:
        """Queues it on `stream`, or on the current stream of the arrays' library."""

    def occupancy(
        self,
        block: _Extent | None = None,
        *,
        cluster: _Extent | None = None,
        shared_bytes: int | None = None,
        stream: object = None,
    ) -> Occupancy: ...
    def best_block_size(self, shared_bytes: int = 0) -> int: ...
    @property
    def max_shared_bytes(self) -> int: ...
    @property
    def default_cluster(self) -> tuple[int, int, int]:
        """The cluster that a launch gets unless it names one."""

    @property
    def device(self) -> int: ...
    @property
    def info(self) -> KernelInfo: ...
    @property
    def artifact(self) -> Artifact: ...
    @property
    def function(self) -> int:
        """The CUfunction, valid while this or the client that shares it lives."""

@final
class Module:
    """Loaded code, with variables of its own."""

    def kernel(self, name: str = "") -> Kernel: ...
    def write(self, name: str, value: object) -> None:
        """Copies a NumPy value, or another buffer, to a variable of its size."""

    def read(self, name: str) -> bytes: ...
    @property
    def artifact(self) -> Artifact: ...

@final
class Request:
    def __init__(self, source: Source, kernels: Sequence[str], **options: object) -> None: ...

@final
class Client:
    def __init__(
        self,
        socket: _Path | None,
        libraries: Sequence[_Path],
        autostart: bool | None,
        timeout: float | None,
        connect_timeout: float | None,
        daemon_user: str,
    ) -> None: ...
    def compile(self, request: Request, /) -> Artifact: ...
    def prefetch(self, request: Request, /) -> None: ...
    def kernel(self, request: Request, device: int | None) -> Kernel: ...
    def load(self, request: Request, device: int | None) -> Module: ...
