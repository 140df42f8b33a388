"""Puts one step before the judge, and makes the reference runs that it asks for while the script waits.
oracles/torch/script_check.cpp is the other end."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Callable, ContextManager, NamedTuple, Protocol, Sequence

import torch

from .. import failures
from ..channel import Channel, Json
from ..observe import Observation, encode, has_memory
from ..reference.dice import Dice
from ..reference.modes import ReferenceMode, SampleMode
from .asking import as_if_compiled
from .effects import Side, observe_modes
from .randomness import Draws
from .snapshot import Rehearsal, Snapshot

# Runs a step eagerly. The function itself must be called inside the given context.
Perform = Callable[[Rehearsal, ContextManager[Any]], Side]


class Run(NamedTuple):
    side: Side
    hazards: Sequence[str] = ()


class Reference(Protocol):
    def run(self, which: int | str) -> Run | None:
        """`which` is "baseline", "as if compiled", or a sample's number."""


def rehearse(snapshot: Snapshot, perform: Perform, mode: ReferenceMode | None = None) -> Side:
    with snapshot.rehearsal() as rehearsal:
        try:
            with mode or contextlib.nullcontext():
                return perform(rehearsal, mode.varying() if mode else contextlib.nullcontext())
        except Exception as error:
            return Side(observe_modes(), failures.describe(error, compiled=False))


class Rehearsals:
    """Reference runs, each made when it is asked for."""

    def __init__(self, snapshot: Snapshot, perform: Perform, eager: Side, draws: Draws | None) -> None:
        self._snapshot, self._perform, self._eager, self._draws = snapshot, perform, eager, draws
        self._takes_modes: bool | None = None
        self._same_random = False

    def run(self, which: int | str) -> Run | None:
        if which == "as if compiled":
            with as_if_compiled():
                return Run(rehearse(self._snapshot, self._perform))
        if isinstance(which, int):
            return self._sample(which)
        mode = ReferenceMode()
        baseline = rehearse(self._snapshot, self._perform, mode)
        # Higher-order ops, among others, do not run under a dispatch mode.
        self._takes_modes = (baseline.failure is None) == (self._eager.failure is None)
        self._same_random = self._draws is not None and self._draws.are_shared(mode.draws)
        return Run(baseline) if self._takes_modes else None

    def _sample(self, index: int) -> Run:
        if self._takes_modes is None:
            self.run("baseline")
        mode = SampleMode(index, self._same_random) if self._takes_modes else None
        hazards: list[str] = []

        def varied(rehearsal: Rehearsal, context: ContextManager[Any]) -> Side:
            if mode is None:
                self._move_inputs(rehearsal, Dice(index))
            # Dynamo turns NumPy's random numbers into PyTorch's. Python's own it promises to keep.
            numpy = sys.modules.get("numpy")
            if numpy is None:
                return self._perform(rehearsal, context)
            numpy.random.seed(index)
            position = numpy.random.get_state()[2]
            side = self._perform(rehearsal, context)
            hazards.extend(["random numbers"] * (numpy.random.get_state()[2] != position))
            return side

        side = rehearse(self._snapshot, varied, mode)
        return Run(side, hazards + (mode.hazards() if mode else []))

    def _move_inputs(self, rehearsal: Rehearsal, dice: Dice) -> None:
        """The variation that can be made without a dispatch mode."""
        if not self._same_random:
            torch.manual_seed(dice.seed())
        for tensor in rehearsal.tensors:
            if tensor.is_floating_point() and has_memory(tensor) and tensor._base is None:
                ulps = 1 if tensor.element_size() < 4 else 8
                with contextlib.suppress(RuntimeError):
                    tensor.data.mul_(1 + dice.noise(tensor) * torch.finfo(tensor.dtype).eps * ulps)


class Recorded:
    """Reference runs that are made at once, for a step that cannot be run again afterwards."""

    def __init__(self, reference: Reference, samples: int = 24) -> None:
        every: list[int | str] = ["baseline", *range(samples)]
        self._runs = {which: reference.run(which) for which in every}

    def run(self, which: int | str) -> Run | None:
        return self._runs.get(which)


def submit(channel: Channel, eager: Side, compiled: Side, reference: Reference | None, notes: Json) -> bool:
    """Returns whether the verdict is settled, so that no later step can change it."""
    theirs = {found.record["name"]: found.elements for found in compiled.observations}
    # The judge has no use for elements that are the same bits on both sides.
    differing = {
        found.record["name"]
        for found in eager.observations
        if theirs.get(found.record["name"], found.elements) != found.elements
    }

    def send(side: Side, extra: Json) -> None:
        head, blob = encode(
            [
                found if found.record["name"] in differing else Observation({**found.record, "omitted": True})
                for found in side.observations
            ]
        )
        channel.send({**head, **extra, **({"failure": side.failure} if side.failure else {})}, blob)

    send(eager, {"step": True, "unseen": list(eager.unseen), **notes})
    send(compiled, {})
    while "run" in (request := channel.receive()):
        try:
            run = reference.run(request["run"]) if reference else None
        except Exception as error:
            channel.send({"trouble": f"a reference run cannot be made: {type(error).__name__}: {error}"})
            continue
        send(run.side, {"hazards": list(run.hazards)}) if run else channel.send({})
    return bool(request["settled"])
