"""A measuring process: jobs go to its input, and lines of JSON come from its output."""

import contextlib
import json
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Sequence
from typing import Any

from figures import Samples
from sources import Job

PATIENCE_SECONDS = 300


class BenchError(Exception):
    pass


class Child:
    def __init__(self, name: str, command: Sequence[object], environment: dict[str, str]) -> None:
        self.name = name
        self._errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=environment,
            text=True,
        )
        assert self._process.stdin
        assert self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        # Killing it ends every read, so no row waits forever.
        self._watchdog = threading.Timer(PATIENCE_SECONDS, self._process.kill)
        self._watchdog.daemon = True
        self._watchdog.start()

    def send(self, jobs: Iterable[Job]) -> None:
        self.send_line("".join(job.line() for job in jobs))

    def send_line(self, line: str) -> None:
        with contextlib.suppress(BrokenPipeError):  # The next read says why.
            self._input.write(line + "\n")
            self._input.flush()

    def read_object(self) -> dict[str, Any]:
        for line in self._output:
            if line.startswith("{"):
                return dict(json.loads(line))
        status = self._process.wait()
        self._errors.seek(0)
        raise BenchError(f"{self.name} ended with status {status}: {self._errors.read()[-1500:]}")

    def read(self, name: str) -> Samples:
        return list(self.read_object()[name])

    def finish_batch(self) -> tuple[Samples, float]:
        """From a loader: each job's time, and the CPU time of them all."""
        return self.read("seconds"), self.read("cpu")[0]

    def load(self, jobs: Iterable[Job]) -> Samples:
        self.send(jobs)
        return self.finish_batch()[0]

    def stop(self) -> None:
        self._watchdog.cancel()
        self._process.kill()
        self._process.wait()
        for file in (self._input, self._output, self._errors):
            with contextlib.suppress(BrokenPipeError):
                file.close()
