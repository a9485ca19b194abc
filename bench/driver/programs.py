"""Programs that call NVRTC and know nothing of Kiln. Usage: programs.py NAME [INCLUDE_DIR]...

Each prints a line when its imports are done, waits for a line, and then prints a checksum of its
results and the seconds that they took. The CuPy program also times its compiles, and gives them
NVRTC's `--pch` if BENCH_PCH_DIR names a folder.
"""

import json
import os
import sys
import time
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

Work = Callable[[], float]

compile_seconds: list[float] = []
compile_logs: list[str] = []


def time_cupy_compiles() -> None:
    """CuPy's only call of nvrtcCompileProgram is in this method, which also fetches the code."""
    from cupy.cuda import compiler

    original = compiler._NVRTCProgram.compile
    pch_dir = os.environ.get("BENCH_PCH_DIR")
    added = ("--pch", f"--pch-dir={pch_dir}") if pch_dir else ()

    def timed(program: Any, options: tuple[str, ...] = (), log_stream: object = None) -> object:  # noqa: ANN401
        start = time.perf_counter()
        result = original(program, (*options, *added), log_stream)
        compile_seconds.append(time.perf_counter() - start)
        if pch_dir:
            compile_logs.append(compiler.nvrtc.getProgramLog(program.ptr))
        return result

    compiler._NVRTCProgram.compile = timed


def cupy_analysis() -> Work:
    """Finds the edges in an image, and takes statistics of them."""
    warnings.simplefilter("ignore", FutureWarning)  # cupyx uses CuPy's own experimental parts.
    import cupy as cp
    from cupyx.scipy import ndimage, signal, special

    cp.cuda.runtime.free(0)
    time_cupy_compiles()

    def work() -> float:
        image = (cp.arange(512 * 512, dtype=cp.float32).reshape(512, 512) % 97) / 97
        smooth = ndimage.gaussian_filter(image, 2.0)
        edges = cp.hypot(ndimage.sobel(smooth, 0), ndimage.sobel(smooth, 1))
        mask = ndimage.binary_opening(edges > edges.mean())
        labels, regions = ndimage.label(mask)
        blend = cp.where(mask, cp.tanh(image), cp.log1p(image))
        results = [
            regions,
            ndimage.median_filter(image, 3).std(),
            ndimage.zoom(image, 1.5, order=3).max(),
            cp.bincount(labels.ravel()).argmax(),
            cp.percentile(edges, 90),
            cp.cumsum(image, axis=1).var(axis=0).sum(),
            special.erf(image).mean(),
            special.gammaln(image + 1).min(),
            signal.convolve2d(image, cp.ones((3, 3), cp.float32)).sum(),
            cp.histogram(edges, 32)[0].max(),
            cp.unique(labels).size,
            blend.astype(cp.float16).sum(dtype=cp.float32),
            cp.abs(image + 1j * smooth).sum(),
            cp.searchsorted(cp.sort(image[0]), image[1]).sum(),
            cp.clip(image, 0.2, 0.8)[mask].mean(),
        ]
        return sum(map(float, results))

    return work


def pytorch_special() -> Work:
    """Special functions, whose kernels PyTorch compiles at their first use."""
    import torch

    x = torch.linspace(0.1, 0.9, 4096, device="cuda")

    def work() -> float:
        names = "i0 i1e erfcx ndtri log_ndtr digamma entr sinc bessel_j0 airy_ai gammaln erfinv"
        functions = [getattr(torch.special, name) for name in names.split()]
        results = [function(each).sum() for function in functions for each in (x, x.double())]
        results += [torch.special.zeta(x + 1, x).sum(), torch.polygamma(2, x).sum()]
        z = torch.complex(x, x)
        results += [each.abs().sum() for each in (z.exp(), z.sqrt(), z.tanh(), z.log())]
        return sum(map(float, [*results, x.prod()]))

    return work


def cudnn_attention() -> Work:
    """cuDNN compiles through a private entry of NVRTC, which Kiln leaves alone."""
    import torch
    from torch.nn import attention, functional

    torch.ones(1, device="cuda")

    def work() -> float:
        total = 0.0
        for length in (200, 333, 512, 777):
            q = torch.full((2, 8, length, 64), 0.1, device="cuda", dtype=torch.bfloat16)
            q.requires_grad_()
            with attention.sdpa_kernel(attention.SDPBackend.CUDNN_ATTENTION):
                out = functional.scaled_dot_product_attention(q, q, q, is_causal=True).float()
            out.sum().backward()
            total += float(out.detach().mean())
        return total

    return work


def cuda_core_kernels() -> Work:
    """Eight plain kernels and two that use CUB. It needs no GPU."""
    sys.path.append(str(Path(__file__).resolve().parents[2] / ".deps/python"))
    from cuda.core import Program, ProgramOptions

    plain = "__global__ void k(float* x) { x[threadIdx.x] = powf(x[threadIdx.x], NUMBER); }"
    with_cub = """#include <cub/block/block_reduce.cuh>
        __global__ void k(int* x) {
          *x = cub::BlockReduce<int, 32 * NUMBER>().Sum(x[threadIdx.x]);
        }"""

    def work() -> float:
        checksum = 0
        for number, text in enumerate([plain] * 8 + [with_cub] * 2, start=1):
            options = ProgramOptions(
                arch="sm_90", include_path=sys.argv[2:], define_macro=f"NUMBER={number}"
            )
            checksum = zlib.crc32(Program(text, "c++", options).compile("cubin").code, checksum)
        return checksum

    return work


PROGRAMS = {
    "CuPy": cupy_analysis,
    "PyTorch": pytorch_special,
    "cuDNN": cudnn_attention,
    "cuda.core": cuda_core_kernels,
}

if __name__ == "__main__":
    prepared = PROGRAMS[sys.argv[1]]()
    print("ready", flush=True)
    sys.stdin.readline()
    start, cpu_start = time.perf_counter(), time.process_time()
    result = prepared()
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    facts = {
        "checksum": f"{result:.6g}",
        "seconds": seconds,
        "cpu": cpu_seconds,
        "compile_seconds": compile_seconds,
        "pch_uses": sum("using precompiled header" in log for log in compile_logs),
    }
    print(json.dumps(facts))
