"""Puts one step before the judge, and makes the reference runs that it asks for while the script waits.
oracles/torch/scripts/step_judge.cpp is the other end."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Callable, ContextManager, Iterator, NamedTuple, Protocol, Sequence

import torch

from .. import failures
from ..channel import Channel, Json
from ..observe import Observation, encode, has_memory
from ..reference.dice import Dice
from ..reference.modes import ReferenceMode, SampleMode
from . import distances
from .asking import as_if_compiled
from .effects import Side, observe_modes
from .randomness import Draws
from .snapshot import Rehearsal, Snapshot
from .weights import same_elements

# A step whose state is this large is a model's, on which a reference run takes seconds.
HEAVY_BYTES = 1 << 20
# The judge gets a step's elements in parts of about this size, as it keeps every run of a part.
_PART_BYTES = 1 << 25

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
                return perform(rehearsal, _varying(mode) if mode else contextlib.nullcontext())
        except Exception as error:
            side = Side(observe_modes(), failures.describe(error, compiled=False))
    # A few kernels cannot write to borrowed memory.
    if snapshot.lends and side.failure and "Materializing a storage" in side.failure["message"]:
        snapshot.lends = False
        return rehearse(snapshot, perform, mode)
    return side


@contextlib.contextmanager
def _varying(mode: ReferenceMode) -> Iterator[None]:
    """Autocast's cache would keep every weight's float64 shadow at once."""
    cached = torch.is_autocast_cache_enabled()
    torch.set_autocast_cache_enabled(False)
    try:
        with mode.varying():
            yield
    finally:
        torch.set_autocast_cache_enabled(cached)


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


class Step:
    def __init__(self, eager: Side, compiled: Side, reference: Reference | None = None) -> None:
        self._eager, self._compiled, self._reference = eager, compiled, reference
        self._runs: dict[int | str, Run | None] = {}

    def submit(self, channel: Channel, notes: Json) -> Json:
        """Returns the first thing that the judge says which is not about this step."""
        parts = self._parts()
        for number, names in enumerate(parts, 1):
            extra = {"step": True, "more": number < len(parts), "unseen": list(self._eager.unseen), **notes}
            _send(channel, self._eager, names, extra)
            _send(channel, self._compiled, names, {})
            while "run" in (request := channel.receive()) or "measure" in request:
                try:
                    self._answer(request, channel, names)
                except Exception as error:
                    reason = f"a reference run cannot be made: {type(error).__name__}: {error}"
                    channel.send({"trouble": reason})
                if len(parts) == 1:  # the judge keeps them
                    self._runs = {"baseline": self._runs["baseline"]} if "baseline" in self._runs else {}
            if "next" not in request:
                break
        return request

    def forget(self) -> None:
        """Frees the observations."""
        self._eager.observations.clear()
        self._compiled.observations.clear()
        self._runs.clear()

    def distances(self) -> list[Json]:
        """Of both sides from the baseline."""
        baseline = self._run("baseline")
        sides = {"eager": self._eager.observations, "compiled": self._compiled.observations}
        if baseline is None or self._eager.failure or self._compiled.failure:
            return []
        return distances.measure(baseline.side.observations, sides, strict=False)

    def _answer(self, request: Json, channel: Channel, names: set[str]) -> None:
        which = request["run" if "run" in request else "measure"]
        run = self._pooled(names) if which == "pooled" else self._run(which)
        if run is None:
            return channel.send({})
        extra: Json = {"hazards": list(run.hazards)}
        baseline = self._run("baseline") if isinstance(which, int) or "measure" in request else None
        if baseline is run:
            extra["distances"] = self.distances()
        elif baseline is not None:
            sample = {"sample": run.side.observations}
            extra["distances"] = distances.measure(baseline.side.observations, sample, strict=True)
        return _send(channel, run.side, names, extra) if "run" in request else channel.send(extra)

    def _run(self, which: int | str) -> Run | None:
        if which not in self._runs:
            self._runs[which] = self._reference.run(which) if self._reference else None
        return self._runs[which]

    def _pooled(self, names: set[str]) -> Run | None:
        baseline = self._run("baseline")
        if baseline is None:
            return None
        truths = {found.record["name"]: found for found in baseline.side.observations}
        moved = [
            distances.pooled(found, truths.get(found.record["name"]))
            if found.record["name"] in names
            else found
            for found in self._eager.observations
        ]
        return Run(self._eager._replace(observations=moved))

    def _parts(self) -> list[set[str]]:
        """The judge has no use for elements that are the same bits on both sides."""
        theirs = {found.record["name"]: found for found in self._compiled.observations}
        parts: list[set[str]] = [set()]
        size = 0
        for found in self._eager.observations:
            if same_elements(found, theirs.get(found.record["name"], found)):
                continue
            if size and size + len(found.elements) > _PART_BYTES:
                parts.append(set())
                size = 0
            parts[-1].add(found.record["name"])
            size += len(found.elements)
        return parts


def _send(channel: Channel, side: Side, names: set[str], extra: Json) -> None:
    head, blob = encode(
        [
            found if found.record["name"] in names else Observation({**found.record, "omitted": True})
            for found in side.observations
        ]
    )
    channel.send({**head, **extra, **({"failure": side.failure} if side.failure else {})}, blob)
