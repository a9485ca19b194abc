"""kiln.autotune with PyTorch and CuPy, on a GPU."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import kiln

torch = pytest.importorskip("torch")
cupy = pytest.importorskip("cupy")
if not torch.cuda.is_available():
    pytest.skip("There is no GPU", allow_module_level=True)

PROJECT = Path(__file__).parents[2]
GEMM = PROJECT / "bench/tuning/gemm.cu"
M, N, K = 300, 520, 1000


def gemm(**more):
    space = {"THREADS_X": [16], "THREADS_Y": [8, 16], "TM": [4], "TN": [4], "BK": [8]} | more
    return kiln.autotune(GEMM, space=space, block=("THREADS_X", "THREADS_Y"))


def grid(config):
    return -(-N // 64), -(-M // (4 * config["THREADS_Y"]))


def test_the_guides_example_runs(monkeypatch):
    monkeypatch.chdir(PROJECT / "examples")
    page = (PROJECT / "docs/guides/tuning.md").read_text()
    names = {}
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(code, names)
    assert torch.equal(names["y"], names["x"].T)


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_a_planted_first_candidate_loses_to_the_reference_on_a_side_stream(library):
    with (
        torch.cuda.stream(torch.cuda.Stream())
        if library == "torch"
        else cupy.cuda.Stream(non_blocking=True)
    ):
        if library == "torch":
            a, b = torch.randn(M, K, device="cuda"), torch.randn(K, N, device="cuda")
        else:
            a, b = cupy.random.randn(M, K, dtype="f"), cupy.random.randn(K, N, dtype="f")
        c = a @ b * 0 + 7
        tuner, args = gemm(PLANT=[1, 0]), (a, b, c, M, N, K)
        with pytest.warns(UserWarning, match="2 of 4"):
            tuned = tuner.tune(grid, args, key=library, reference=lambda: a @ b)
        assert tuned.config["PLANT"] == 0
        assert (c == 7).all()
        tuner.launch(grid, args, key=library)
        assert abs(c - a @ b).max() < 1e-3


def test_a_grid_that_is_too_small_loses_though_the_output_is_right_already():
    a, b = torch.randn(M, K, device="cuda"), torch.randn(K, N, device="cuda")
    with pytest.warns(UserWarning, match="1 of 2"):
        tuned = gemm().tune(
            lambda config: grid(config) if config["THREADS_Y"] == 8 else 1, (a, b, a @ b, M, N, K)
        )
    assert tuned.config["THREADS_Y"] == 8


def test_the_next_run_gets_past_a_fault_and_a_hang():
    program = """
import os, cupy, kiln
code = '''__global__ void k(volatile int* x) {
  if (ACT == 1) x[1LL << 40] = 1;
  for (const long long start = clock64(); ACT == 2 && clock64() - start < 1e10;) {}
  *x = 5;
}'''
tuner = kiln.autotune(kiln.Source.text(code), space={"ACT": [0, 1, 2]}, block=1, run_limit=1)
try:
    print([trial.outcome for trial in tuner.tune(1, (cupy.zeros(1, "i"),)).trials], flush=True)
except kiln.Error as error:
    print(error, flush=True)
    os._exit(0)
"""
    runs = [
        subprocess.check_output([sys.executable, "-c", program], text=True, timeout=100)
        for _ in range(3)
    ]
    assert "ACT=1 faulted" in runs[0] + runs[1]
    assert "ACT=2 hung" in runs[0] + runs[1]
    assert runs[2] == "['timed', 'faulted', 'hung']\n"
