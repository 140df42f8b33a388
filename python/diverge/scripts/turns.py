"""Lets a script's threads take turns, since a rehearsal changes objects that they share for a moment."""

from __future__ import annotations

import contextlib
import threading
import time
from typing import Iterator

from ..internals import lookup

_LOOK_SECONDS = 0.25
_IDLE_LOOKS = 4


class Turn:
    """A lock that is not waited for once nothing moves, as its holder may be waiting for us."""

    def __init__(self) -> None:
        self._lock = threading.RLock()

    @contextlib.contextmanager
    def taken(self) -> Iterator[bool]:
        """Yields whether it was got."""
        got, idle = self._lock.acquire(blocking=False), 0
        while not got and idle < _IDLE_LOOKS:
            before = time.process_time()
            got = self._lock.acquire(timeout=_LOOK_SECONDS)
            idle = 0 if time.process_time() - before > _LOOK_SECONDS / 50 or _is_compiling() else idle + 1
        try:
            yield got
        finally:
            if got:
                self._lock.release()


def _is_compiling() -> bool:
    """That takes none of our CPU time while the C++ compiler runs."""
    lock = lookup("compile_lock", "_dynamo.convert_frame", "_dynamo.eval_frame")
    if lock is None or not lock.acquire(blocking=False):
        return lock is not None
    lock.release()
    return False
