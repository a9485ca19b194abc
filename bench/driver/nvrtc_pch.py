"""NVRTC with its own `--pch`, as a contender."""

from figures import Samples
from rig import LARGE_PCH_HEAP, NVRTC_PCH, Rig
from sources import Job


class PchLoader:
    """A precompiled header serves only the process that made it, so each case has a process."""

    def __init__(self, rig: Rig, first: Job) -> None:
        """Starts to compile `first`, which makes the precompiled header."""
        self._folder = rig.new_folder()
        self._child = rig.start_loader(NVRTC_PCH, "nvrtc-pch", self._folder, LARGE_PCH_HEAP)
        self._child.send([first])
        self.always_used_header = True

    def wait_until_ready(self) -> None:
        self._child.read("ready")
        self._child.finish_batch()

    def load(self, job: Job) -> Samples:
        seconds = self._child.load([job])
        log = (self._folder / "last.log").read_text()
        self.always_used_header &= "using precompiled header" in log
        return seconds

    def stop(self) -> None:
        self._child.stop()
