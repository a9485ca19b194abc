"""Templates, structs, and arrays that are passed on purpose. The driver is the fake one."""

import ctypes
import struct
from types import SimpleNamespace

import numpy as np
import pytest

import kiln
from fake_gpu import ON_GPU_0, ON_GPU_1, array, kernel_of

pytestmark = pytest.mark.usefixtures("driver")

PINNED = 1 << 47
FILL = kiln.Source.text(
    "template <class T, class U, int N> __global__ void fill(T* x, const U* y) { *x = T(*y * N); }"
)


def test_a_function_follows_the_dtypes_and_the_gpu_of_its_arguments(daemon, driver):
    driver.cuInit(0)  # As the arrays' library would have.
    fill = kiln.function(FILL, "fill<{0}, {1}, {N}>")
    kernel = fill.kernel((array("<f2", ON_GPU_1), array("<i4", ON_GPU_1)), N=3)
    assert (kernel.info.parameter_types, kernel.device) == (["__half*", "int const*"], 1)

    hits = daemon.counter("hits")
    fill.launch(5, 2, (array("<f2", ON_GPU_1), array("<i4", ON_GPU_1)), N=3, shared_bytes=8)
    assert struct.unpack("7I", ctypes.string_at(driver.fake_last_launch(), 28))[::3] == (5, 2, 8)
    assert daemon.counter("hits") == hits
    other = fill.kernel((array("<f8"), array("|u1")), N=np.int8(4))
    assert (other.info.name, other.device) == ("fill<double, unsigned char, 4>", 0)


def test_a_function_says_what_its_expression_lacks(driver):
    driver.cuInit(0)
    fill = kiln.function(FILL, "fill<{0}, {U}, 1>")
    assert fill.kernel([array(), None], U=np.float64).info.name == "fill<float, double, 1>"
    with pytest.raises(TypeError, match="needs the keyword U"):
        fill.launch(1, 1, (array(), None))
    with pytest.raises(TypeError, match=r"needs an array as args\[0\]"):
        fill.launch(1, 1, (None, None), U="int")
    with pytest.raises(ValueError, match=r"args\[0\] is on the CPU"):
        fill.launch(1, 1, (np.ones(1), None), U="int")
    with pytest.raises(TypeError, match=r"no C\+\+ type for '\|V3'"):
        fill.launch(1, 1, (array("|V3"), None), U="int")
    with pytest.raises(ValueError, match="an argument's place"):
        kiln.function(FILL, "fill<{}>")
    with pytest.raises(TypeError, match="There is no option"):
        kiln.function(FILL, "fill", flag=[])


STRUCTS = """
enum class Mode : short { a, b };
struct Base { char tag; };
struct Tap { char used; double weight; };
struct P : Base { float* __restrict__ y; Mode mode; alignas(32) int n[2][2]; Tap taps[2];
                  float2 f; };
"""


@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
@pytest.mark.parametrize("linkage", ["", 'extern "C"'])
def test_a_struct_is_laid_out_as_the_compiler_says(launch, linkage, compiler):
    kernel = kernel_of("int, P p", STRUCTS + linkage, compiler=compiler)
    given = {
        "f": {"y": 0.5},
        "tag": 7,
        "y": array(stream=5),
        "mode": 1,
        "n": [[1, 2], (3, 4)],
        "taps": [{"weight": 1.5}, {"used": 1, "weight": 2}],
    }
    sent = launch(kernel, 0, given)
    expected = struct.pack(
        "<b7xQh14x4ib7xdb7xd2f8x", 7, ON_GPU_0, 1, 1, 2, 3, 4, 0, 1.5, 1, 2, 0, 0.5
    )
    assert (sent.args[1], sent.stream) == (expected, 5)
    assert launch(kernel, 0, {"n": np.arange(1, 5, dtype="i4")}).args[1][32:48] == expected[32:48]


@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
def test_fields_of_every_spelling_are_converted_by_value(launch, compiler):
    fields = """struct P { double taps[2]; float* const __restrict__ x; float (*rows)[4];
                           struct { int a; const int b; } in[1]; union { int i, j; }; };"""
    given = {
        "taps": np.array([1, 2], ">i8"),
        "x": array(),
        "rows": array(address=ON_GPU_0 + 16),
        "in": [{"b": 3}],
        "i": 4,
        "j": 4,
    }
    sent = launch(kernel_of("P p", fields, compiler=compiler), given)
    assert sent.args == [struct.pack("2d2Q3i4x", 1, 2, ON_GPU_0, ON_GPU_0 + 16, 0, 3, 4)]
    raw = {"p": (ctypes.c_void_p * 2)(8, 16), "c": ctypes.create_string_buffer(b"text", 8)}
    sent = launch(kernel_of("P", "struct P { float* p[2]; char c[8]; };"), raw)
    assert sent.args == [struct.pack("2Q8s", 8, 16, b"text")]


@pytest.mark.filterwarnings("error")
def test_what_compiles_later_keeps_its_options_and_its_folder(launch, tmp_path, monkeypatch):
    for folder, size in [("a", 2), ("b", 3)]:
        (tmp_path / folder / "inc").mkdir(parents=True)
        (tmp_path / folder / "inc/i.h").write_text(f"#define I {size}")
        (tmp_path / folder / "first.h").write_text(f"#define F {size}")
        (tmp_path / folder / "k.cu").write_text(
            f"#include <i.h>\nstruct P {{ char c[N * I * F * {size}], last; }};"
            "template <class T> __global__ void k(T*, P) {}"
        )
    monkeypatch.chdir(tmp_path / "a")
    defines, flags = {"N": 5}, ["-Iinc", "-include", "first.h"]
    function = kiln.function(kiln.Source.file("k.cu"), "k<{0}>", defines=defines, flags=iter(flags))
    kernel = kiln.kernel("k.cu", "k<float>", defines=defines, flags=flags)
    tuner = kiln.autotune("k.cu", "k<int>", space={"N": [5]}, flags=flags)
    both = kiln.kernel_all([["k.cu", "k<int>"]] * 2, defines=iter(["N=5"]), flags=flags)
    defines["N"] = 7
    monkeypatch.chdir(tmp_path / "b")
    for each in (function.kernel([array()]), kernel, *both):
        assert launch(each, None, {"last": 1}).args[1] == bytes(40) + b"\1"
    assert tuner.first().kernel.info.parameter_sizes == [8, 41]


def test_a_structs_fields_are_checked_as_arguments_are(launch):
    kernel = kiln.load(kiln.Source.text(STRUCTS + "__global__ void k(P) {}")).kernel()
    for given, error, words in [
        (
            {"y": array("<f8")},
            TypeError,
            r"field of argument 1 \(float\* y\) takes an array of float32",
        ),
        ({"taps": [{}, {"used": 999}]}, OverflowError, r"\(char taps\[1\].used\) is 999"),
        ({"n": [1, 2, 3]}, TypeError, "n is an array of 2 by 2, and was given 3"),
        ({"n": [[1], [2, 3, 4]]}, TypeError, "given 4 values in another shape"),
        ({"n": np.ones(4, "f")}, TypeError, r"n\[0\]\) takes an integer"),
        ({"tag": [1]}, TypeError, "tag is no array"),
        ({"n": 1}, TypeError, "is no plain number"),
        ({"z": 1}, TypeError, 'has no member "z"'),
        ({"y), x": 1}, TypeError, "by the names of its fields"),
    ]:
        with pytest.raises(error, match=words):
            launch(kernel, given)


def test_the_layout_of_an_edited_source_is_not_taken_for_the_loaded_codes(launch, tmp_path):
    file = tmp_path / "k.cu"
    file.write_text("struct P { int a, b; }; __global__ void k(P) {}")
    kernel = kiln.kernel(file)
    file.write_text("struct P { int b, a; }; __global__ void k(P) {}")
    with pytest.raises(ValueError, match="its source has changed since it was loaded"):
        launch(kernel, {"a": 1})
    assert launch(kiln.kernel(file), {"a": 1}).args == [struct.pack("ii", 0, 1)]
    file.unlink()
    with pytest.raises(ValueError, match="its source has changed since it was loaded"):
        launch(kernel, {"a": 1})
    with pytest.raises(TypeError, match="strict request's structs take no dict"):
        launch(kernel_of("P", "struct P { int a; };", strict=True), {"a": 1})


def test_a_strided_array_is_checked_in_every_other_way(launch):
    kernel = kernel_of("float* x")
    column = array(strides=(32,), stream=6)
    with pytest.raises(ValueError, match=r"kiln\.strided"):
        launch(kernel, column)
    sent = launch(kernel, kiln.strided(column))
    assert (sent.args, sent.stream) == ([struct.pack("Q", ON_GPU_0)], 6)
    with pytest.raises(TypeError, match="takes an array of float32"):
        launch(kernel, kiln.strided(array("<i4", strides=(32,))))


def on_host(address):
    interface = {"typestr": "<f4", "data": (address, False), "shape": (4,)}
    return SimpleNamespace(__array_interface__=interface, shape=(4,), dtype="float32", nbytes=16)


def test_only_pinned_memory_passes_as_pinned_and_it_is_held_until_the_kernel_ends(launch):
    kernel = kiln.kernel(kiln.Source.text("__global__ void k(float*) {}"), device=1)
    sent = launch(kernel, kiln.pinned(on_host(PINNED)))
    assert sent.args == [struct.pack("Q", PINNED)]
    assert "record" in sent.queued
    for pageable in (np.ones(4, "f"), on_host(ON_GPU_0 - 8)):
        with pytest.raises(ValueError, match="not pinned"):
            kiln.pinned(pageable)
    with pytest.raises(TypeError, match="an array on the CPU"):
        kiln.pinned(array())

    host = on_host(PINNED)
    moved = kiln.pinned(host)
    host.__array_interface__["data"] = (PINNED + 256, False)
    with pytest.raises(ValueError, match="has moved"):
        launch(kernel, moved)


def test_arrays_of_no_one_gpu_go_to_the_current_one(daemon, driver):
    host, context = kiln.pinned(on_host(PINNED)), ctypes.c_void_p()
    fill = kiln.function(FILL, "fill<{0}, {1}, 1>")
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 1)
    driver.cuCtxPushCurrent_v2(context)
    try:
        assert fill.kernel((host, host)).device == 1
        hits = daemon.counter("hits")
        fill.kernel((host, host))
        assert daemon.counter("hits") == hits
        ops = kiln.Ops()
        driver.fake_expect_arguments(None, 0)
        ops.softmax(host, host)
        assert list(ops._on) == [1]
    finally:
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))


def test_a_launch_with_no_array_goes_to_the_stream_that_a_framework_imposes(launch, monkeypatch):
    monkeypatch.setattr(kiln._arrays.imposed, "stream", 77)
    assert launch(kernel_of("int"), 1).stream == 77


def test_a_tensor_map_has_its_arrays_shape_and_stream(launch):
    kernel = kernel_of("const __grid_constant__ CUtensorMap m", "#include <cuda.h>\n")
    rows = array("<f2", shape=(30, 100), strides=(256, 2), stream=4)
    sent = launch(kernel, kiln.tensor_map(rows, (8, 16), swizzle=32))
    assert sent.args[0].rstrip(b"\0") == b"type 6, 16 of 100, 8 of 30 by 256, 100"
    assert sent.stream == 4
    with pytest.raises(ValueError, match="the stride of axis 0 is 200 bytes"):
        kiln.tensor_map(array("<f2", shape=(30, 100)), (8, 16))
    with pytest.raises(TypeError, match="is no CUtensorMap"):
        launch(kernel_of("float4 v"), kiln.tensor_map(rows, (8, 16)))

    moved = kiln.tensor_map(rows, (8, 16))
    rows.__cuda_array_interface__["data"] = (ON_GPU_0 + 256, False)
    with pytest.raises(ValueError, match="has moved"):
        launch(kernel, moved)


@pytest.mark.parametrize("grid", [0, (3, 0), (0, 0, 0)])
def test_an_empty_grid_does_nothing(launch, grid):
    assert (
        "launch"
        not in launch(kernel_of("float* x"), array(shape=(0,), address=0), grid=grid).queued
    )


def test_errors_use_pythons_names():
    for ask, words in [
        (lambda: kiln.kernel(FILL), "as in 'fill<...>'"),
        (lambda: kiln.compile(FILL, strict=True, compiler="nvcc"), "strict=True is NVRTC's"),
        (lambda: kiln.compile(FILL, flags=["-arch=sm_80"], strict=True), "(target=)"),
        (
            lambda: kiln.kernel(kiln.Source.text("int f(); __global__ void k() { f(); }")),
            "with link=,",
        ),
    ]:
        with pytest.raises(kiln.Error) as caught:
            ask()
        assert words in str(caught.value)
        assert "--kernel" not in str(caught.value)
    with pytest.raises(kiln.Error, match="--strict, said the source"):
        kiln.kernel(kiln.Source.text("#error --strict, said the source\n"))


def test_kernel_all_and_start_give_what_kernel_gives():
    sized = kiln.Source.text(
        "template <int K> struct S { char c[K]; }; template <int M> __global__ void k(S<M * N>) {}"
    )
    wanted = [
        (sized, "k<1>"),
        (sized, "k<2>", {"defines": {"N": 5}}),
        kiln.Source.text("__global__ void k() {}"),
    ]
    kernels = kiln.kernel_all(wanted, defines={"N": 3}, device=1)
    assert [each.info.parameter_sizes for each in kernels] == [[3], [10], []]
    assert {each.device for each in kernels} == {1}

    pending = kiln.start(sized, "k<1>", defines={"N": 3}, device=1)
    assert pending.kernel().function == kernels[0].function
    assert pending.ready()
    broken = kiln.start(sized, "k<1>")
    while not broken.ready():
        pass
    with pytest.raises(kiln.Error, match='"N" is undefined'):
        broken.kernel()


def test_ops_take_their_sizes_and_stream_from_the_arrays(driver):
    ops = kiln.Ops()
    rows = array("<f2", ON_GPU_1, (2, 3, 64), stream=7)
    driver.fake_expect_arguments(None, 0)
    ops.softmax(rows, rows)
    assert struct.unpack("32xQ", ctypes.string_at(driver.fake_last_launch(), 40)) == (7,)

    x, out, count = array(), array(address=ON_GPU_0 + 64), array("<i8", ON_GPU_0 + 128, (1,))
    for call, error, words in [
        (lambda: ops.sum(x, out), ValueError, "out has 4 elements, and must have 1"),
        (lambda: ops.sum(x, count), TypeError, "sum: out takes an array of float32"),
        (lambda: ops.inclusive_sum(rows, rows), TypeError, "float64, int32, int64, not float16"),
        (lambda: ops.select(x, out, out, count), TypeError, "test must hold bool"),
        (lambda: ops.select(x, ("~", 1), out, count), ValueError, "A comparison is one of"),
        (lambda: ops.select(count, (">", 0.5), count, count), TypeError, "bound takes an integer"),
        (lambda: ops.rms_norm(x, count, 1e-6, out), ValueError, "weights has 1 elements"),
        (lambda: ops.normalize(x, 0, array(strides=(8,))), ValueError, r"out is not .* address\.$"),
        (lambda: ops.normalize(np.ones(4), 0, out), ValueError, "x is on the CPU"),
    ]:
        with pytest.raises(error, match=words):
            call()
