"""The script's end of the talk with the judge, which oracles/torch/script_check.cpp holds."""

from __future__ import annotations

import contextlib
import sys
from collections import deque
from typing import Any, ContextManager, Iterator, NamedTuple

import torch

from ..channel import Channel, Json
from . import layers
from .compilers import Compiler
from .inquiry import Inquiry
from .intercept import Phase, Phases
from .recording import is_foreign
from .snapshot import Snapshot
from .steps import HEAVY_BYTES, Step
from .turns import Turn


class Unchecked(Exception):
    """The text says why a step cannot be compared."""


class Subject(NamedTuple):
    """The call that a step belongs to."""

    snapshot: Snapshot
    compiler: Compiler
    number: int
    site: Json  # the script's line that makes it
    is_new: bool = False  # something was compiled for it


class Reporter:
    def __init__(self, phases: Phases, channel: Channel) -> None:
        self.phases = phases
        self.settled = False  # no later step can change the verdict
        self.unchecked: deque[str] = deque()  # reasons that the judge has yet to hear
        self.channel = channel
        self.graphs_before = 0  # that are known to be of no use to the calls
        self._turn = Turn()
        self._calls = 0

    def announce(self, function: Any, only_exports: bool = False) -> tuple[int, Json]:
        """Numbers a call, and says where it is, in case the process does not survive it."""
        number, site = self._calls + 1, _site()
        self._calls += not only_exports
        self.channel.send(
            {"call": number, "deploys": only_exports, "place": layers.source_of(function) or site}
        )
        self.settled = bool(self.channel.receive()["settled"])
        return number, site

    def submit(self, step: Step, subject: Subject | None = None, notes: Json | None = None) -> None:
        if self.settled:
            return
        notes = {"graphs": graphs_compiled() - self.graphs_before, **(notes or {})}
        if subject is None:
            self.settled = bool(step.submit(self.channel, notes)["settled"])
            return
        snapshot = subject.snapshot
        notes.update(of_call=subject.number, is_new=subject.is_new, has_modules=bool(snapshot.modules))
        notes.update(is_heavy=bool(snapshot.modules) and snapshot.size >= HEAVY_BYTES)
        request = step.submit(self.channel, notes)
        step.forget()
        inquiry = Inquiry(
            snapshot, subject.compiler, subject.site, lambda: self.phases.entering(Phase.COMPILED)
        )
        self.settled = bool(inquiry.serve(request, self.channel)["settled"])

    @contextlib.contextmanager
    def rehearsing(self) -> Iterator[None]:
        """Only in here is the judge spoken to. If the process dies meanwhile, the compiler is not known to be
        at fault."""
        with self._turn.taken() as got:
            if not got:
                raise Unchecked("a compiled function waits for another thread's compiled call")
            while self.unchecked:
                self.channel.send({"unchecked": self.unchecked.popleft()})
            self.channel.send({"running": "eager"})
            try:
                with self.phases.entering(Phase.EAGER), _outside_checkpoints():
                    yield
            finally:
                self.channel.send({"running": "compiled"})

    @contextlib.contextmanager
    def carrying_on(self) -> Iterator[None]:
        """A step that cannot be compared is counted, and the script never hears of it."""
        try:
            yield
        except Unchecked as obstacle:
            self.unchecked.append(str(obstacle))
        except Exception as error:
            self.unchecked.append(
                f"a call's state cannot be copied or compared: {type(error).__name__}: {error}"
            )


def graphs_compiled() -> int:
    counters = torch._dynamo.utils.counters
    return int(counters.get("stats", {}).get("unique_graphs", 0) + counters.get("frames", {}).get("ok", 0))


def _site() -> Json:
    frame: Any = sys._getframe()
    while frame.f_back is not None and not is_foreign(frame.f_code.co_filename):
        frame = frame.f_back
    return {"file": frame.f_code.co_filename, "line": frame.f_lineno}


def _outside_checkpoints() -> ContextManager[Any]:
    """Activation checkpointing counts the tensors that are saved under it, and ours must not count."""
    frame: Any = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__") != "torch.utils.checkpoint":
        frame = frame.f_back
    hooks = torch.autograd.graph.saved_tensors_hooks(lambda tensor: tensor.detach(), lambda tensor: tensor)
    return contextlib.nullcontext() if frame is None else hooks
