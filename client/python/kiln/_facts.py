"""Plain values, which can be pickled. The C++ headers describe their fields."""

import re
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


# The daemon and libkiln advise in the words of the command line and of C++.
_PYTHON_WORDS = {
    r"as in --kernel '": "as in '",
    r"such as --kernel '": "such as '",
    r"named with --kernel": "named after the source",
    r"--(target|compiler|emit)[ =](sm_\w+|nvrtc|nvcc|ltoir|relocatable)\b": r'\1="\2"',
    r"(?<=[ (])--(target|link|emit|without)(?=[.,)])": r"\1=",
    r"--strict\b": "strict=True",
    r"--no-(lto|prune)\b": r"\1=False",
    r"with -I\.": "with include_dirs=.",
    r"Give -I for": "Give include_dirs= with",
    r"ClientOptions::(\w+)": r"kiln.Client(\1=)",
    r"\b(Kernel|Source|Client)::(?=occupancy|snapshot|load)": r"\1.",
}


def reworded(message: str, code: str, log: str) -> Error:
    """libkiln's error with Python's names. The compiler's `log` in it stays as it is."""

    def reword(text: str) -> str:
        for pattern, words in _PYTHON_WORDS.items():
            text = re.sub(pattern, words, text, flags=re.MULTILINE)
        return text

    before, quoted, after = message.partition(log.strip()) if log.strip() else (message, "", "")
    return Error(reword(before) + quoted + reword(after), code, log)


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
