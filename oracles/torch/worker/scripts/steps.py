"""Sends the judge what it needs for one step. The script's state is gone by the time that the judge could
ask for a reference run, so those are made in advance, for the steps whose two sides differ."""

from __future__ import annotations

import contextlib
import itertools
import random
import re
import sys
import time
from collections import Counter
from typing import Any, Callable, ContextManager, Iterable, Iterator, List, NamedTuple, Sequence

import torch

from .. import failures
from ..channel import Channel, Json
from ..observe import Observation, encode, has_memory
from ..reference.dice import Dice
from ..reference.modes import ReferenceMode, SampleMode
from .snapshot import Rehearsal, Snapshot

_SAMPLES = 24
_SAMPLES_FOR_ERRORS = 6
# Past either limit a step gets only the fewest samples, so that a large model or a long loop ends.
_FEWEST_SAMPLES = 6
_SECONDS = 30
_BYTES = 1 << 29

# Runs a step eagerly. The function itself must be called inside the given context.
Perform = Callable[[Rehearsal, ContextManager[Any]], List[Observation]]


class Side(NamedTuple):
    observations: list[Observation]
    failure: Json | None = None


class Reference(NamedTuple):
    run: str | int  # "baseline", or a sample's number
    side: Side
    hazards: Sequence[str] = ()


def rehearse(snapshot: Snapshot, perform: Perform, mode: ReferenceMode | None = None) -> Side:
    with snapshot.rehearsal() as rehearsal:
        try:
            with mode or contextlib.nullcontext():
                return Side(perform(rehearsal, mode.varying() if mode else contextlib.nullcontext()))
        except Exception as error:
            return Side([], failures.describe(error, compiled=False))


def differing(eager: Side, compiled: Side) -> set[str]:
    """The names that the judge may ask about: at least those beyond the default tolerances."""
    theirs = {observation.record["name"]: observation for observation in compiled.observations}
    ours = {observation.record["name"]: observation for observation in eager.observations}
    return {name for name in ours if name not in theirs or not _close(ours[name], theirs[name])}


def _close(a: Observation, b: Observation) -> bool:
    if any(a.record.get(key) != b.record.get(key) for key in ("dtype", "sizes", "bool", "int", "float")):
        return False
    if a.elements == b.elements:
        return True
    dtype = getattr(torch, a.record["dtype"])
    if dtype != torch.float32:
        return False
    expected, actual = (torch.frombuffer(bytearray(side.elements), dtype=dtype) for side in (a, b))
    return bool(torch.allclose(actual, expected, rtol=1e-6, atol=9e-6, equal_nan=True))


class StepWriter:
    """Each message says which run it belongs to: "eager", "compiled", "baseline" or a sample's number."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._steps = 0
        self._seconds = 0.0
        self._bytes = 0

    def exhausted(self) -> bool:
        return self._seconds > 2 * _SECONDS or self._bytes > 2 * _BYTES

    def write(self, eager: Side, compiled: Side, references: Iterable[Reference]) -> None:
        """Takes only as many of the references as the judge may ask for."""
        suspects = differing(eager, compiled)
        keep = suspects | _telling(eager) | _telling(compiled)
        self._send(Reference("eager", eager), keep)
        self._send(Reference("compiled", compiled), keep)
        failed = [side.failure["kind"] for side in (eager, compiled) if side.failure is not None]
        wanted = _SAMPLES_FOR_ERRORS if failed == ["raised"] else _SAMPLES if suspects and not failed else 0
        for reference in itertools.islice(references, wanted and 1 + wanted):
            self._bytes += self._send(reference, keep)
        self._steps += 1

    def references(self, snapshot: Snapshot, perform: Perform, eager: Side) -> Iterator[Reference]:
        """The baseline and then the samples, each made when it is asked for."""
        start = time.process_time() - self._seconds
        baseline = rehearse(snapshot, perform, ReferenceMode())
        # Higher-order ops, among others, do not run under a dispatch mode.
        takes_modes = (baseline.failure is None) == (eager.failure is None)
        if takes_modes:
            yield Reference("baseline", baseline)
        # With this setting, PyTorch promises eager's stream of random numbers.
        same_random = getattr(sys.modules.get("torch._inductor.config"), "fallback_random", False)
        for index in range(_SAMPLES):
            self._seconds = time.process_time() - start
            if index >= _FEWEST_SAMPLES and (self._seconds > _SECONDS or self._bytes > _BYTES):
                return
            mode = SampleMode(index, same_random) if takes_modes else None
            sample = rehearse(snapshot, _varied(perform, index, takes_modes, same_random), mode)
            yield Reference(index, sample, mode.hazards() if mode else ())

    def _send(self, reference: Reference, keep: set[str]) -> int:
        run, side, hazards = reference
        head, blob = encode([found for found in side.observations if found.record["name"] in keep])
        if side.failure is not None:
            head = {"failure": side.failure}
        self._channel.send({**head, "step": self._steps, "run": run, "hazards": list(hazards)}, blob)
        return len(blob)


def _telling(side: Side) -> set[str]:
    """Results, arguments, and whatever shares memory. Other state is sent only where it differs."""
    records = [observation.record for observation in side.observations]
    shared = Counter(record.get("storage", -1) for record in records)
    return {
        record["name"]
        for record in records
        if record["role"] != "input"
        or re.fullmatch(r"in\d+|out\d.*", record["name"])
        or (record.get("storage", -1) >= 0 and shared[record["storage"]] > 1)
    }


def _varied(perform: Perform, index: int, under_mode: bool, same_random: bool) -> Perform:
    """Adds the variation that a dispatch mode cannot make. Without a mode, the inputs move instead."""

    def varied(rehearsal: Rehearsal, context: ContextManager[Any]) -> list[Observation]:
        dice = Dice(index)
        random.seed(index)
        if "numpy" in sys.modules:
            sys.modules["numpy"].random.seed(index)
        if not under_mode:
            if not same_random:
                torch.manual_seed(dice.seed())
            for tensor in rehearsal.tensors:
                if tensor.is_floating_point() and has_memory(tensor) and tensor._base is None:
                    ulps = 1 if tensor.element_size() < 4 else 8
                    with contextlib.suppress(RuntimeError):
                        tensor.data.mul_(1 + dice.noise(tensor) * torch.finfo(tensor.dtype).eps * ulps)
        return perform(rehearsal, context)

    return varied
