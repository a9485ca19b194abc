"""What reaches the driver for each Python value. The driver is the fake one, with two GPUs."""

import ctypes
import math
import os
import random
import struct
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import kiln

ON_GPU_0, ON_GPU_1 = 1 << 48, 2 << 48


@pytest.fixture(scope="module", autouse=True)
def driver(daemon):
    os.environ["FAKE_CUDA_GPUS"] = "90 80"
    driver = ctypes.CDLL(daemon.root / "tests/fake_driver/libcuda/libcuda.so.1")
    driver.fake_argument.restype = driver.fake_last_launch.restype = ctypes.c_void_p
    return driver


@pytest.fixture
def launch(driver):
    def launch(kernel, *args, **config):
        sizes = kernel.info.parameter_sizes
        driver.fake_expect_arguments((ctypes.c_int * len(sizes))(*sizes), len(sizes))
        kernel.launch(**{"grid": 1, "block": 1, "args": args} | config)
        *shape, stream = struct.unpack("7I4xQ", ctypes.string_at(driver.fake_last_launch(), 40))
        raw = [ctypes.string_at(driver.fake_argument(i), size) for i, size in enumerate(sizes)]
        return SimpleNamespace(args=raw, shape=shape, stream=stream)

    return launch


def kernel_of(parameters, top="", **options):
    return kiln.kernel(kiln.Source.text(f"{top} __global__ void k({parameters}) {{}}"), **options)


def array(typestr="<f4", address=ON_GPU_0, shape=(4,), **more):
    interface = {"typestr": typestr, "data": (address, False), "shape": shape, "version": 3}
    return SimpleNamespace(__cuda_array_interface__=interface | more)


class OnlyDlpack:
    """A NumPy array that claims to be on GPU 0."""

    def __init__(self, values):
        self.values = values

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream):
        self.stream = stream
        capsule = self.values.__dlpack__()
        get_pointer = ctypes.pythonapi.PyCapsule_GetPointer
        get_pointer.restype, get_pointer.argtypes = (
            ctypes.c_void_p,
            [ctypes.py_object, ctypes.c_char_p],
        )
        ctypes.c_int.from_address(get_pointer(capsule, b"dltensor") + 8).value = 2
        return capsule


@pytest.mark.parametrize("top", ["", 'extern "C"'])
def test_integers_take_their_parameters_type_to_the_ends_of_its_range(launch, top):
    kernel = kernel_of("signed char a, unsigned short b, int c, long d, size_t e, bool f", top)
    ranges = [
        (-128, 127),
        (0, 65535),
        (-(2**31), 2**31 - 1),
        (-(2**63), 2**63 - 1),
        (0, 2**64 - 1),
        (0, 1),
    ]
    for end, step in ((0, -1), (1, 1)):
        values = [limits[end] for limits in ranges]
        assert b"".join(launch(kernel, *values).args) == struct.pack("<bHiqQ?", *values)
        for i, name in enumerate("abcdef"):
            with pytest.raises(
                OverflowError, match=rf"argument {i + 1} \(.* {name}\) is {values[i] + step},"
            ):
                launch(kernel, *values[:i], values[i] + step, *values[i + 1 :])
    assert launch(kernel, True, np.int64(2), 0, 0, 0, np.True_).args[::5] == [b"\1", b"\1"]
    for wrong in (1.0, "1", None, array(), np.ones(1, int)):
        with pytest.raises(TypeError, match=r"k: argument 3 \(int c\) takes an integer"):
            launch(kernel, 0, 0, wrong, 0, 0, 0)


def test_reals_are_rounded_as_numpy_rounds_them(launch):
    kernel = kernel_of("__half h, __nv_bfloat16 b, float f, double d", "#include <cuda_bf16.h>\n")
    chance = random.Random(1)
    values = [chance.uniform(-1, 1) * 2.0 ** chance.randint(-160, 15) for _ in range(500)]
    for x in [
        *values,
        0.0,
        -0.0,
        3,
        65519.9,
        2049.0,
        2051.0,
        2.0**-25,
        math.inf,
        -math.inf,
        math.nan,
    ]:
        half, _, single, double = launch(kernel, x, 0, x, x).args
        assert (half, single, double) == tuple(
            t(x).tobytes() for t in (np.float16, np.float32, np.float64)
        )
    for x, bits in (
        (1.0, 0x3F80),
        (1 + 2**-8, 0x3F80),
        (1 + 3 * 2**-8, 0x3F82),
        (-3.38e38, 0xFF7E),
    ):
        assert launch(kernel, 0, x, 0, 0).args[1] == struct.pack("<H", bits)
    for i, large in enumerate([65520, 3.4e38, 3.5e38, 10**400]):
        with pytest.raises(OverflowError, match=f"argument {i + 1} .* out of range"):
            launch(kernel, *(large if j == i else 0 for j in range(4)))
    with pytest.raises(TypeError, match=r"\(float f\) takes a number, not str"):
        launch(kernel, 0, 0, "1", 0)


def test_a_type_that_cannot_be_told_is_not_guessed(launch):
    kernel = kernel_of(
        "real a, handle p, P s",
        'typedef float real; typedef int* handle; struct P { int x, y, z; }; extern "C"',
    )
    point = struct.pack("3i", 1, 2, 3)
    assert launch(kernel, np.float32(2), array(), point).args == [
        struct.pack("f", 2),
        struct.pack("Q", ON_GPU_0),
        point,
    ]
    with pytest.raises(TypeError, match=r"argument 1 \(a\) .* Pass a NumPy scalar.* 4 bytes"):
        launch(kernel, 2.0, None, point)
    with pytest.raises(TypeError, match=r"has 4 bytes, and this numpy\.float64 has 8"):
        launch(kernel, np.float64(2), None, point)


def test_arrays_go_by_address_and_wrong_ones_are_named(launch):
    kernel = kernel_of("const float* x, void* y")

    def address(value):
        return struct.unpack("Q", launch(kernel, value, array("|i1")).args[0])[0]

    values = np.zeros((2, 3), np.float32)
    assert address(array(shape=(2, 1, 3), strides=(12, 99, 4))) == ON_GPU_0
    assert address(OnlyDlpack(values[1])) == values[1].ctypes.data
    assert (address(None), address(ctypes.c_void_p(64)), address(array(address=0, shape=(0,)))) == (
        0,
        64,
        0,
    )
    for wrong, error, words in [
        (array("<f8"), TypeError, "array of float32, not of float64"),
        (array(">f4"), TypeError, "not of >f4"),
        (OnlyDlpack(np.zeros(3, np.int32)), TypeError, "not of int32"),
        (values, ValueError, "on the CPU"),
        (array(address=64), ValueError, "on the CPU"),
        (array(address=ON_GPU_1), ValueError, "on GPU 1, .* device=1"),
        (array(strides=(8,)), ValueError, "not contiguous"),
        (OnlyDlpack(values.T), ValueError, "not contiguous"),
        (64, TypeError, "takes an array on the GPU"),
        (np.float64(1), TypeError, "takes an array on the GPU"),
        (np.int64(64), TypeError, "takes an array on the GPU"),
        ((ctypes.c_float * 2)(), TypeError, "takes an array on the GPU"),
        (array(address=0), ValueError, "no memory of its own"),
    ]:
        with pytest.raises(error, match=rf"argument 1 \(float const\* x\) .*{words}"):
            address(wrong)
    with pytest.raises(TypeError, match=r"takes 2 arguments \(x, y\), but was given 1"):
        launch(kernel, None)
    with pytest.raises(TypeError, match=r"written \(x,\)"):
        launch(kernel, args=array())


def test_pointers_to_rows_and_dependent_types_take_arrays(launch):
    code = "template <class T> struct Of { using P = T*; };"
    code += "template <class T> __global__ void k(T rows[][4], typename Of<T>::P p) {}"
    kernel = kiln.kernel(kiln.Source.text(code), "k<float>")
    assert launch(kernel, array(), array()).args == [struct.pack("Q", ON_GPU_0)] * 2


def test_with_no_array_the_stream_is_the_frameworks(launch, monkeypatch):
    cuda = SimpleNamespace(
        is_initialized=lambda: True, current_stream=lambda _: SimpleNamespace(cuda_stream=5)
    )
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda, Tensor=bytes))
    assert launch(kernel_of("float* x"), ctypes.c_void_p(64)).stream == 5


def test_a_library_kernel_tells_its_shape():
    softmax = kiln.kernel("softmax")
    assert softmax.default_cluster == softmax.artifact.launch_defaults.cluster == (8, 1, 1)
    assert softmax.max_shared_bytes > 48 * 1024


def test_the_stream_is_the_arrays_own_unless_one_is_given(launch):
    kernel = kernel_of("float* x, float* y")
    assert launch(kernel, array(stream=7), array(stream=None)).stream == 7
    assert launch(kernel, None, None).stream == 0
    with pytest.raises(ValueError, match=r"\(float\* y\) .* another stream"):
        launch(kernel, array(stream=7), array(stream=1))
    borrowed = OnlyDlpack(np.zeros(1, np.float32))
    for stream in (
        9,
        SimpleNamespace(cuda_stream=9),
        SimpleNamespace(ptr=9),
        SimpleNamespace(__cuda_stream__=lambda: (0, 9)),
    ):
        assert (
            launch(kernel, array(stream=7), borrowed, stream=stream).stream == borrowed.stream == 9
        )
    with pytest.raises(TypeError, match="stream must be"):
        launch(kernel, None, None, stream="side")


def test_a_launch_has_its_shape_and_is_checked_as_in_cpp(launch):
    kernel = kernel_of("")
    assert launch(kernel, grid=(2, 3), block=[np.int64(4), 5, 6], shared_bytes=64).shape == [
        2,
        3,
        1,
        4,
        5,
        6,
        64,
    ]
    assert kernel.occupancy(256) == kiln.Occupancy(8, 80)
    for wrong in (2.0, (), (1, 1, 1, 1)):
        with pytest.raises(TypeError, match="grid must be an integer"):
            launch(kernel, grid=wrong)
    for config in ({"grid": -1}, {"block": 2048}, {"block": None}):
        with pytest.raises(kiln.Error) as caught:
            launch(kernel, **config)
        assert caught.value.code == "invalid_launch"


def test_a_device_can_be_named(launch):
    second = kernel_of("float* x", device=1)
    assert (second.device, second.artifact.target) == (1, "sm_80")
    assert launch(second, array(address=ON_GPU_1)).args == [struct.pack("Q", ON_GPU_1)]
    assert kernel_of("float* x").device == 0
    with pytest.raises(kiln.Error, match="GPU 2"):
        kernel_of("", device=2)


def test_each_module_has_its_own_variables():
    source = kiln.Source.text("__constant__ int table[2]; __global__ void k() {}")
    one, other = kiln.load(source), kiln.load(source)
    one.write("table", np.array([3, 4], np.int32))
    assert (one.read("table"), other.read("table")) == (struct.pack("2i", 3, 4), bytes(8))
    assert one.kernel().info.name == "k"
    with pytest.raises(TypeError, match="buffer"):
        one.write("table", 3)
    with pytest.raises(TypeError, match="table has 8 bytes, and this value has 4"):
        one.write("table", np.int32(3))
