"""All that needs no GPU and no driver."""

import ast
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import threading
import time
import tomllib
from pathlib import Path

import pytest

import kiln

ROOT = Path(__file__).parents[2]
SIZED = "struct B { char b[SIZE]; }; template <class T> __global__ void k(B, T* out) {}"
ENDLESS = "#define E0\n" + "".join(f"#define E{i + 1} E{i} E{i}\n" for i in range(60)) + "E60"


def compile_sized(size):
    source = kiln.Source.text(SIZED)
    return kiln.compile(source, "k<int>", target="sm_80", defines={"SIZE": size})


def test_importing_it_imports_no_framework():
    check = "import sys, kiln; print(sorted({'torch', 'cupy', 'numpy', 'ctypes'} & {*sys.modules}))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "[]\n"


def test_link_takes_paths_sources_artifacts_and_bytes(tmp_path):
    main = kiln.Source.text("__device__ int value(); __global__ void k(int* p) { *p = value(); }")
    (tmp_path / "value.cu").write_text("__device__ int value() { return 4321; }")
    ltoir = kiln.compile(tmp_path / "value.cu", target="sm_80", emit="ltoir")
    assert ltoir.format == "ltoir"
    (tmp_path / "value.ltoir").write_bytes(ltoir.code)
    files = [tmp_path / "value.cu", str(tmp_path / "value.ltoir")]
    for each in (*files, ltoir, ltoir.code, kiln.Source.object(ltoir.code)):
        assert b"4321" in kiln.compile(main, target="compute_80", link=[each]).code
    assert b"_Z5valuev" in kiln.compile(main, target="sm_80", link=files[:1], lto=False).code

    for wrong in (files[0], ltoir.code, ltoir, [3]):
        with pytest.raises(TypeError, match="link"):
            kiln.compile(main, target="sm_80", link=wrong)
    with pytest.raises(ValueError, match=r"Source\.text"):
        kiln.compile(main, target="sm_80", link=["__device__ int value() { return 1; }"])


def test_a_name_a_file_and_a_text_compile(tmp_path, monkeypatch):
    saxpy = kiln.compile("saxpy", target="sm_90a")
    assert saxpy.code.startswith(b"\x7fELF")
    assert saxpy.kernels[0].parameter_types == ["int", "float", "float const*", "float*"]
    assert kiln.compile("saxpy", target="sm_90a").origin == "memory"

    (tmp_path / "include").mkdir()
    (tmp_path / "include/size.h").write_text("#define SIZE (N + ON)\n#warning mind this\n")
    (tmp_path / "k.cu").write_text("#include <size.h>\n" + SIZED)
    monkeypatch.chdir(tmp_path)
    text = kiln.Source.text("#include <size.h>\n" + SIZED)
    for source in ("k.cu", tmp_path / "k.cu", text):
        made = kiln.compile(
            source,
            "k<float>",
            "k<char>",
            target="compute_80",
            include_dirs=[tmp_path / "include"],
            defines={"N": 4, "ON": True, "BARE": None},
        )
        assert [(k.name, k.parameter_sizes[0]) for k in made.kernels] == [
            ("k<float>", 5),
            ("k<char>", 5),
        ]
        assert (made.format, "mind this" in made.log) == ("ptx", True)


def test_a_failure_is_an_error_with_its_code_and_log():
    with pytest.raises(kiln.Error, match=r"bad\.cu:1: error") as caught:
        kiln.compile(kiln.Source.text("__global__ void k() { typo; }", "bad.cu"), target="sm_80")
    assert caught.value.code == "compile_failed"
    assert '"typo" is undefined' in caught.value.log
    with pytest.raises(kiln.Error, match="Did you mean saxpy"):
        kiln.compile("saxpi", target="sm_80")
    with pytest.raises(kiln.Error, match="Cannot read"):
        kiln.compile(os.fsdecode(b"\xff.cu"), target="sm_80")
    with pytest.raises(kiln.Error, match="timeout of 100 ms"):
        kiln.compile(kiln.Source.text(ENDLESS), target="sm_80", timeout=0.1)


def test_common_slips_are_explained():
    with pytest.raises(ValueError, match=r"Source\.text"):
        kiln.compile(SIZED)
    with pytest.raises(TypeError, match=r"no option 'arch'.*target"):
        kiln.compile("saxpy", arch="sm_80")
    for name, wrong in [
        ("flags", "-G"),
        ("include_dirs", Path()),
        ("without", [1]),
        ("toolchain", 13.0),
        ("timeout", "1"),
    ]:
        with pytest.raises(TypeError, match=f"{name} (takes|must be)"):
            kiln.compile("saxpy", **{name: wrong})
    with pytest.raises(TypeError, match="an argument of its own"):
        kiln.compile("saxpy", ["saxpy"])
    with pytest.raises(TypeError, match="libraries takes a list"):
        kiln.Client(libraries="kernels")
    made = kiln.compile("saxpy", target="sm_90a", defines=None, without={"clusters"})
    assert "clusters" not in made.features


def test_other_threads_run_during_a_wait_and_ctrl_c_ends_it(daemon):
    compiles = daemon.counter("compiles")

    def interrupt_once_it_compiles():
        while daemon.counter("compiles") == compiles:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt_once_it_compiles, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        kiln.compile(kiln.Source.text(ENDLESS), target="sm_86", timeout=60)
    signal.signal(signal.SIGINT, previous)
    assert compile_sized(1).kernels[0].parameter_sizes == [1, 8]


def test_a_program_can_end_while_a_daemon_thread_waits():
    program = """
import gc, threading, time, kiln
started = threading.Event()
def warm_up():
    while True:
        kiln.compile("saxpy", target="sm_80")
        started.set()
class SlowEnd:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)
threading.Thread(target=warm_up, daemon=True).start()
started.wait()
gc.last = SlowEnd()
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize(("method", "size"), [("fork", 11), ("spawn", 12), ("forkserver", 13)])
def test_a_pool_of_processes_shares_one_compile(daemon, method, size):
    compile_sized(2)  # So that a fork inherits a connection.
    compiles = daemon.counter("compiles")
    with multiprocessing.get_context(method).Pool(4) as pool:
        assert {
            made.kernels[0].parameter_sizes[0] for made in pool.map(compile_sized, [size] * 8)
        } == {size}
        assert daemon.counter("compiles") == compiles + 1
        with pytest.raises(kiln.Error, match="typo") as caught:
            pool.apply(compile_sized, ["typo"])
    assert caught.value.code == "compile_failed"


def test_a_prefetch_is_the_later_calls_compile(daemon):
    compiles = daemon.counter("compiles")
    kiln.prefetch("saxpy", target="sm_75")
    assert kiln.compile("saxpy", target="sm_75").origin in ("joined", "memory")
    assert daemon.counter("compiles") == compiles + 1


def test_the_stubs_name_what_the_module_has():
    stubs = ast.parse(Path(kiln.__file__).with_name("_core.pyi").read_text())
    classes = [node for node in stubs.body if isinstance(node, ast.ClassDef)]
    named = {node.name for node in stubs.body if isinstance(node, (ast.ClassDef, ast.FunctionDef))}
    assert named == {name for name in dir(kiln._core) if name[0] != "_"}
    for node in classes:
        declared = {each.name for each in node.body if isinstance(each, ast.FunctionDef)}
        real = {name for name in dir(getattr(kiln._core, node.name)) if name[0] != "_"}
        assert {name for name in declared if name[0] != "_"} == real


def test_the_wheel_has_the_projects_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert re.search(rf"project\(kiln VERSION {version} ", (ROOT / "CMakeLists.txt").read_text())
    assert kiln.__version__ == version


def test_the_compiler_can_be_chosen_and_is_named():
    source = kiln.Source.text("__global__ void k() {}")
    assert kiln.compile(source, target="sm_80").compiler == "nvrtc"
    assert kiln.compile(source, target="sm_80", compiler="nvcc").compiler == "nvcc"
    with pytest.raises(kiln.Error, match="'clang' is not a compiler"):
        kiln.compile(source, target="sm_80", compiler="clang")


def test_pytorchs_headers_are_found_without_importing_it(tmp_path, monkeypatch):
    package = tmp_path / "site/torch"
    (package / "include/c10").mkdir(parents=True)
    (package / "__init__.py").write_text("raise SystemExit('torch was imported')")
    (package / "include/c10/size.h").write_text("#define SIZE 7\n")
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    monkeypatch.syspath_prepend(tmp_path / "site")

    (tmp_path / "mine.h").write_text("#include <c10/size.h>\n")
    (tmp_path / "indirect.cu").write_text('#include "mine.h"\n' + SIZED)
    made = kiln.compile(tmp_path / "indirect.cu", "k<int>", target="sm_80")
    assert made.kernels[0].parameter_sizes[0] == 7

    with pytest.raises(kiln.Error, match="PyTorch's headers are not among"):
        kiln.compile(kiln.Source.file(tmp_path / "indirect.cu").snapshot(), target="sm_80")

    (tmp_path / "direct.cu").write_text("#include <c10/size.h>\n" + SIZED)
    kiln.prefetch(tmp_path / "direct.cu", "k<int>", target="sm_80")
    assert kiln.compile(tmp_path / "direct.cu", "k<int>", target="sm_80").origin != "compiled"
