import os
from collections.abc import Callable, Sequence
from typing import Any, final

from kiln._facts import Artifact, KernelInfo, Occupancy
from kiln._structs import Layouts
from kiln._tuning import Tuned

_Path = str | os.PathLike[str]
_Extent = int | Sequence[int]
_Grid = _Extent | Callable[[dict[str, Any]], _Extent | None]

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
    @staticmethod
    def object(code: bytes, name: str = "object") -> Source: ...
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
class Tuner:
    """A kernel with a space of configurations, and one decision for each key."""

    def launch(
        self,
        grid: _Grid,
        args: tuple[object, ...] | list[object],
        *,
        key: object = (),
        stream: object = None,
        outputs: Sequence[object] | None = None,
        scratch: Sequence[object] = (),
        reference: Callable[[], object] | None = None,
    ) -> None:
        """Launches the winner for `key`, after `tune` if the key is new."""

    def tune(
        self,
        grid: _Grid,
        args: tuple[object, ...] | list[object],
        *,
        key: object = (),
        stream: object = None,
        outputs: Sequence[object] | None = None,
        scratch: Sequence[object] = (),
        reference: Callable[[], object] | None = None,
    ) -> Tuned:
        """The decision for `key`. With none stored, it searches or waits. It changes no array."""

    def find(self, key: object = ()) -> Tuned | None:
        """The stored decision for `key`. It neither searches nor waits for a search."""

    def first(self) -> Tuned:
        """The first configuration that compiles, with no search and no check."""

    @staticmethod
    def _of(client: Client, request: Request, **options: object) -> Tuner: ...

@final
class Pending:
    """A kernel that the daemon may still be compiling."""

    def ready(self) -> bool:
        """Whether `kernel` would return or raise without waiting for the daemon."""

    def kernel(self) -> Kernel: ...

@final
class Strided:
    """An array whose kernel knows its strides."""

    def __init__(self, array: object, /) -> None: ...

@final
class TensorMap:
    """A CUtensorMap. It keeps its array alive."""

    def __init__(
        self,
        array: object,
        shape: Sequence[int],
        box: Sequence[int],
        strides: Sequence[int],
        swizzle: int,
        l2_promotion: int,
        fill_with_nan: bool,
        /,
    ) -> None: ...
    def __bytes__(self) -> bytes: ...

def facts_of(value: object) -> tuple[int, int | None, str, bool] | None:
    """An array's address, device, dtype, and whether it is contiguous. Device -1 is any GPU."""

@final
class Ops:
    def __init__(
        self, client: Client, device: int, target: str, without: Sequence[str]
    ) -> None: ...
    def call(self, name: str, dtype: str, args: tuple[object, ...], stream: object) -> None: ...

@final
class Request:
    def __init__(self, source: Source, kernels: Sequence[str], **options: object) -> None: ...
    @property
    def strict(self) -> bool: ...
    def again(self, working_folder: _Path, kernels: Sequence[str] | None = None) -> Request: ...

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
    def compile(self, request: Request, device: int | None = None) -> Artifact: ...
    def prefetch(self, request: Request, /) -> None: ...
    def kernel(self, request: Request, device: int | None, layouts: Layouts) -> Kernel: ...
    def kernel_all(
        self, requests: list[Request], device: int | None, layouts: list[Layouts]
    ) -> list[Kernel]: ...
    def start(self, request: Request, device: int | None, layouts: Layouts) -> Pending: ...
    def load(self, request: Request, device: int | None, layouts: Layouts) -> Module: ...
