import ctypes
import json
import os
import struct
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

import kiln


class Daemon:
    """The one that the package starts, in folders of the tests' own."""

    def __init__(self):
        package = Path(kiln.__file__).parent
        self.root = package if (package / "bin").is_dir() else package.parents[1]

    def run(self, *words):
        command = [self.root / "bin/kiln", *words, "--json"]
        return json.loads(subprocess.run(command, capture_output=True, check=False).stdout)

    def counter(self, name):
        return self.run("stats")[name]


@pytest.fixture(scope="session", autouse=True)
def daemon():
    # Not under TMPDIR, which may be too deep for a socket's path.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        for name in [name for name in os.environ if name.startswith("KILN_")]:
            if name != "KILN_TOOLKIT":
                del os.environ[name]
        os.environ.update(XDG_RUNTIME_DIR=folder, KILN_CACHE_DIR=f"{folder}/cache", KILN_JOBS="2")
        daemon = Daemon()
        yield daemon
        daemon.run("stop")


@pytest.fixture(scope="module")
def driver(daemon):
    """The fake one, with two GPUs."""
    os.environ["FAKE_CUDA_GPUS"] = "90 80"
    driver = ctypes.CDLL(daemon.root / "tests/fake_driver/libcuda/libcuda.so.1")
    driver.fake_argument.restype = driver.fake_last_launch.restype = ctypes.c_void_p
    driver.fake_queued.restype = ctypes.c_char_p
    return driver


@pytest.fixture
def launch(driver):
    def launch(kernel, *args, **config):
        sizes = kernel.info.parameter_sizes
        driver.fake_expect_arguments((ctypes.c_int * len(sizes))(*sizes), len(sizes))
        kernel.launch(**{"grid": 1, "block": 1, "args": args} | config)
        *shape, stream = struct.unpack("7I4xQ", ctypes.string_at(driver.fake_last_launch(), 40))
        raw = [ctypes.string_at(driver.fake_argument(i), size) for i, size in enumerate(sizes)]
        queued = driver.fake_queued().decode()
        return SimpleNamespace(args=raw, shape=shape, stream=stream, queued=queued)

    yield launch
    driver.fake_set_state(False, False)
