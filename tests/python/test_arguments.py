"""What reaches the driver for each Python value. The driver is the fake one, with two GPUs."""

import ctypes
import math
import random
import struct
import sys
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import kiln
from fake_gpu import ON_GPU_0, ON_GPU_1, array, kernel_of

pytestmark = pytest.mark.usefixtures("driver")


def address_in(capsule, name):
    get_pointer = ctypes.pythonapi.PyCapsule_GetPointer
    get_pointer.restype = ctypes.c_void_p
    get_pointer.argtypes = [ctypes.py_object, ctypes.c_char_p]
    return get_pointer(capsule, name)


class OnlyDlpack:
    """A NumPy array that claims to be on GPU 0."""

    def __init__(self, values):
        self.values = values

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream):
        self.stream = stream
        capsule = self.values.__dlpack__()
        ctypes.c_int.from_address(address_in(capsule, b"dltensor") + 8).value = 2
        return capsule


class Versioned(OnlyDlpack):
    """The same through DLPack 1, and as the type that has `code` there."""

    BFLOAT, E4M3, E5M2 = 4, 10, 12

    def __init__(self, values, code=None):
        self.values, self.code = values, code

    def __dlpack__(self, stream, max_version=None):
        self.stream = stream
        capsule = self.values.__dlpack__(max_version=max_version)
        tensor = address_in(capsule, b"dltensor_versioned") + 32
        ctypes.c_int.from_address(tensor + 8).value = 2
        if self.code is not None:
            ctypes.c_uint8.from_address(tensor + 20).value = self.code
        return capsule


class Exchanged(Versioned):
    """The same through DLPack's table of C functions, on stream 5."""

    @ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.POINTER(ctypes.c_void_p))
    def _lend(self, out):
        capsule = self.__dlpack__(None, (1, 1))
        out[0] = address_in(capsule, b"dltensor_versioned")
        ctypes.pythonapi.PyCapsule_SetDestructor(ctypes.py_object(capsule), None)
        return 0

    @ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.POINTER(ctypes.c_void_p))
    def _current_stream(_type, _device, out):  # noqa: N805
        out[0] = 5
        return 0

    _name = b"dlpack_exchange_api"  # The capsule keeps no copy.
    _table = (ctypes.c_void_p * 7)(
        1,
        0,
        0,
        ctypes.cast(_lend, ctypes.c_void_p),
        0,
        0,
        ctypes.cast(_current_stream, ctypes.c_void_p),
    )
    __dlpack_c_exchange_api__ = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
    )(("PyCapsule_New", ctypes.pythonapi))(_table, _name, None)


class OfJax(OnlyDlpack):
    __module__ = "jaxlib._jax"


def frozen(values):
    values.flags.writeable = False
    return values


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


@pytest.mark.parametrize("top", ["", 'extern "C"'])
def test_a_read_only_array_goes_only_to_a_pointer_to_const(launch, top):
    kernel = kernel_of(
        "const real* x, real* y, handle z", "using real = float; using handle = float*;" + top
    )
    values = frozen(np.zeros(4, np.float32))
    jax = OfJax(np.zeros(4, np.float32))
    for given, address in [
        (array(data=(ON_GPU_0, True)), ON_GPU_0),
        (Versioned(values), values.ctypes.data),
        (Exchanged(values), values.ctypes.data),
        (jax, jax.values.ctypes.data),
    ]:
        assert launch(kernel, given, None, None).args[0] == struct.pack("Q", address)
        for index, args in ((2, (None, given, None)), (3, (None, None, given))):
            with pytest.raises(ValueError, match=f"argument {index} .* is read-only"):
                launch(kernel, *args)
    assert launch(kernel, None, Exchanged(np.zeros(4, np.float32)), None).queued == "launch 5"


def test_a_masked_array_is_refused(launch):
    kernel = kernel_of("const float* x")
    both = Versioned(np.zeros(4, np.float32))
    both.__cuda_array_interface__ = array(mask=array("|b1")).__cuda_array_interface__
    for masked in (array(mask=array("|b1")), both):
        with pytest.raises(ValueError, match=r"\(float const\* x\) has a mask"):
            launch(kernel, masked)
    assert launch(kernel, array(mask=None)).args == [struct.pack("Q", ON_GPU_0)]


def test_bfloat16_is_told_by_dlpack_where_the_interface_has_no_name_for_it(launch):
    class Raising(Versioned):
        @property
        def __cuda_array_interface__(self):
            raise KeyError("bfloat16")

    kernel = kernel_of("const __nv_bfloat16* x", "#include <cuda_bf16.h>\n")
    values = np.zeros(4, np.float16)
    both = Versioned(values, Versioned.BFLOAT)
    both.__cuda_array_interface__ = array("<V2", stream=7).__cuda_array_interface__
    for given, stream in ((both, 7), (Raising(values, Versioned.BFLOAT), 0)):
        sent = launch(kernel, given)
        assert (sent.args, sent.stream) == ([struct.pack("Q", values.ctypes.data)], stream)


@pytest.mark.parametrize("top", ["", 'extern "C"'])
def test_a_pointer_to_cudas_own_struct_takes_its_format_and_alignment(launch, top):
    kernel = kernel_of(
        "__nv_fp8_e4m3* a, float4* b, __half2* c, float3* d", "#include <cuda_fp8.h>\n" + top
    )

    def give(index, value):
        return launch(kernel, *(value if i == index else None for i in range(4))).args[index]

    bytes_ = np.zeros(4, np.uint8)
    for index, value in [
        (0, Versioned(bytes_, Versioned.E4M3)),
        (0, array("|u1", ON_GPU_0 + 1)),
        (1, array("<f4", ON_GPU_0 + 16)),
        (1, array("<c8")),
        (1, array("<i4")),
        (2, array("<f2", ON_GPU_0 + 4)),
        (3, array("<f4", ON_GPU_0 + 4)),
    ]:
        assert give(index, value) != bytes(8)
    for index, value, error, words in [
        (0, Versioned(bytes_, Versioned.E5M2), TypeError, "float8_e4m3fn, not of float8_e5m2"),
        (1, array("<f8"), TypeError, "float32, not of float64"),
        (2, Versioned(np.zeros(4, np.float16), Versioned.BFLOAT), TypeError, "not of bfloat16"),
        (1, array("<f4", ON_GPU_0 + 4), ValueError, "aligned to 16 bytes, .* 4 bytes past"),
        (1, ctypes.c_void_p(8), ValueError, "aligned to 16 bytes"),
        (2, array("<f2", ON_GPU_0 + 2), ValueError, "aligned to 4 bytes"),
    ]:
        with pytest.raises(error, match=f"argument {index + 1} .*{words}"):
            give(index, value)


def test_a_given_stream_waits_for_the_one_that_an_interface_names(launch, driver):
    kernel = kernel_of("float* x, float* y")
    on_7 = array(stream=7)
    assert launch(kernel, on_7, on_7, stream=9).queued == "record 7, wait 9, launch 9, record 9"
    assert launch(kernel, on_7, None, stream=7).queued == "launch 7"
    assert launch(kernel, on_7, None).queued == "launch 7"
    driver.fake_set_state(True, False)
    assert launch(kernel, array(stream=1), None, stream=9).queued == "launch 9"


def test_a_write_that_its_library_cannot_wait_for_ends_before_the_launch_returns(launch):
    kernel, values = kernel_of("const float* x, float* y"), OnlyDlpack(np.zeros(1, np.float32))
    assert launch(kernel, None, values).queued == "launch 0, synchronize 0"
    assert "synchronize" not in launch(kernel, values, None).queued
    assert "synchronize" not in launch(kernel, None, values, stream=9).queued


def test_an_array_outlives_a_kernel_on_another_stream_and_no_more(launch, driver):
    kernel, ended = kernel_of("const float* x"), threading.Event()
    driver.fake_set_state(False, True)
    given = array(stream=7)
    weakref.finalize(given, ended.set)
    launch(kernel, given, stream=9)
    del given
    assert not ended.wait(0.1)
    driver.fake_set_state(False, False)
    assert ended.wait(60)


def test_a_bare_zero_is_right_for_either_default_stream(launch, driver):
    kernel = kernel_of("")
    assert launch(kernel, stream=0).queued == "launch 0, record 0, wait 2"
    assert launch(kernel, stream=SimpleNamespace(cuda_stream=0)).queued == "launch 0"
    assert launch(kernel).queued == "launch 0"
    driver.fake_set_state(True, False)
    assert launch(kernel, stream=0).queued == "launch 2"


def test_cuda_pythons_choice_of_the_default_stream_is_followed(launch, monkeypatch):
    monkeypatch.setenv("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM", "1")
    monkeypatch.setitem(sys.modules, "cuda.bindings", SimpleNamespace())
    assert launch(kernel_of("")).queued == "launch 2"


def test_pointers_to_rows_and_dependent_types_take_arrays(launch):
    code = "template <class T> struct Of { using P = T*; };"
    code += "template <class T> __global__ void k(T rows[][4], typename Of<T>::P p) {}"
    kernel = kiln.kernel(kiln.Source.text(code), "k<float>")
    assert launch(kernel, array(), array()).args == [struct.pack("Q", ON_GPU_0)] * 2


def test_with_no_array_the_stream_is_the_frameworks(launch, driver, monkeypatch):
    cuda = SimpleNamespace(
        is_initialized=lambda: True, current_stream=lambda _: SimpleNamespace(cuda_stream=5)
    )
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda, Tensor=bytes))
    assert launch(kernel_of("float* x"), ctypes.c_void_p(64)).stream == 5

    module = kiln.load(kiln.Source.text("__device__ int n; __global__ void k() { ++n; }"))
    launch(module.kernel())
    module.read("n")
    module.write("n", np.int32(1))
    assert driver.fake_queued() == b"launch 5, synchronize 5, synchronize 5, synchronize 0"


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


def test_a_variable_does_not_mix_floating_point_with_integers():
    code = "__device__ float gain; __device__ int n; __global__ void k() { gain = n; }"
    module = kiln.load(kiln.Source.text(code))
    with pytest.raises(TypeError, match="gain is floating point"):
        module.write("gain", np.int32(2))
    with pytest.raises(TypeError, match="n is an integer"):
        module.write("n", ctypes.c_float(2))
    for value in (np.float32(2), struct.pack("f", 3)):
        module.write("gain", value)
        assert module.read("gain") == bytes(memoryview(value))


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
