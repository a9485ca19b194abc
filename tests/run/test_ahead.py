"""A program's compiles reach another daemon through a recording, a bundle or the fleet."""

import json
import shutil
import subprocess

from rig import HERE, NVRTC_12, case, eventually, storing, write


def program(rig, install, target="sm_80", hashed="0"):
    write(
        rig.folder / install / "a.h",
        "#define Q(x) #x\n#define IN(a, b) Q(a.b)\n#include IN(b, h)\n",
    )
    write(rig.folder / install / "b.h", "#define B 2\n")
    options = [f"-I{rig.folder / install}"]
    cases = [
        storing("B", "#include <a.h>", options=options),
        storing(
            "hidden++", "static __device__ int hidden;", name=f"{rig.folder}-gone/{hashed * 40}.cu"
        ),
        case("meant to fail"),
    ]
    for each in cases:
        each["options"][0] = f"-arch={target}"
    return cases


def record(rig):
    rig.start("--record", rig.folder / "recording")
    assert rig.served(rig.caller(program(rig, "old"))).counts == (0, 3, 0)
    rig.stop()
    shutil.rmtree(rig.folder / "cache")
    shutil.rmtree(rig.folder / "old")
    rig.start()


def replay(rig, *flags, recording=None):
    done = rig.kiln("warm", "--replay", recording or rig.folder / "recording", "--json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_bundle_of_a_recording_serves_with_no_toolkit_and_no_compile(bare):
    record(bare)
    replay(bare, "-o", bare.folder / "bundle")
    bare.stop()
    shutil.rmtree(bare.folder / "cache")
    bare.start("--bundle", bare.folder / "bundle", "--no-compile", "--no-toolkit-search")
    served = bare.same(bare.caller([*program(bare, "new"), storing("12345")]))
    assert served.counts == (3, 0, 1)
    assert "--no-compile" in served.reasons


def test_a_recording_warms_another_gpu_for_a_program_that_hashes_it_into_its_names(bare):
    record(bare)
    replay(bare, "--target=sm_90")
    command = bare.caller(program(bare, "new", "sm_90", hashed="1"))
    served = bare.served(command)
    assert served.counts == (3, 0, 0)
    assert served.answers == bare.raw(bare.caller(program(bare, "new", "sm_90")))


def test_a_recording_warms_another_nvrtc(bare):
    record(bare)
    replay(bare, "--toolchain=12.9")
    assert bare.same(bare.caller(program(bare, "new"), NVRTC_12)).counts == (3, 0, 0)


def test_a_replay_loads_no_library_that_the_daemon_does_not_have(bare):
    record(bare)
    bare.start("--no-toolkit-search")
    done = bare.kiln("warm", "--replay", bare.folder / "recording")
    assert done.returncode == 1
    assert "does not have the program's build" in done.stderr


def test_the_stored_recording_and_bundle_of_calls_still_serve(bare):
    fixtures = HERE.parent / "fixtures"
    each = storing("A", '#include "a.h"', headers={"a.h": "#define A 1\r\n"}, expressions=["k"])
    command = bare.caller([each], NVRTC_12)
    bare.start("--bundle", fixtures / "calls.bundle", "--no-compile", "--no-toolkit-search")
    assert bare.same(command).counts == (1, 0, 0)

    bare.start()
    assert replay(bare, recording=fixtures / "calls.recording")["compiled"] == 1
    assert bare.same(command).counts == (1, 0, 0)


def test_a_new_node_hits_in_the_fleets_cache(bare):
    server = bare.folder / "redis"
    flags = ["--port", "0", "--unixsocket", server, "--save", "", "--dir", bare.folder]
    bare.environment |= {"KILN_SHARED_CACHE": f"unix://{server}", "KILN_SHARED_SECRET": "s" * 32}
    with subprocess.Popen(
        [shutil.which("valkey-server") or shutil.which("redis-server"), *flags],
        stdout=subprocess.DEVNULL,
        env={},
    ) as redis:
        try:
            eventually(server.exists)
            bare.start()
            assert bare.counts(*program(bare, "old")) == (0, 3, 0)
            bare.start("--cache-dir", bare.folder / "other")
            assert bare.counts(*program(bare, "new")) == (3, 0, 0)
        finally:
            redis.kill()
