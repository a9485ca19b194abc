"""Compiles CUDA kernels at run time, once for the whole machine.

scale = kiln.kernel("scale.cu", "scale<float>")
scale.launch(grid=blocks, block=256, args=(x, 2.0, x.numel()))
"""

from kiln._client import (
    Client,
    autotune,
    compile,
    function,
    kernel,
    kernel_all,
    load,
    prefetch,
    start,
)
from kiln._core import Kernel, Module, Pending, Source, TensorMap, Tuner
from kiln._facts import Artifact, Error, KernelInfo, LaunchDefaults, Occupancy, VariableInfo
from kiln._function import Function, ctype
from kiln._operator import Operator, operator
from kiln._ops import Ops
from kiln._passing import pinned, strided, tensor_map
from kiln._requests import RequestOptions, TuneOptions
from kiln._tuning import Trial, Tuned, bucket

__version__ = "0.2.0"

__all__ = [
    "Artifact",
    "Client",
    "Error",
    "Function",
    "Kernel",
    "KernelInfo",
    "LaunchDefaults",
    "Module",
    "Occupancy",
    "Operator",
    "Ops",
    "Pending",
    "RequestOptions",
    "Source",
    "TensorMap",
    "Trial",
    "TuneOptions",
    "Tuned",
    "Tuner",
    "VariableInfo",
    "autotune",
    "bucket",
    "compile",
    "ctype",
    "function",
    "kernel",
    "kernel_all",
    "load",
    "operator",
    "pinned",
    "prefetch",
    "start",
    "strided",
    "tensor_map",
]
