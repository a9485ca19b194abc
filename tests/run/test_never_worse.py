"""What Kiln cannot serve goes to the program's own NVRTC, and the program does not notice."""

import shutil
import signal
import socket
import subprocess
import sys

import pytest

from rig import BUILD, KILN, NVRTC_12, case, eventually, storing, write

SLOW = """
template <int D, int I> struct Fan {
  static constexpr int sum = Fan<D - 1, 2 * I>::sum ^ Fan<D - 1, 2 * I + 1>::sum;
};
template <int I> struct Fan<0, I> { static constexpr int sum = I; };
"""
NVRTCS_VARIABLES = {"NV_NVVM_VERSION": "nvvm-latest", "LLVM_OVERRIDE_PRODUCER": "other"}
SOME = [storing(value) for value in range(4)]


def test_options_that_name_files_or_are_unknown_pass_through(rig):
    write(rig.folder / "a.h", "#define A 1")
    for option in [
        "--create-pch=a.pch",
        "--time=times.csv",
        "-Xptxas=-o=x",
        "--split-compile=0",
        "--new",
    ]:
        each = storing("A", '#include "a.h"', options=[option], folder=rig.folder)
        served = rig.served(rig.caller([each]))
        assert served.counts == (0, 0, 1)
        assert option.split("=")[0] in served.reasons
    assert (rig.folder / "a.pch").exists()
    assert (rig.folder / "times.csv").exists()
    assert rig.counter("compiles") == 0


def test_the_clock_and_nvrtcs_own_variables_pass_through(rig):
    pasted = storing("sizeof(PASTE(__DA, TE__))", "#define PASTE(a, b) a##b")
    assert "__DATE__" in rig.same(rig.caller([pasted])).reasons
    assert rig.counts(storing(1, "#if 0\n__TIME__\n#endif")) == (0, 1, 0)
    lto = rig.caller([storing(1, options=["-dlto"])])
    assert rig.same(lto).counts == (0, 1, 0)
    for name, value in NVRTCS_VARIABLES.items():
        assert name in rig.same(lto, **{name: value}).reasons


def test_the_daemons_environment_changes_no_result(bare):
    environment = bare.environment
    bare.environment = environment | NVRTCS_VARIABLES
    bare.start()
    bare.environment = environment
    assert bare.counts(storing(1, options=["-dlto"]), storing(1)) == (0, 2, 0)


def test_a_callback_and_a_private_entry_pass_through(rig):
    served = rig.same(
        rig.script("""
program = nvrtc.create("__global__ void k() {}")
cancel = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(lambda *_: 1)
say(nvrtc.library.nvrtcSetFlowCallback(program, cancel, None), nvrtc.compile(program))

private = nvrtc.library["__nvrtcCPEx"]
say(private(ctypes.byref(program), b"", b"k.cu", 0, None, None, -1, None, None))
source = b"__global__ void k() {}"
say(private(ctypes.byref(program), source, b"k.cu", 0, None, None, 0, None, None))
say(nvrtc.compile(program), nvrtc.output(program, "PTX").decode())
""")
    )
    assert served.counts == (0, 0, 2)
    assert "nvrtcSetFlowCallback" in served.reasons
    assert "private entry" in served.reasons


def test_an_absent_daemon(bare):
    served = bare.same(bare.caller(SOME))
    assert served.counts == (0, 0, 4)
    assert "No daemon answers" in served.reasons


def test_a_daemon_that_never_answers_is_waited_for_once(bare):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(bare.socket))
        listener.listen(64)
        assert bare.same(bare.caller(SOME * 5)).counts == (0, 0, 20)
        listener.setblocking(False)
        connections = 0
        try:
            while True:
                listener.accept()[0].close()
                connections += 1
        except BlockingIOError:
            assert 0 < connections < 10


def test_a_daemon_of_the_first_release_is_sent_no_call(bare):
    welcome = bytes.fromhex(
        "68000000140000004b494c4e00000a001a000c00070008000a000000000000021c0000000807060504030201"
        "0000000000000a001000040008000c000a000000010000001c00000004000000010000000400000004000000"
        "2f6c69620000000005000000302e312e30000000"
    )
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(bare.socket))
        listener.listen(64)
        process = bare.begin(bare.caller(SOME[:1]))
        with listener.accept()[0] as connection:
            connection.sendall(welcome)
            served = bare.finish(process)
            assert b"__global__" not in connection.recv(1 << 20)
    assert served.answers == bare.raw(bare.caller(SOME[:1]))
    assert "too old" in served.reasons


def test_a_daemon_that_freezes_is_left_and_used_again_once_it_thaws(rig):
    served = rig.served(
        rig.script(f"""
import signal, subprocess
def compiles():
    stats = subprocess.run([{str(KILN)!r}, "stats", "--json"], capture_output=True).stdout
    return json.loads(stats)["compiles"]
nvrtc.ptx(0)
os.kill({rig.daemon.pid}, {int(signal.SIGSTOP)})
say("123456" in nvrtc.ptx(123456))
os.kill({rig.daemon.pid}, {int(signal.SIGCONT)})
for value in range(1, 3000):
    nvrtc.ptx(value)
    if compiles() > 3: break
""")
    )
    assert served.answers == [[True]]
    assert "does not answer" in served.reasons
    assert served.stats["compiled"] > 1


def test_a_busy_daemon_serves_its_hits_and_is_not_waited_for(bare):
    bare.start("--jobs=1", "--compile-timeout=200")
    assert bare.counts(SOME[0]) == (0, 1, 0)
    hog = write(bare.folder / "hog.cu", storing("Fan<24, 0>::sum", SLOW)["source"])
    with bare.launch([KILN, "compile", hog, "--target=sm_80"]) as busy:
        eventually(lambda: bare.counter("compiles") == 2)
        served = bare.same(bare.caller(SOME[::-1]))
        busy.kill()
    assert served.counts == (1, 0, 3)
    assert "busy" in served.reasons


def test_a_compile_past_the_daemons_limit_is_made_by_the_program(bare):
    bare.start("--compile-timeout=0.05")
    served = bare.same(bare.caller([storing("Fan<13, 0>::sum", SLOW)]))
    assert (served.answers[0]["status"], served.counts) == (0, (0, 0, 1))
    assert "time limit" in served.reasons


def test_threads_forks_children_and_exit(rig):
    served = rig.served(
        rig.script("""
import atexit, subprocess, threading
def check(value): say(f"{value};" in nvrtc.ptx(value))
atexit.register(check, 7001)
before = nvrtc.create("__global__ void k() {}")
def work(first): return [check(first + i) for i in range(5)]
threads = [threading.Thread(target=work, args=[1000 + 10 * n]) for n in range(4)]
for thread in threads: thread.start()
for child in range(4):
    if os.fork() == 0:
        say(nvrtc.compile(before) == 0)
        check(5000 + child)
        os._exit(0)
    os.wait()
for thread in threads: thread.join()
code = f"from caller import Nvrtc; Nvrtc({nvrtc.library._name!r}).ptx(6000)"
subprocess.run(["sh", "-c", '"$0" -c "$1"', sys.executable, code], check=True)
""")
    )
    assert served.answers == [[True]] * 29
    assert served.counts == (3, 27, 0)


def test_a_library_that_is_closed_and_opened_again_more_often_than_kiln_has_room(rig):
    served = rig.same(
        rig.script(f"""
import _ctypes
for turn in range(12):
    other = Nvrtc({NVRTC_12!r})
    say(other.ptx(turn % 2), nvrtc.ptx(turn % 2))
    _ctypes.dlclose(other.library._handle)
""")
    )
    assert served.counts == (20, 4, 0)


def test_a_program_that_closes_kilns_socket_keeps_the_file_that_takes_its_number(rig):
    path = rig.folder / "file"
    served = rig.served(
        rig.script(f"""
nvrtc.ptx(1)
os.closerange(3, 100)
files = [os.open({str(path)!r}, os.O_WRONLY | os.O_CREAT | os.O_APPEND) for _ in range(20)]
nvrtc.ptx(2)
for file in files: os.write(file, b"x")
""")
    )
    assert served.counts == (0, 2, 0)
    assert path.read_text() == "x" * 20


def test_what_a_program_writes_to_a_closed_stream_does_not_reach_the_daemon(rig):
    script = """
import contextlib
os.close(2)
nvrtc.ptx(1)
with contextlib.suppress(OSError): os.write(2, b"stray text")
nvrtc.ptx(2)
"""
    assert rig.served(rig.script(script)).counts == (0, 2, 0)


def test_a_preloaded_library_with_static_thread_local_storage(rig):
    source = write(
        rig.folder / "tls.c", "__thread char room[32768]; char* get(void) { return room; }"
    )
    library = rig.folder / "tls.so"
    flags = ["-shared", "-fPIC", "-ftls-model=initial-exec"]
    subprocess.run(["cc", *flags, source, "-o", library], check=True, env={"PATH": "/usr/bin:/bin"})
    preload = f"{rig.environment.get('LD_PRELOAD', '')}{library}"
    assert rig.same(rig.caller([case("")]), LD_PRELOAD=preload).counts == (0, 1, 0)


@pytest.mark.parametrize("tunables", ["", "glibc.rtld.optional_static_tls=1000000"])
def test_a_thread_with_a_small_stack_starts(rig, tunables):
    script = """
import threading
threading.stack_size(32768)
thread = threading.Thread(target=say, args=["started"])
thread.start()
thread.join()
attributes = ctypes.create_string_buffer(64)
say(ctypes.CDLL(None).pthread_attr_setstacksize(attributes, ctypes.c_size_t(1)))
"""
    served = rig.served(rig.script(script), GLIBC_TUNABLES=tunables)
    assert served.answers == rig.raw(rig.script(script))


def test_an_audit_library_that_lacks_its_other_half_passes_all_through(rig):
    alone = shutil.copy(BUILD / "lib/kiln/libkiln-audit.so", rig.folder)
    tunables = "glibc.rtld.optional_static_tls=65536"
    command = rig.caller(SOME)
    assert rig.raw(command, LD_AUDIT=alone, GLIBC_TUNABLES=tunables) == rig.raw(command)
    assert rig.counter("compiles") == 0


def test_nothing_is_printed_unasked(bare):
    done = bare.kiln("run", "--", *bare.caller(SOME))
    assert (done.returncode, done.stderr) == (0, "")
    assert bare.kiln("run", "--", sys.executable, "-c", "").stdout == ""
