"""`kiln run` and `kiln env` themselves."""

import json
import os
import shlex
import signal

import pytest

from rig import KILN, eventually, storing

BOTH = pytest.mark.parametrize("flags", [[], ["--stats"]])


@BOTH
def test_the_exit_status_and_the_arguments_are_the_programs(bare, flags):
    done = bare.kiln(
        "run", *flags, "--", "sh", "-c", 'printf "%s|" "$@"; exit 7', "sh", "--", "$(x) y", ""
    )
    assert (done.returncode, done.stdout) == (7, "--|$(x) y||")
    assert bare.kiln("run", *flags, "--", "sh", "-c", "kill -ABRT $$").returncode == -signal.SIGABRT

    missing = bare.kiln("run", *flags, "--", "no-such-program")
    assert missing.returncode == 127
    assert "Cannot run no-such-program" in missing.stderr
    assert bare.kiln("run", *flags, "--", bare.folder).returncode == 126


@BOTH
@pytest.mark.parametrize("name", ["TERM", "INT", "USR1", "HUP"])
def test_a_signal_reaches_the_program(bare, flags, name):
    script = f"""
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIG{name}])
say()
sys.exit(signal.sigwait([signal.SIG{name}]))
"""
    number = getattr(signal, f"SIG{name}")
    with bare.launch([KILN, "run", *flags, "--", *bare.script(script)]) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(timeout=60) == number


def test_a_signal_to_the_whole_group_arrives_once(bare):
    # Signals of these numbers queue, and the lower number is delivered first.
    script = """
import signal
numbers = [signal.SIGRTMIN, signal.SIGRTMIN + 1]
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
say()
count = 0
while signal.sigwait(numbers) == signal.SIGRTMIN: count += 1
sys.exit(count)
"""
    with bare.launch(["setsid", KILN, "run", "--stats", "--", *bare.script(script)]) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGRTMIN)
        process.send_signal(signal.SIGRTMIN + 1)
        assert process.wait(timeout=60) == 1


def test_relative_paths_in_kilns_variables_hold_in_every_folder(bare):
    script = (
        f"cd {bare.folder} && {KILN} run --stats -- sh -c 'cd / && echo $KILN_BUNDLE $KILN_RECORD'"
    )
    done = bare.run(["sh", "-c", script], KILN_BUNDLE="a:/b", KILN_RECORD="c", TMPDIR="/absent")
    assert done.stdout == f"{bare.folder}/a:/b {bare.folder}/c\n"


def test_a_program_must_be_named_after_two_dashes(bare):
    for words in [["run"], ["run", "true"], ["run", "--"]]:
        done = bare.kiln(*words)
        assert done.returncode == 2
        assert "--" in done.stderr


def test_stats_say_what_was_served_and_why_not(rig):
    cases = [storing(1), storing(1), storing(1, options=["--new=1"])]
    lines = rig.kiln("run", "--stats", "--", *rig.caller(cases)).stderr.splitlines()
    assert lines[0].startswith(
        "kiln: 3 compiles: 1 hit, 1 compiled by the daemon, 1 passed through. Time"
    )
    assert lines[1:] == ["kiln: 1 passed through: Kiln leaves the option --new to NVRTC."]
    assert "statically" in rig.kiln("run", "--stats", "--", "true").stderr


def test_env_does_the_same_in_a_shell_and_keeps_what_is_set(rig):
    caller = shlex.join(map(str, rig.caller([storing(1)])))
    script = f'eval "$({KILN} env)"; eval "$({KILN} env)"; {caller} >&2; {KILN} env --json'
    done = rig.run(["sh", "-c", script], GLIBC_TUNABLES="glibc.malloc.arena_max=2")
    variables = json.loads(done.stdout)
    assert rig.counter("compiles") == 1
    assert variables["LD_AUDIT"].count("libkiln-audit.so") == 1
    assert (
        variables["GLIBC_TUNABLES"]
        == "glibc.malloc.arena_max=2:glibc.rtld.optional_static_tls=65536"
    )


def test_a_daemon_is_started_by_the_command_or_else_by_the_first_compile(bare):
    del bare.environment["KILN_SOCKET"]
    try:
        assert bare.kiln("run", "--", "true").returncode == 0
        eventually(lambda: bare.kiln("ping").returncode == 0)
        assert bare.kiln("stop").returncode == 0

        variables = json.loads(bare.kiln("env", "--json").stdout)
        # A daemon that is slow to start serves the later compiles.
        eventually(
            lambda: (
                bare.raw(bare.caller([storing(1)]), **variables)
                and "Compiled k.cu"
                in "".join(log.read_text() for log in bare.folder.glob("kiln/*.log"))
            )
        )
    finally:
        bare.kiln("stop")
