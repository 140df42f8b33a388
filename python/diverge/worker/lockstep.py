"""Advances the programs of a batch together, so that one run of the C++ compiler serves them all.

Each program has a thread, but only one thread runs at a time, in a fixed order. A program that calls a
kernel which is not built yet steps aside. When every program has finished or stepped aside, the kernels
that they wait for are built at once, and the next round begins.
"""

from __future__ import annotations

import contextvars
import threading
import time
from typing import Callable, Protocol, Sequence

from .. import patches

# As much as a main thread has, and Dynamo recurses deeply.
_STACK_BYTES = 16 << 20


class Task(Protocol):
    def run(self) -> None:
        """Is called after `resume`."""

    def suspend(self) -> None:
        """Takes the task's state out of the process's globals."""

    def resume(self) -> None: ...

    def charge(self, seconds: float) -> None:
        """Its part of the work that it has waited for."""


class _Strand(threading.Thread):
    def __init__(self, task: Task) -> None:
        super().__init__(daemon=True)
        self.task = task
        # Recent releases keep their settings in context variables, which a new thread would not have.
        self._variables = contextvars.copy_context()
        self._may_run, self._has_stopped = threading.Semaphore(0), threading.Semaphore(0)
        self._error: BaseException | None = None
        self.waits_for: Callable[[], None] | None = None

    def run(self) -> None:
        self._may_run.acquire()
        try:
            self._variables.run(self.task.resume)
            self._variables.run(self.task.run)
        except BaseException as error:
            self._error = error
        self._has_stopped.release()

    def advance(self) -> None:
        self.waits_for = None
        self._may_run.release()
        self._has_stopped.acquire()
        if self._error is not None:
            raise self._error

    def step_aside(self, work: Callable[[], None]) -> None:
        self.task.suspend()
        self.waits_for = work
        self._has_stopped.release()
        self._may_run.acquire()
        self.task.resume()


def install(name: str) -> None:
    threading.stack_size(_STACK_BYTES)
    patches.note_use(name)


def run_all(tasks: Sequence[Task]) -> None:
    strands = [_Strand(task) for task in tasks]
    for strand in strands:
        strand.start()
    while strands:
        for strand in strands:
            strand.advance()
        strands = [strand for strand in strands if strand.waits_for is not None]
        start = time.monotonic()
        for work in dict.fromkeys(strand.waits_for for strand in strands):
            if work is not None:
                work()
        for strand in strands:
            strand.task.charge((time.monotonic() - start) / len(strands))


def share(work: Callable[[], None]) -> None:
    """Returns when `work` has run: once for all the tasks that ask for it in this round."""
    strand = threading.current_thread()
    if isinstance(strand, _Strand):
        strand.step_aside(work)
    else:
        work()
