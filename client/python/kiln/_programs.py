"""The commands that the wheel installs. Each hands its process over to the real program."""

import os
import signal
import sys
from pathlib import Path


def _become(name: str) -> None:
    program = Path(__file__).with_name("bin") / name
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)  # Python ignores it, and exec would keep that.
    os.execv(program, [name, *sys.argv[1:]])


def kiln() -> None:
    _become("kiln")


def kilnd() -> None:
    _become("kilnd")
