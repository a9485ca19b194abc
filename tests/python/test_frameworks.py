"""With PyTorch and CuPy, on a GPU."""

import ctypes
import multiprocessing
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

EXAMPLES = Path(__file__).parents[2] / "examples"
N = 100_003
GRID = (N + 255) // 256


def scale(kind="float"):
    return kiln.kernel(
        EXAMPLES / "scale.cu",
        f"scale<{kind}>",
        flags=["-include", "cuda_bf16.h"] if "__" in kind else [],
    )


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OnlyInterface:
    def __init__(self, array):
        self.__cuda_array_interface__ = array.__cuda_array_interface__


class OldTensor(torch.Tensor):
    """As before PyTorch had DLPack's table of functions."""

    __dlpack_c_exchange_api__ = None


def test_the_example_prints_its_result():
    assert subprocess.check_output([sys.executable, EXAMPLES / "scale.py"], text=True) == "1998.0\n"


@pytest.mark.parametrize(
    "page", ["README.md", "docs/getting-started/first-kernel.md", "docs/guides/python.md"]
)
def test_the_manuals_examples_double_a_tensor(page, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    (code,) = re.findall(r"```python\n(.*?)```", (EXAMPLES.parent / page).read_text(), re.DOTALL)
    names = {}
    exec(code, names)
    assert names["x"][999] == 1998


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [
        ("float", "float32"),
        ("double", "float64"),
        ("long", "int64"),
        ("__half", "float16"),
        ("__nv_bfloat16", "bfloat16"),
    ],
)
def test_results_match_pytorch(kind, dtype):
    x = (torch.randn(N + 1, device="cuda") * 99).to(getattr(torch, dtype))[1:]
    expected = x * 3
    scale(kind).launch(GRID, 256, (x, 3, N))
    assert torch.equal(x, expected)


def test_builtin_kernels_match_pytorch_and_cupy():
    logits = torch.randn(33, 5000, device="cuda", requires_grad=True)
    out = torch.empty_like(logits)
    kiln.kernel("softmax").launch(32, args=(logits, out, 33, 5000))
    torch.testing.assert_close(out, logits.softmax(1))

    x, y = cupy.arange(N, dtype="f"), cupy.ones(N, dtype="f")
    kiln.kernel("saxpy").launch(GRID, 256, (N, 2.0, x, y))
    cupy.testing.assert_array_equal(y, 2 * x + 1)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x: x,
        lambda x: x.as_subclass(OldTensor),
        OnlyDlpack,
        lambda x: ctypes.c_void_p(x.data_ptr()),
    ],
)
def test_a_launch_follows_pytorchs_side_stream(wrap):
    kernel, x, side = scale(), torch.zeros(N, device="cuda"), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(200_000_000)  # A launch on any other stream would overtake the fill.
        x.fill_(2)
        kernel.launch(GRID, 256, (wrap(x), 3.0, N))
    torch.cuda.synchronize()
    assert (x == 6).all()


@pytest.mark.parametrize(
    "wrap", [lambda x: x, OnlyInterface, OnlyDlpack, lambda x: ctypes.c_void_p(x.data.ptr)]
)
def test_a_launch_follows_cupys_side_stream(wrap):
    kernel, x, side = scale(), cupy.ones(N, dtype="f"), cupy.cuda.Stream(non_blocking=True)
    x.fill(0)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.ExternalStream(side.ptr)):
        torch.cuda._sleep(200_000_000)
    with side:
        x.fill(2)
        kernel.launch(GRID, 256, (wrap(x), 3.0, N))
    torch.cuda.synchronize()
    assert (x == 6).all()


def test_a_given_stream_wins():
    kernel, x, side = scale(), torch.ones(N, device="cuda"), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(200_000_000)
        x.fill_(2)
    kernel.launch(GRID, 256, (x, 3.0, N), stream=side)
    torch.cuda.synchronize()
    assert (x == 6).all()


def test_graphs_of_both_frameworks_replay_a_launch():
    kernel, x, graph = scale(), torch.ones(N, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kernel.launch(GRID, 256, (x, 2.0, N))
    for _ in range(3):
        graph.replay()
    assert (x == 8).all()

    y = cupy.ones(N, dtype="f")
    torch.cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        kernel.launch(GRID, 256, (y, 2.0, N))
        captured = stream.end_capture()
        for _ in range(3):
            captured.launch()
        assert (y == 8).all()


def test_wrong_arrays_are_named():
    freed = torch.ones(4, device="cuda")
    freed.untyped_storage().resize_(0)
    for empty in (torch.ones(0, device="cuda"), cupy.ones(0, dtype="f")):
        scale().launch(1, 1, (empty, 2.0, 0))
    for wrong, error, words in [
        (freed, ValueError, "no memory of its own"),
        (torch.ones(4), ValueError, "on the CPU"),
        (torch.ones(4).as_subclass(OldTensor), ValueError, "on the CPU"),
        (torch.ones(4, device="cuda").double(), TypeError, "not of float64"),
        (torch.ones(4, 4, device="cuda").T, ValueError, "not contiguous"),
        (cupy.ones(4, dtype="i"), TypeError, "not of int32"),
        (cupy.ones(4, dtype="f")[::2], ValueError, "not contiguous"),
    ]:
        with pytest.raises(error, match=rf"\(float\* x\) .*{words}"):
            scale().launch(1, 1, (wrong, 2.0, 1))
    with pytest.raises(TypeError, match=r"\(float factor\) takes a number"):
        scale().launch(1, 1, (None, torch.ones((), device="cuda"), 0))


def text_kernel(code):
    return kiln.kernel(kiln.Source.text("#include <cuda_bf16.h>\n#include <cuda_fp8.h>\n" + code))


SLOW_COPY = """__global__ void k(float* y, const float* x) {
  for (const long long start = clock64(); clock64() - start < 200000000;) {}
  y[threadIdx.x] = x[threadIdx.x];
}"""


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: x.as_subclass(OldTensor)])
def test_lazy_views_are_refused_until_they_are_resolved(wrap):
    kernel = text_kernel("__global__ void k(float* y, const float2* z) { *y = z->y; }")
    y, z = torch.zeros(1, device="cuda"), torch.tensor([1 + 2j], device="cuda")
    for view, remedy in ((z.conj(), "resolve_conj"), (torch._neg_view(z), "resolve_neg")):
        with pytest.raises(ValueError, match=remedy):
            kernel.launch(1, 1, (y, wrap(view)))
        kernel.launch(1, 1, (y.zero_(), wrap(getattr(view, remedy)())))
        assert y.item() == -2


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: x.as_subclass(OldTensor), OnlyDlpack])
def test_each_float8_goes_only_to_its_own_pointer(wrap):
    kernel = text_kernel("__global__ void k(__nv_fp8_e4m3* y) { *y = __nv_fp8_e4m3(2.f); }")
    y = torch.zeros(1, device="cuda").to(torch.float8_e4m3fn)
    kernel.launch(1, 1, (wrap(y),))
    assert y.float().item() == 2
    with pytest.raises(TypeError, match="not of float8_e5m2"):
        kernel.launch(1, 1, (wrap(y.to(torch.float8_e5m2)),))


@pytest.mark.skipif(int(cupy.__version__.split(".")[0]) < 14, reason="This CuPy has no bfloat16")
def test_bfloat16_that_offers_both_protocols_is_read():
    kernel = text_kernel("__global__ void k(float* y, const __nv_bfloat16* x) { *y = *x; }")
    x = cupy.from_dlpack(torch.full((1,), 3, device="cuda").bfloat16())
    both, y = OnlyDlpack(x), torch.zeros(1, device="cuda")
    both.__cuda_array_interface__ = x.__cuda_array_interface__
    kernel.launch(1, 1, (y, both))
    assert y.item() == 3


def test_a_given_stream_waits_for_an_interfaces_own():
    kernel, x, own = scale(), cupy.zeros(N, dtype="f"), cupy.cuda.Stream(non_blocking=True)
    x.fill(0)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.ExternalStream(own.ptr)):
        torch.cuda._sleep(200_000_000)
    with own:
        x.fill(2)
        kernel.launch(GRID, 256, (OnlyInterface(x), 3.0, N), stream=torch.cuda.Stream())
    torch.cuda.synchronize()
    assert (x == 6).all()


def test_a_library_that_offers_only_dlpack_reads_what_the_kernel_wrote():
    kernel, side = text_kernel(SLOW_COPY), torch.cuda.Stream()
    with torch.cuda.stream(side):
        x, y = torch.ones(4, device="cuda"), torch.zeros(4, device="cuda")
        assert y.sum().item() == 0
        kernel.launch(1, 4, (OnlyDlpack(y), OnlyDlpack(x)))
        assert y.sum().item() == 4


def test_jax_arrays_are_read_and_kept_but_never_written(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jnp = pytest.importorskip("jax.numpy")
    kernel, y = text_kernel(SLOW_COPY), torch.zeros(1024, device="cuda")
    for value in (1.0, 2.0):  # The second time nothing is loaded, which would wait for the device.
        kernel.launch(1, 1024, (y, jnp.full(1024, value)))
        others = [jnp.full(1024, -1.0).block_until_ready() for _ in range(8)]
        assert (y == value).all()
        del others
    with pytest.raises(ValueError, match="read-only"):
        kernel.launch(1, 4, (jnp.zeros(4), y))

    halves = jnp.full(1, 3, jnp.bfloat16)
    text_kernel("__global__ void k(float* y, const __nv_bfloat16* x) { *y = *x; }").launch(
        1, 1, (y, halves)
    )
    assert y[0] == 3
    with pytest.raises(ValueError, match="read-only"):
        scale("__nv_bfloat16").launch(1, 1, (halves, 2, 1))


def test_a_variable_is_read_after_a_launch_on_a_side_stream():
    module = kiln.load(kiln.Source.text("__device__ int n; __global__ void k() { ++n; }"))
    kernel = module.kernel()
    with torch.cuda.stream(torch.cuda.Stream()):
        for count in (1, 2):
            torch.cuda._sleep(200_000_000)
            kernel.launch(1, 1)
            assert int.from_bytes(module.read("n"), "little") == count


def test_a_bare_zero_suits_a_host_with_per_thread_streams():
    kernel, driver = text_kernel(SLOW_COPY), ctypes.CDLL("libcuda.so.1")
    x, y = torch.ones(1, device="cuda"), torch.zeros(1).pin_memory()
    kernel.launch(1, 1, (ctypes.c_void_p(y.data_ptr()), x), stream=0)
    assert driver.cuStreamSynchronize_ptsz(None) == 0
    assert y.item() == 1


def be_a_rank(barrier):
    x = torch.ones(N, device="cuda", dtype=torch.int32)
    barrier.wait()
    scale("int").launch(GRID, 256, (x, 7, N))
    assert (x == 7).all()


def test_eight_processes_cause_one_compile(daemon):
    context = multiprocessing.get_context("spawn")
    barrier, compiles = context.Barrier(8, timeout=120), daemon.counter("compiles")
    ranks = [context.Process(target=be_a_rank, args=(barrier,)) for _ in range(8)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join()
    assert [rank.exitcode for rank in ranks] == [0] * 8
    assert daemon.counter("compiles") == compiles + 1


EXTENSION = """
#include <torch/extension.h>

template <typename scalar_t>
__global__ void add_bias(const scalar_t* in, scalar_t* out, scalar_t bias, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] + bias;
}

torch::Tensor forward(torch::Tensor in, double bias) {
  torch::Tensor out = torch::empty_like(in);
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(in.scalar_type(), "forward", [&] {
    add_bias<scalar_t><<<(in.numel() + 255) / 256, 256>>>(
        in.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), bias, in.numel());
  });
  return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("forward", &forward); }
"""


def test_an_extension_files_half_kernel_matches_pytorch():
    kernel = kiln.kernel(kiln.Source.text(EXTENSION), "add_bias<at::Half>")
    x = torch.randn(N, device="cuda").half()
    out = torch.full_like(x, float("nan"))
    kernel.launch(GRID, 256, (x, out, 0.75, N))
    assert kernel.artifact.compiler == "nvcc"
    assert torch.equal(out, x + 0.75)
    with pytest.raises(TypeError, match="float16"):
        kernel.launch(GRID, 256, (x.float(), out, 0.75, N))
