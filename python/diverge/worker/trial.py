"""Runs programs eagerly and compiled, and reports each step as it ends. trial.cpp reads the messages.

A message with "running" says whose steps follow, so that a crash can be charged to a program and a side.
"""

from __future__ import annotations

import itertools
import os
import random
import shutil
import time
import types
from typing import Any

import torch

from .. import failures, observe, patches
from ..change import undo, watch
from ..channel import Channel, Json, Message
from ..program import Function, Program, Stop
from . import compiling, coverage, kernels, lockstep, places, share, shortcuts, vectors

_serial = itertools.count()


def run(request: Json, channel: Channel) -> None:
    if len(request["programs"]) >= shortcuts.LARGE_BATCH:
        coverage.start_over()
    runs = []
    for index, description in enumerate(request["programs"]):
        channel.send({"running": index, "side": "eager"})
        try:
            program = Program(description)
        except Exception as error:
            channel.send({"cannot_load": failures.describe(error, compiled=False)})
            channel.send(
                {"finished": True, "graphs": 0, "lowered": 0, "features": [], "hunks": [], "marks": []}
            )
            continue
        program.run(program.function, lambda _, message: channel.send(*message))
        runs.append((SearchRun if shortcuts.taken() else StockRun)(index, program, channel))
    if patches.in_force("lockstep"):
        lockstep.run_all(runs)
    else:
        for compiled_run in runs:
            compiled_run.resume()
            compiled_run.run()
    if shortcuts.taken():
        shortcuts.forget_batch(len(runs))


class StockRun:
    """A program's compiled side, as a script would run it."""

    def __init__(self, index: int, program: Program, channel: Channel) -> None:
        self._index, self._program, self._channel = index, program, channel
        self._settings = compiling.Settings(self._wanted_settings())
        self._compiled: Function | None = None
        self._graphs = self._lowered = self._captured = 0
        self._breaks = 0
        self._seconds = 0.0
        self._features: list[int] = []
        self._hunks: set[int] = set()
        self._marks: set[tuple[int, int]] = set()
        if "undo" in program.description:
            self._settings.replace_code(undo.old_code(program.description["undo"]))

    def resume(self) -> None:
        self._channel.send({"running": self._index, "side": "compiled"})
        self._settings.swap()
        self._graphs -= compiling.graphs_compiled()
        self._lowered -= compiling.graphs_lowered()
        self._captured -= share.ops_captured()
        self._breaks -= share.graph_breaks()
        watch.forget()
        self._seconds -= time.monotonic()

    def charge(self, seconds: float) -> None:
        self._seconds += seconds

    def suspend(self) -> None:
        self._seconds += time.monotonic()
        self._graphs += compiling.graphs_compiled()
        self._lowered += compiling.graphs_lowered()
        self._captured += share.ops_captured()
        self._breaks += share.graph_breaks()
        self._features += coverage.take_new()
        hunks, marks = watch.take()
        self._hunks |= hunks
        self._marks |= marks
        self._settings.swap()

    def run(self) -> None:
        """Starts resumed, and ends suspended."""
        self._program.run(self._call, self._report, self._restart)
        self.suspend()
        reach = {"hunks": sorted(self._hunks), "marks": watch.worth_reporting(self._marks)}
        counts = {"graphs": self._graphs, "lowered": self._lowered, "share": self._compiled_share()}
        self._channel.send(
            {"finished": True, "features": self._features, "seconds": self._seconds, **counts, **reach}
        )

    def _compiled_share(self) -> float:
        if not self._breaks or not self._program.has_host_code:
            return 1.0
        return min(1.0, self._captured / max(1, share.ops_in_first_call(self._program)))

    def _report(self, kind: str, message: Message) -> None:
        failure = message.head.get("failure", {})
        if failure.get("type") == kernels.Fault.__name__:
            self._channel.send(
                {"failure": {**failure, "kind": "crash", "type": failure["message"], "message": ""}}
            )
            raise Stop
        self._channel.send(*message)

    def _call(self, *args: object) -> object:
        if self._compiled is None:
            self._compiled = self._program.compile(self._function())
        return self._compiled(*args)

    def _wanted_settings(self) -> list[list[str]]:
        settings = self._program.description["settings"]
        return [
            each for each in settings if each[1] != f"cpp.{vectors.SETTING}" or kernels.builds_vector_code()
        ]

    def _function(self) -> Function:
        return self._program.function

    def _restart(self) -> None:
        torch._dynamo.reset()


def _process_wide() -> tuple[Any, Any, Any]:
    with observe.unobserved():
        return torch.get_default_dtype(), torch.get_rng_state(), random.getstate()


class SearchRun(StockRun):
    """The same in a process that other programs share, each with a disk cache of its own."""

    def __init__(self, index: int, program: Program, channel: Channel) -> None:
        super().__init__(index, program, channel)
        self._cache = os.path.join(places.current.private, f"program{next(_serial)}")
        self._parked = _process_wide()

    def resume(self) -> None:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = self._cache
        kernels.optimized.set("optimized" in self._program.description)
        self._swap_process_wide()
        super().resume()

    def suspend(self) -> None:
        super().suspend()
        self._swap_process_wide()

    def _swap_process_wide(self) -> None:
        """Grad mode and autocast belong to a thread, and each program has its own. These do not."""
        if self._program.has_host_code or self._program.shares_random_numbers:
            (dtype, torch_state, python_state), self._parked = self._parked, _process_wide()
            torch.set_default_dtype(dtype)
            with observe.unobserved():
                torch.set_rng_state(torch_state)
            random.setstate(python_state)

    def run(self) -> None:
        super().run()
        if not shortcuts.cache_folder_is_fixed():
            shutil.rmtree(self._cache, ignore_errors=True)

    def _wanted_settings(self) -> list[list[str]]:
        calls = self._program.description["calls"]
        return (shortcuts.WITHOUT_DISK_CACHES if calls < 2 else []) + super()._wanted_settings()

    def _function(self) -> Function:
        """A copy that Dynamo has never seen: it remembers a function by its code and its file's name."""
        original = self._program.function
        code = original.__code__.replace(co_filename=f"<program {next(_serial)}>")
        return types.FunctionType(code, original.__globals__)

    def _restart(self) -> None:
        """Resetting Dynamo would disturb the other programs."""
        self._compiled = None
