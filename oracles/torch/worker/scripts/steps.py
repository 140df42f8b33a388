"""Sends the judge what it needs for one step. The script's state is gone by the time that the judge could
ask for a reference run, so those are made in advance, for the steps whose two sides differ."""

from __future__ import annotations

import contextlib
import random
import sys
import time
from collections import Counter
from typing import Any, Callable, ContextManager, List, NamedTuple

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

    def write(
        self, snapshot: Snapshot, perform: Perform, eager: Side, compiled: Side, same_random: bool
    ) -> None:
        suspects = differing(eager, compiled)
        keep = suspects | _telling(eager) | _telling(compiled)
        self._send("eager", eager, keep)
        self._send("compiled", compiled, keep)
        if (eager.failure is None) != (compiled.failure is None):
            if (compiled.failure or {}).get("kind", "raised") == "raised":
                self._write_references(snapshot, perform, eager, keep, _SAMPLES_FOR_ERRORS, same_random)
        elif suspects and eager.failure is None:
            self._write_references(snapshot, perform, eager, keep, _SAMPLES, same_random)
        self._steps += 1

    def _write_references(
        self, snapshot: Snapshot, perform: Perform, eager: Side, keep: set[str], count: int, same_random: bool
    ) -> None:
        start = time.process_time() - self._seconds
        baseline = rehearse(snapshot, perform, ReferenceMode())
        # Higher-order ops, among others, do not run under a dispatch mode.
        takes_modes = (baseline.failure is None) == (eager.failure is None)
        if takes_modes:
            self._send("baseline", baseline, keep)
        for index in range(count):
            self._seconds = time.process_time() - start
            if index >= _FEWEST_SAMPLES and (self._seconds > _SECONDS or self._bytes > _BYTES):
                break
            mode = SampleMode(index, same_random) if takes_modes else None
            sample = rehearse(snapshot, _varied(perform, index, takes_modes, same_random), mode)
            self._send(index, sample, keep, mode.hazards() if mode else [])

    def _send(self, run: str | int, side: Side, keep: set[str], hazards: list[str] | None = None) -> None:
        head, blob = encode([found for found in side.observations if found.record["name"] in keep])
        if side.failure is not None:
            head = {"failure": side.failure}
        self._bytes += len(blob) if run not in ("eager", "compiled") else 0
        self._channel.send({**head, "step": self._steps, "run": run, "hazards": hazards or []}, blob)


def _telling(side: Side) -> set[str]:
    """Results, arguments, and whatever shares memory. Other state is sent only where it differs."""
    records = [observation.record for observation in side.observations]
    shared = Counter(record.get("storage", -1) for record in records)
    return {
        record["name"]
        for record in records
        if record["role"] != "input"
        or (record["name"][:2] == "in" and record["name"][2:].isdigit())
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
