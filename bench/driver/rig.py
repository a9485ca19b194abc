"""What a row works with: sources, daemons and measuring processes, all ended with the row."""

import contextlib
import importlib.metadata
import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from child import BenchError, Child
from daemon import Daemon
from sources import Job, Sources

KILN, NVRTC, CUPY, CUDA_CORE, PYTORCH = "Kiln", "raw NVRTC", "CuPy", "cuda.core", "PyTorch"
KILN_PYTHON = "Kiln from Python"
NVRTC_PCH = "NVRTC --pch"
PYTHON_PEERS = {CUPY: "cupy", CUDA_CORE: "cuda.core", PYTORCH: "torch"}
# NVRTC makes no precompiled header that outgrows its heap, which by default has 256 MiB.
LARGE_PCH_HEAP = {"NVRTC_PCH_HEAP_SIZE": str(1 << 30)}


@dataclass(frozen=True)
class Machine:
    gpu: str  # Empty if there is none.
    target: str
    nvrtc: str
    include_dirs: list[str]
    cores: int
    peers: dict[str, str]  # The Python peers that can run here, with their versions.

    @staticmethod
    def of(build: Path) -> "Machine":
        child = Child("bench machine", [build / "tests/bench", "machine"], dict(os.environ))
        try:
            facts = child.read_object()
        finally:
            child.stop()
        peers = installed_peers() if facts["gpu"] else {}
        return Machine(**facts, cores=len(os.sched_getaffinity(0)), peers=peers)


def installed_peers() -> dict[str, str]:
    """Looks without importing, which would take seconds."""
    found = {}
    for peer, module in PYTHON_PEERS.items():
        with contextlib.suppress(ImportError):
            if importlib.util.find_spec(module):
                found[peer] = "of unknown version"
                for package in (module, f"{module}-cuda13x", f"{module}-cuda12x"):
                    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
                        found[peer] = importlib.metadata.version(package)
    return found


class Rig(contextlib.ExitStack):
    def __init__(
        self, build: Path, machine: Machine, folder: Path, sources: Sources, *, quick: bool
    ) -> None:
        super().__init__()
        self.machine = machine
        self.sources = sources
        self.problems: list[str] = []
        self.notes: list[str] = []  # What was left out, and why.
        self.kernel_program = build / "tests/bench_kernels"
        self._build = build
        self._folder = Path(tempfile.mkdtemp(dir=folder))
        self._quick = quick
        self._failed_peers: set[str] = set()
        # The user's own settings would change what is measured. The choice of toolkit stays.
        self._environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("KILN_") or name == "KILN_TOOLKIT"
        } | {"XDG_RUNTIME_DIR": str(folder)}
        packages = [str(build / "python"), *filter(None, [os.environ.get("PYTHONPATH")])]
        self._environment["PYTHONPATH"] = os.pathsep.join(packages)

    @property
    def kiln(self) -> Path:
        return self._build / "bin/kiln"

    def repeats(self, full: int, quick: int) -> int:
        return quick if self._quick else full

    def python_peers(self) -> list[str]:
        return [peer for peer in self.machine.peers if peer not in self._failed_peers]

    def has_python_package(self) -> bool:
        return (self._build / "python/kiln").is_dir()

    def from_python(self) -> list[str]:
        """Kiln's Python package, if it was built and has peers to meet."""
        return [KILN_PYTHON] if self.has_python_package() and CUPY in self.python_peers() else []

    @contextlib.contextmanager
    def tolerating(self, contender: str) -> Iterator[None]:
        """A Python peer that fails is reported and left out, and the row goes on."""
        try:
            yield
        except BenchError as error:
            if contender not in PYTHON_PEERS:
                raise
            if contender not in self._failed_peers:
                self.problems.append(str(error))
            self._failed_peers.add(contender)

    def expect(self, condition: bool, problem: str) -> None:
        """For a check whose failure spoils one figure: the row's other figures still count."""
        if not condition:
            self.problems.append(problem)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder))

    def daemon(self, *flags: str) -> Daemon:
        """With an empty cache, idle, and with its toolkit identified."""
        daemon = Daemon(self._build, self.new_folder(), self._environment, flags)
        self.callback(daemon.stop)
        daemon.start()
        daemon.command("features", "--target", self.machine.target)
        daemon.wait_until_idle()
        return daemon

    def bench(self, socket: Path, *words: object) -> Child:
        """A subcommand of the C++ program."""
        command = [self._build / "tests/bench", *words]
        return self._start(f"bench {words[0]}", command, {"KILN_SOCKET": str(socket)})

    def kernel_timer(self, socket: Path) -> Child:
        return self._start("bench_kernels", [self.kernel_program], {"KILN_SOCKET": str(socket)})

    def pytorch_timer(self) -> Child:
        program = Path(__file__).with_name("pytorch_kernels.py")
        return self._start(PYTORCH, [sys.executable, "-B", program], {})

    def python_timer(self, program: str, socket: Path, rounds: int) -> Child:
        command = [sys.executable, "-B", Path(__file__).with_name(program), rounds]
        return self._start(KILN_PYTHON, command, {"KILN_SOCKET": str(socket)})

    def linker(self, contender: str, socket: Path) -> Child:
        """With an empty driver's cache."""
        program = Path(__file__).with_name("linkers.py")
        words = [contender, self.machine.target, "gpu" if self.machine.gpu else "cpu"]
        command = [sys.executable, "-B", program, *words, *self.machine.include_dirs]
        environment = {"KILN_SOCKET": str(socket), "CUDA_CACHE_PATH": str(self.new_folder())}
        return self._start(contender, command, environment)

    def tuning_process(self, socket: Path, sizes: tuple[int, int, int]) -> Child:
        command = [sys.executable, "-B", Path(__file__).with_name("tuning_process.py"), *sizes]
        cache = self.new_folder()
        caches = {"CUDA_CACHE_PATH": f"{cache}/driver", "CUPY_CACHE_DIR": f"{cache}/cupy"}
        return self._start("A tuning process", command, {"KILN_SOCKET": str(socket)} | caches)

    def asker(self, socket: Path) -> Child:
        """A Kiln loader that stops at the cubin, even where there is a GPU."""
        child = self.bench(socket, "loads", "kiln", self.machine.target, "")
        child.read("ready")
        return child

    def compile(self, daemon: Daemon, *batches: list[Job]) -> None:
        """Off the clock: the batches side by side, each in its order, until the daemon is idle."""
        askers = [self.asker(daemon.socket) for _ in batches]
        for asker, batch in zip(askers, batches, strict=True):
            asker.send(batch)
        for asker in askers:
            asker.finish_batch()
            asker.stop()
        daemon.wait_until_idle()

    def loaders(self, contenders: list[str], daemon: Daemon) -> list[Child]:
        """New processes, each with its imports done and its context made, and no kernel loaded."""
        children = [self._loader(contender, daemon) for contender in contenders]
        for child in children:
            with self.tolerating(child.name):
                child.read("ready")
        return children

    def start_loader(self, name: str, way: str, cache: Path, variables: dict[str, str]) -> Child:
        """One in C++, which may not be ready yet."""
        target = "device" if self.machine.gpu else self.machine.target
        command: list[object] = [self._build / "tests/bench", "loads", way, target, cache]
        return self._start(name, command, {"CUDA_CACHE_PATH": f"{cache}/driver"} | variables)

    def _loader(self, contender: str, daemon: Daemon) -> Child:
        # Each has a driver's cache of its own too, so that none gains from another's compile.
        cache = self._folder / contender.replace(" ", "-")
        cache.mkdir(exist_ok=True)
        environment = {"KILN_SOCKET": str(daemon.socket), "CUDA_CACHE_PATH": f"{cache}/driver"}
        if contender in (KILN, NVRTC):
            way = "kiln" if contender == KILN else "nvrtc"
            return self.start_loader(contender, way, cache, environment)
        program = Path(__file__).with_name("peers.py")
        command: list[object] = [sys.executable, program, contender, cache, self.machine.target]
        return self._start(contender, [*command, *self.machine.include_dirs], environment)

    def _start(self, name: str, command: list[object], environment: dict[str, str]) -> Child:
        child = Child(name, command, self._environment | environment)
        self.callback(child.stop)
        return child
