"""Orders a launch with other streams, and with the end of its arrays.

Each function needs the kernel's context to be current.
"""

import atexit
import ctypes
import functools
import queue
import threading
import time

from kiln._arrays import LEGACY_STREAM, PER_THREAD_STREAM, current_streams
from kiln._driver import attempt, call, is_pending

Handle = ctypes.c_void_p


def _is_capturing(stream: int) -> bool | None:
    """None if the stream cannot be used now."""
    status = ctypes.c_int()
    if not attempt("cuStreamIsCapturing", Handle(stream), ctypes.byref(status)):
        return None
    return status.value != 0


def _mark(stream: int) -> Handle:
    """A new event, which ends with the work that is now in `stream`."""
    event, untimed = Handle(), 2
    call("cuEventCreate", ctypes.byref(event), untimed)
    try:
        call("cuEventRecordWithFlags", event, Handle(stream), 0)
    except BaseException:
        attempt("cuEventDestroy_v2", event)
        raise
    return event


def _wait(stream: int, earlier: int) -> None:
    event = _mark(earlier)
    try:
        call("cuStreamWaitEvent", Handle(stream), event, 0)
    finally:
        attempt("cuEventDestroy_v2", event)


def wait(stream: int, earlier: int) -> None:
    """Has `stream` wait for the work that is now in `earlier`."""
    # A capture runs nothing now, and its graph cannot depend on work outside it.
    if not _is_capturing(stream) or _is_capturing(earlier):
        _wait(stream, earlier)


def finish(stream: int) -> None:
    call("cuStreamSynchronize", Handle(stream))


def finish_current(device: int) -> None:
    """Waits for the side streams that launches go to, which the default stream does not."""
    for stream in current_streams(device) - {0, LEGACY_STREAM}:
        if not _is_capturing(stream):
            finish(stream)


# A bare 0 is the legacy stream to one host, and the per-thread stream to another. Work in the first
# waits for the second by itself, so a launch there is right for both once the second waits for it.


def null_stream() -> int | None:
    """The stream for a bare 0. None in a green context, which has only the legacy one."""
    is_capturing = _is_capturing(PER_THREAD_STREAM)
    if is_capturing is None:
        return None
    return PER_THREAD_STREAM if is_capturing else 0  # The legacy one cannot be captured.


def join_null_streams() -> None:
    _wait(PER_THREAD_STREAM, 0)


class _Keeper:
    """A thread that holds arrays until their launches have ended."""

    def __init__(self) -> None:
        self.arrivals: queue.SimpleQueue[tuple[Handle, object]] = queue.SimpleQueue()
        self._working = threading.Lock()
        # Neither the driver nor an array's library may be in a call here while the process ends.
        atexit.register(self._working.acquire, timeout=1)
        threading.Thread(target=self._run, name="kiln-arrays", daemon=True).start()

    def _run(self) -> None:
        relaxed = ctypes.c_int(2)  # Or a query would spoil another thread's capture.
        with self._working:
            attempt("cuThreadExchangeStreamCaptureMode", ctypes.byref(relaxed))
        held: list[tuple[Handle, object]] = []
        while True:
            while not held or not self.arrivals.empty():
                held.append(self.arrivals.get())
            time.sleep(0.002)
            with self._working:
                held = [each for each in held if not self._has_ended(each[0])]

    @staticmethod
    def _has_ended(event: Handle) -> bool:
        if is_pending(event):
            return False
        attempt("cuEventDestroy_v2", event)
        return True


_keeper = functools.cache(_Keeper)


def keep(stream: int, arrays: object) -> None:
    """Holds `arrays` until the work now in `stream` ends, so that their memory is not reused."""
    if not _is_capturing(stream):
        _keeper().arrivals.put((_mark(stream), arrays))
