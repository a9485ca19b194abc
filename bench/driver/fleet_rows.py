"""The cache that a fleet shares, on a server of the benchmark's own."""

import shutil
import socket
import subprocess
import time
from collections.abc import Iterator

from child import PATIENCE_SECONDS, BenchError
from figures import Figure
from rig import Rig

LOOPBACK = "127.0.0.1"


def start_server(rig: Rig, program: str) -> int:
    """Gives its port."""
    with socket.create_server((LOOPBACK, 0)) as placeholder:
        port: int = placeholder.getsockname()[1]
    command = [program, "--bind", LOOPBACK, "--port", str(port), "--save", ""]
    server = rig.enter_context(
        subprocess.Popen(command, cwd=rig.new_folder(), stdout=subprocess.DEVNULL)
    )
    rig.callback(server.kill)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((LOOPBACK, port)) == 0:
                return port
        time.sleep(0.01)
    raise BenchError(f"{program} did not start")


def stored_bytes(port: int) -> int:
    """The values of all keys together."""
    script = "local n = 0 for _, k in ipairs(redis.call('KEYS', '*')) do "
    script += "n = n + redis.call('STRLEN', k) end return n"
    with socket.create_connection((LOOPBACK, port)) as connection:
        connection.sendall(f'EVAL "{script}" 0\r\n'.encode())
        return int(connection.recv(64)[1:])


def shared(rig: Rig) -> Iterator[Figure]:
    """A hit in the shared cache on loopback, beside the compile. Needs Valkey or Redis."""
    program = shutil.which("valkey-server") or shutil.which("redis-server")
    if not program:
        rig.notes.append("needs valkey-server or redis-server")
        return
    port = start_server(rig, program)
    secret = rig.new_folder() / "secret"
    secret.write_text("the benchmark's own secret")
    flags = (f"--shared-cache=redis://{LOOPBACK}:{port}", f"--shared-secret-file={secret}")
    compiling, fetching = rig.daemon(*flags), rig.daemon(*flags)

    jobs = rig.sources.several("CUB", rig.repeats(9, quick=3))
    first = rig.asker(compiling.socket)
    first_compile = first.load(jobs[:1])
    compiling.wait_until_idle()
    later_compiles = first.load(jobs[1:])
    compiling.wait_until_idle()
    hits = rig.asker(fetching.socket).load(jobs)
    if fetching.counter("compiles") != 0:
        raise BenchError("The second daemon compiled a kernel that was to be shared")
    peers = {"first compile": first_compile, "later compile": later_compiles}
    yield Figure("Fleet hit, CUB", hits, peers, rivals=("first compile",))
    yield Figure("Size of a fleet entry, CUB", [stored_bytes(port) / len(jobs)], unit="bytes")
