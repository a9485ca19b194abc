"""Finds how many bytes a hit sends and receives, by standing between a client and the daemon."""

import select
import socket
import threading

from daemon import Daemon
from rig import Rig
from sources import Job


def bytes_of_a_hit(rig: Rig, daemon: Daemon, job: Job) -> tuple[int, int]:
    """For a request that was made before on the same connection."""
    path = rig.new_folder() / "relay"
    counts = [0, 0]

    def relay(listener: socket.socket) -> None:
        with listener.accept()[0] as client, socket.socket(socket.AF_UNIX) as server:
            server.connect(str(daemon.socket))
            ends = [client, server]
            while True:
                side = ends.index(select.select(ends, [], [])[0][0])
                if not (data := ends[side].recv(1 << 20)):
                    return
                counts[side] += len(data)
                ends[1 - side].sendall(data)

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        threading.Thread(target=relay, args=[listener], daemon=True).start()
        asker = rig.asker(path)
        asker.load([job, job])
        counts[:] = [0, 0]
        asker.load([job])
        asker.stop()
    return counts[0], counts[1]
