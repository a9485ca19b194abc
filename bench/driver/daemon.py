"""A kilnd of the benchmark's own, and what /proc says about it and its workers."""

import contextlib
import json
import os
import socket
import subprocess
import time
from pathlib import Path

from child import PATIENCE_SECONDS, BenchError

# Places in /proc/PID/stat, counted from the field after the name.
PARENT, CPU_TIMES, RESIDENT_PAGES = 1, slice(11, 15), 21


class Daemon:
    def __init__(
        self, build: Path, folder: Path, environment: dict[str, str], flags: tuple[str, ...]
    ) -> None:
        self.socket = folder / "socket"
        self.cache = folder / "cache"
        self.environment = environment | {"KILN_SOCKET": str(self.socket)}
        self._bin = build / "bin"
        self._log = folder / "log"
        self._flags = flags
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Returns as soon as the socket takes a connection."""
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [str(self._bin / "kilnd"), "--cache-dir", str(self.cache), *self._flags],
                env=self.environment,
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(str(self.socket)) == 0:
                    return
            time.sleep(0.0005)
        raise BenchError(f"kilnd did not start: {self._log.read_text()}")

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(10)
            self._process.kill()
            self._process.wait()

    def command(self, *words: object) -> str:
        done = subprocess.run(
            [self._bin / "kiln", *map(str, words)],
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
        if done.returncode != 0:
            raise BenchError(f"kiln {words[0]} failed: {done.stderr}")
        return done.stdout

    def counter(self, name: str) -> int:
        return int(json.loads(self.command("stats", "--json"))[name])

    def cpu_seconds(self) -> float:
        """Its workers' too, living or dead."""
        ticks = sum(int(tick) for fields in self._family() for tick in fields[CPU_TIMES])
        return ticks / os.sysconf("SC_CLK_TCK")

    def resident_bytes(self) -> tuple[int, int]:
        """Its own, and the sum of its workers'."""
        sizes = [int(each[RESIDENT_PAGES]) * os.sysconf("SC_PAGE_SIZE") for each in self._family()]
        return sizes[0], sum(sizes[1:])

    def wait_until_idle(self) -> None:
        """Work that no request waits for, such as copying a heap, must not run into a clock."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        before = -1.0
        while (now := self.cpu_seconds()) != before:
            if time.monotonic() > deadline:
                raise BenchError("kilnd stays busy with no request")
            before = now
            time.sleep(0.1)

    def _family(self) -> list[list[str]]:
        assert self._process
        processes = {}
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):  # It has just ended.
                if fields := Path("/proc", pid, "stat").read_text().rpartition(")")[2].split():
                    processes[pid] = fields
        family = [str(self._process.pid)]
        for parent in family:
            family.extend(pid for pid, fields in processes.items() if fields[PARENT] == parent)
        return [processes[pid] for pid in family]
