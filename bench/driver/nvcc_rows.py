"""What Kiln adds to nvcc, for the sources that need it."""

import importlib.util
import json
import subprocess
import sysconfig
import time
from collections.abc import Iterator
from pathlib import Path

from child import BenchError
from figures import Figure, Samples
from rig import Rig

KERNEL = "template <class T> __global__ void scale(T* x) { x[threadIdx.x] = x[threadIdx.x] * 2; }\n"
WITH_HOST_CODE = {
    "a launch": KERNEL + "void run(float* x) { scale<<<1, 32>>>(x); }",
    "Thrust": "#include <thrust/device_vector.h>\n#include <thrust/sort.h>\n"
    + KERNEL
    + """int main() {
      thrust::device_vector<float> x(32);
      scale<<<1, 32>>>(x.data().get());
      thrust::sort(x.begin(), x.end());
    }""",
    "PyTorch": "#include <torch/extension.h>\n"
    + KERNEL
    + """void run(torch::Tensor x) {
      AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "run", [&] {
        scale<<<1, 32>>>(x.data_ptr<scalar_t>());
      });
    }""",
}
TURNS = {"a launch": 15, "Thrust": 3, "PyTorch": 1}
WITH_AN_ERROR = "__global__ void scale(float* x) { x[threadIdx.x] *= undeclared; }"


def pytorch_flags() -> list[str]:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        return []
    include = Path(spec.origin).with_name("include")
    folders = [include, include / "torch/csrc/api/include", sysconfig.get_path("include")]
    return [f"-I{folder}" for folder in folders]


def compare(
    rig: Rig, nvcc: list[str], text: str, flags: list[str], turns: int
) -> tuple[Samples, Samples]:
    """Each of Kiln's compiles is the first of a daemon with an empty cache."""
    source = rig.new_folder() / "source.cu"
    source.write_text(text)
    target, output = rig.machine.target, source.with_suffix(".cubin")
    architecture = f"-gencode=arch={target.replace('sm', 'compute')},code={target}"
    ours: Samples = []
    theirs: Samples = []
    for _ in range(turns):
        start = time.perf_counter()
        command = [*nvcc, "-cubin", architecture, *flags, str(source), "-o", str(output)]
        compiles = subprocess.run(command, capture_output=True, check=False).returncode == 0
        theirs.append(time.perf_counter() - start)
        if compiles == (text == WITH_AN_ERROR):
            raise BenchError(f"nvcc gave an unexpected result: {' '.join(command)}")

        daemon = rig.daemon()
        start = time.perf_counter()
        try:
            daemon.command("compile", source, "--target", target, "-o", output, "--", *flags)
        except BenchError as error:
            if compiles or "undeclared" not in str(error):
                raise
        ours.append(time.perf_counter() - start)
        daemon.stop()
    return ours, theirs


def host_code(rig: Rig) -> Iterator[Figure]:
    """A daemon's first compile of a file with host code, beside nvcc alone."""
    toolchain = json.loads(rig.daemon().command("doctor", "--json"))["daemon"]["toolchains"][0]
    if not toolchain["nvcc"]:
        rig.notes.append("The newest toolchain has no nvcc, so host code was left out.")
        return
    nvcc = [toolchain["nvcc"], "-ccbin", toolchain["host_compiler"]]
    for kind, text in WITH_HOST_CODE.items():
        flags = pytorch_flags() if kind == "PyTorch" else []
        if kind == "PyTorch" and not flags:
            continue
        ours, theirs = compare(rig, nvcc, text, flags, rig.repeats(TURNS[kind], quick=1))
        yield Figure(f"Host code, {kind}", ours, {"nvcc": theirs})
    ours, theirs = compare(rig, nvcc, WITH_AN_ERROR, [], rig.repeats(15, quick=1))
    yield Figure("Error in device code", ours, {"nvcc": theirs})
