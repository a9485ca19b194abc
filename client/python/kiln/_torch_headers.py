"""PyTorch's include folders, for a source that includes its headers."""

import importlib.util
import os
import re
import sysconfig
from pathlib import Path

from kiln._facts import Error

_FOLDERS = ("torch", "ATen", "c10", "THC")
_HEADER = rf"(?:{'|'.join(_FOLDERS)})/[\w/.]+"


def folders() -> list[Path]:
    """Those that PyTorch builds an extension with, or none if it is not installed."""
    spec = importlib.util.find_spec("torch")  # This imports nothing.
    if spec is None or spec.origin is None:
        return []
    include = Path(spec.origin).parent / "include"
    return [include, include / "torch/csrc/api/include", Path(sysconfig.get_path("include"))]


def may_be_lacking(error: Error) -> bool:
    """Whether a request that failed so may need them. A daemon that only has bundles cannot say."""
    if error.code == "not_found":
        return str(error).startswith("There is no code for")
    return bool(re.search(rf'{_HEADER}: No such file|open source file "{_HEADER}"', error.log))


def are_included_by(file: str | os.PathLike[str]) -> bool:
    """Whether the file's own text names one of PyTorch's headers."""
    try:
        with open(file, "rb", buffering=0) as opened:
            text = opened.read()
    except (OSError, ValueError):
        return False  # The request itself will say so.
    # Compiling the pattern takes longer than getting a cached kernel does.
    if not any(f"{folder}/".encode() in text for folder in _FOLDERS):
        return False
    return bool(re.search(rf'#\s*include\s*[<"]{_HEADER}'.encode(), text))
