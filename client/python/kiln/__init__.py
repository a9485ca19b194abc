"""Compiles CUDA kernels at run time, once for the whole machine.

scale = kiln.kernel("scale.cu", "scale<float>")
scale.launch(grid=blocks, block=256, args=(x, 2.0, x.numel()))
"""

from kiln._client import Client, RequestOptions, compile, kernel, load, prefetch
from kiln._core import Kernel, Module, Source
from kiln._facts import Artifact, Error, KernelInfo, LaunchDefaults, Occupancy, VariableInfo

__version__ = "0.2.0"

__all__ = [
    "Artifact",
    "Client",
    "Error",
    "Kernel",
    "KernelInfo",
    "LaunchDefaults",
    "Module",
    "Occupancy",
    "RequestOptions",
    "Source",
    "VariableInfo",
    "compile",
    "kernel",
    "load",
    "prefetch",
]
