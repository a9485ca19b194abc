"""Daemons, and programs that run with and without them."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
BUILD = Path(os.environ["TEST_BUILD"])
KILN = BUILD / "bin/kiln"
DEPS = HERE.parents[1] / ".deps"
NVRTC = os.environ["TEST_NVRTC"]
NVRTC_12 = str(DEPS / "toolkits/12.9/nvidia/cuda_nvrtc/lib/libnvrtc.so.12")
OLDEST_NVRTC = str(DEPS / "oldest-cuda/nvidia/cuda_nvrtc/lib/libnvrtc.so.12")
NEWEST_NVRTC = str(DEPS / "newest-cuda/nvidia/cu13/lib/libnvrtc.so.13")
KERNEL = "\n__global__ void k(int* out) { *out = VALUE; }\n"
IS_SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")
# AddressSanitizer makes the loader ignore the RUNPATH by which NVRTC finds its builtins.
ON_THE_PATH = [NVRTC, NVRTC_12, OLDEST_NVRTC, NEWEST_NVRTC] if IS_SANITIZED else [NVRTC]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def case(source, name="k.cu", options=(), headers=None, expressions=(), folder="/"):
    return {
        "source": source,
        "name": str(name),
        "options": ["-arch=sm_80", *options],
        "headers": list((headers or {}).values()),
        "header_names": list(headers or {}),
        "expressions": list(expressions),
        "folder": str(folder),
    }


def storing(value, before="", **more):
    return case(before + KERNEL.replace("VALUE", str(value)), **more)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


@dataclass
class Served:
    answers: list
    stats: dict

    @property
    def counts(self):
        return self.stats["hits"], self.stats["compiled"], self.stats["passed_through"]

    @property
    def reasons(self):
        return " ".join(self.stats["reasons"])


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.socket = folder / "socket"
        self.daemon = None
        self.files = 0
        self.environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith("KILN_")},
            "LD_LIBRARY_PATH": ":".join(str(Path(each).parent) for each in ON_THE_PATH),
            "PYTHONPATH": f"{HERE}:{os.environ['PYTHONPATH']}",
            "XDG_RUNTIME_DIR": str(folder),
            "KILN_CACHE_DIR": str(folder / "cache"),
            "KILN_JOBS": "16",  # So that no compile waits for a slot, however slow the machine is.
            "KILN_SOCKET": str(self.socket),
        }

    def start(self, *flags):
        self.stop()
        with (self.folder / "log").open("a") as log:
            command = [BUILD / "bin/kilnd", "--log-level=debug", *flags]
            self.daemon = subprocess.Popen(command, env=self.environment, stderr=log)
        eventually(lambda: self.daemon.poll() is not None or self.kiln("ping").returncode == 0)
        assert self.daemon.poll() is None, self.log

    def stop(self):
        if self.daemon:
            self.daemon.kill()
            self.daemon.wait()

    def close(self):
        if self.daemon:
            self.daemon.terminate()
            self.daemon.wait()

    @property
    def log(self):
        return (self.folder / "log").read_text() if self.daemon else ""

    def launch(self, command, **variables):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, env=self.environment | variables, **pipes)

    def run(self, command, **variables):
        process = self.launch(command, **variables)
        out, err = process.communicate(timeout=300)
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def kiln(self, *words, **variables):
        return self.run([KILN, *words], **variables)

    def counter(self, name):
        return json.loads(self.kiln("stats", "--json").stdout)[name]

    def caller(self, cases, *libraries):
        self.files += 1
        path = write(self.folder / f"cases-{self.files}", json.dumps(cases))
        if libraries == ("linked",):
            return [BUILD / "tests/linked_caller", path]
        return [sys.executable, HERE / "caller.py", path, *(libraries or [NVRTC])]

    def script(self, text):
        """A program that has `nvrtc`, and prints lines of JSON with `say`."""
        start = "import ctypes, json, os, sys\nfrom caller import Nvrtc\n"
        start += "def say(*values): os.write(1, (json.dumps(values) + '\\n').encode())\n"
        return [sys.executable, "-c", f"{start}nvrtc = Nvrtc({NVRTC!r})\n{text}"]

    def raw(self, command, **variables):
        done = self.run(command, **variables)
        assert (done.returncode, done.stderr) == (0, "")
        return [json.loads(line) for line in done.stdout.splitlines()]

    def begin(self, command, **variables):
        return self.launch([KILN, "run", "--stats", "--json", "--", *command], **variables)

    def finish(self, process):
        out, err = process.communicate(timeout=300)
        assert process.returncode == 0, err
        return Served([json.loads(line) for line in out.splitlines()], json.loads(err))

    def served(self, command, **variables):
        return self.finish(self.begin(command, **variables))

    def same(self, command, **variables):
        """Runs it under Kiln, and requires what it gives without."""
        process = self.begin(command, **variables)
        expected = self.raw(command, **variables)
        served = self.finish(process)
        assert len(served.answers) == len(expected) > 0
        for index, (got, wanted) in enumerate(zip(served.answers, expected, strict=True)):
            assert got == wanted, f"answer {index}"
        return served

    def counts(self, *cases):
        """The hits, compiles and passes of a program whose answers are NVRTC's."""
        return self.same(self.caller(list(cases))).counts
