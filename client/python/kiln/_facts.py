"""Plain values, which can be pickled. The C++ headers describe their fields."""

from dataclasses import dataclass, field


class Error(Exception):
    """A failure of a request, the daemon or the driver. Its text holds the compiler's log."""

    def __init__(self, message: str, code: str, log: str) -> None:
        super().__init__(message, code, log)
        self.code = code
        """A name from kiln::ErrorCode, such as "compile_failed"."""
        self.log = log
        """The compiler's output alone."""

    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True)
class KernelInfo:
    name: str
    symbol: str
    parameter_sizes: list[int]
    parameter_types: list[str]
    parameter_names: list[str]
    registers: int
    static_shared_bytes: int
    local_bytes: int
    max_threads: int
    cluster: tuple[int, int, int] | None
    cooperative: bool
    block: tuple[int, int, int] | None = None
    grid_in_clusters: bool = False


@dataclass(frozen=True)
class VariableInfo:
    name: str
    symbol: str
    size: int


@dataclass(frozen=True)
class LaunchDefaults:
    block: tuple[int, int, int] | None
    cluster: tuple[int, int, int] | None
    shared_bytes: int


@dataclass(frozen=True)
class Artifact:
    code: bytes = field(repr=False)
    format: str
    target: str
    toolchain: str
    features: list[str] = field(repr=False)
    key: str
    variant: str
    launch_defaults: LaunchDefaults
    origin: str
    log: str
    notes: list[str]
    kernels: list[KernelInfo]
    variables: list[VariableInfo]
    compiler: str = "nvrtc"


@dataclass(frozen=True)
class Occupancy:
    blocks_per_multiprocessor: int
    resident_blocks: int
