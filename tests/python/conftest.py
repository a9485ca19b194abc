import json
import os
import subprocess
import tempfile
from pathlib import Path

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
