"""kiln.autotune, on the fake driver, which reads a candidate's time and act from its name."""

import ctypes
import os
import pty
import struct
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import kiln

ERRS, IDLES = 2, 3
N = 100
CODE = """
template <int Nanoseconds, int Act> __global__ void candidate(const float* in, float* out, int n) {}
struct Arguments { const float* in; float* out; int n; };
template <int Nanoseconds, int Act> __global__ void indirect(Arguments arguments) {}
"""


@pytest.fixture(scope="module", autouse=True)
def driver(daemon):
    os.environ["FAKE_CUDA_GPUS"] = "90"
    driver = ctypes.CDLL(daemon.root / "tests/fake_driver/libcuda/libcuda.so.1")
    driver.fake_last_launch.restype = ctypes.c_void_p
    return driver


@pytest.fixture
def autotune(request):
    def autotune(space, kernel="candidate", **options):
        source = kiln.Source.text(f"// {request.node.name}{CODE}")
        return kiln.autotune(
            source, kernel + "<${NS}, ${ACT}>", space=space, **{"block": 64} | options
        )

    return autotune


def on_gpu(values):
    address = values.ctypes.data | 1 << 48
    interface = values.__array_interface__ | {"data": (address, False)}
    return SimpleNamespace(__cuda_array_interface__=interface, values=values, address=address)


def arguments():
    return on_gpu(np.arange(N, dtype="f")), on_gpu(np.zeros(N, "f")), N


def test_the_first_launch_for_a_key_tunes_and_each_has_the_winners_shape(autotune, driver):
    space = {"NS": [9000, 3000, 10, 20], "ACT": range(1), "NOTE": ["a b"]}
    options = {"restrictions": ["NS != 10"], "block": ("NS / 100", 2), "shared_bytes": 8}
    tuner, args = autotune(space, **options), arguments()
    key = (kiln.bucket(N), np.dtype("f"), (3, 4), True)
    assert tuner.find(key) is None

    def grid(config):
        return None if config["NS"] == 20 else (config["NS"] // 1000, 5)

    tuner.launch(grid, args, key=key, stream=7)
    launched = struct.unpack("7I4xQ", ctypes.string_at(driver.fake_last_launch(), 40))
    assert launched == (3, 5, 1, 30, 2, 1, 8, 7)
    assert args[1].values[-1] == N

    tuned = autotune(space, **options).tune(grid, args, key=[np.int32(128), "float32", [3, 4], 1])
    assert tuned.config == {"NS": 3000, "ACT": 0, "NOTE": "a b"}
    assert (tuned.searched_here, tuner.find(key).searched_here) == (False, True)
    assert [round(trial.microseconds) for trial in tuned.trials] == [9, 3]
    assert tuned.kernel.artifact.launch_defaults.block == (30, 2, 1)
    assert tuner.first().config["NS"] == 9000


def test_a_wrong_configuration_is_skipped_with_a_warning_and_the_output_stays(autotune):
    tuner = autotune([{"NS": 9000, "ACT": 0}, {"NS": 1, "ACT": ERRS}, {"NS": 2, "ACT": IDLES}])
    args = arguments()
    with pytest.warns(UserWarning, match="2 of 3 .* Element 99 is 101, not 100.* kiln tune ls"):
        assert tuner.tune(1, args).config["NS"] == 9000
    assert not args[1].values.any()


@pytest.mark.filterwarnings("ignore:Tuning")
@pytest.mark.parametrize("place", [on_gpu, np.asarray])
def test_a_reference_judges_the_first_configuration_too(autotune, place):
    tuner, args = autotune({"NS": [1000], "ACT": [ERRS, 0]}), arguments()
    right = args[0].values + 1
    with pytest.raises(TypeError, match="800 bytes of float64 for an output that has 400"):
        tuner.tune(1, args, reference=lambda: place(right.astype("d")))
    with pytest.raises(kiln.Error, match="gives 2 results, but the problem has 1"):
        tuner.tune(1, args, reference=lambda: (place(right), place(right)))
    assert tuner.tune(1, args, reference=lambda: place(right)).config["ACT"] == 0


def test_outputs_that_a_struct_hides_must_be_named(autotune):
    tuner, (x, y, _) = autotune({"NS": [9000, 3000], "ACT": [0]}, "indirect"), arguments()
    args = (struct.pack("QQi4x", x.address, y.address, N),)
    with pytest.raises(ValueError, match="argument 1 may hold pointers"):
        tuner.launch(1, args)
    assert tuner.tune(1, args, outputs=[y]).config["NS"] == 3000
    assert not y.values.any()


@pytest.mark.filterwarnings("ignore:Tuning")
def test_a_strided_output_is_checked_and_restored_up_to_its_last_element(autotune):
    tuner, (x, y, _) = autotune({"NS": [9000, 1], "ACT": [0, ERRS]}), arguments()
    column = kiln.strided(on_gpu(y.values[::3]))
    with pytest.raises(ValueError, match="must both be contiguous"):
        tuner.tune(1, (x, column, N), reference=lambda: x.values[::3])
    assert tuner.tune(1, (x, column, N)).config == {"NS": 1, "ACT": 0}
    assert not y.values.any()


def test_mistakes_are_named_and_leave_the_turn_free(autotune):
    tuner, args = autotune({"NS": [9000, 3000], "ACT": [0]}), arguments()
    with pytest.raises(KeyError, match="BLOCK"):
        tuner.launch(lambda config: config["BLOCK"], args)
    with pytest.raises(TypeError, match="A key holds"):
        tuner.launch(1, args, key=args)
    with pytest.raises(TypeError, match="takes 3 arguments"):
        tuner.launch(1, args[:2])
    with pytest.raises(kiln.Error, match="no output"):
        tuner.launch(1, args, scratch=[args[1]])
    with pytest.raises(TypeError, match="NS takes a list"):
        autotune({"NS": "12"})
    with pytest.raises(TypeError, match=r"integer or a string, not 0\.5"):
        autotune({"NS": [0.5]})
    with pytest.raises(TypeError, match="restrictions takes a list"):
        autotune({"NS": [1]}, restrictions="NS > 0")
    assert tuner.tune(1, args).searched_here
    assert tuner.tune(1, args, key=np.float32(0.5)).key == tuner.find(0.5).key


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"budget": "1"}, TypeError, "budget takes seconds, not '1'"),
        ({"budget": -1}, ValueError, "seconds, from 0 up"),
        ({"buget": 1}, TypeError, "no option 'buget'.* budget"),
        ({"cold_cache": "no"}, TypeError, "cold_cache takes True or False"),
        ({"block": -1}, ValueError, "block cannot be negative"),
        ({"space": 3}, TypeError, "A space is a dict of lists"),
        ({"space": {3: [1]}}, TypeError, "name must be a string, not 3"),
    ],
)
def test_a_bad_option_is_named(autotune, options, error, words):
    with pytest.raises(error, match=words):
        autotune(**{"space": {"NS": [1], "ACT": [0]}} | options)


@pytest.mark.parametrize("grid", [0, 1])
@pytest.mark.parametrize("address", [0, 1 << 48 | 4096])
def test_an_empty_batch_does_nothing_and_decides_nothing(autotune, grid, address):
    tuner = autotune({"NS": [9000, 3000], "ACT": [0]})
    empty = on_gpu(np.zeros(0, "f"))
    empty.__cuda_array_interface__["data"] = (address, False)
    tuner.launch(grid, (empty, empty, 0))
    assert tuner.find() is None


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_shows_progress(daemon, is_terminal):
    program = f"""
import ctypes, kiln, test_tuning
ctypes.CDLL({str(daemon.root / "tests/fake_driver/libcuda/libcuda.so.1")!r})
source, space = kiln.Source.text(test_tuning.CODE, "k.cu"), dict(NS=[9000, 3000])
tuner = kiln.autotune(source, "candidate<${{NS}}, 0>", space=space, block=1)
tuner.launch(1, test_tuning.arguments(), key={is_terminal})
"""
    reader, writer = pty.openpty() if is_terminal else os.pipe()
    subprocess.run(
        [sys.executable, "-c", program], stderr=writer, cwd=os.path.dirname(__file__), check=True
    )
    os.write(writer, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(reader, 65536)
    os.close(reader)
    os.close(writer)
    if is_terminal:
        assert b"Tuning k.cu:candidate for 1: 1/2" in shown
        assert shown.endswith(b"3 us with NS=3000\r\nend")
    else:
        assert shown == b"end"
