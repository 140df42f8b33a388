"""The results whose strides the program asked for. A compiler lays out the others as it likes."""

from __future__ import annotations

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ..observe import Observation
from .effects import output_tensors
from .snapshot import Snapshot

_SET_STRIDES = ("contiguous", "as_strided", "empty_strided", "new_empty_strided", "empty_permuted")


class _Promises(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, inputs: list[Any]) -> None:
        super().__init__()
        self.kept = {id(tensor): tensor for tensor in inputs}

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            name = getattr(function, "__name__", "")
            asked = (kwargs or {}).get("memory_format") not in (None, torch.preserve_format)
            # Views and torch.preserve_format pass on the layout of their operand.
            passes_on = name in ("clone", "to") or name.endswith("_like") or result._base is not None
            inherited = (
                passes_on and bool(args) and id(args[0]) in self.kept and name not in ("reshape", "flatten")
            )
            if asked or inherited or name in _SET_STRIDES:
                self.kept[id(result)] = result
        return result


def hold_to_promises(snapshot: Snapshot, eager: list[Observation], compiled: list[Observation]) -> None:
    """Gives a result whose promised strides differ the role of an input, whose strides the judge compares."""
    theirs = {found.record["name"]: _strides(found) for found in compiled}
    ours = {found.record["name"]: _strides(found) for found in eager if found.record["role"] == "output"}
    suspects = [name for name, strides in ours.items() if theirs.get(name, strides) != strides]
    if not suspects:
        return
    with snapshot.rehearsal() as rehearsal:
        promises = _Promises(rehearsal.tensors)
        try:
            with promises:
                outputs = output_tensors(rehearsal.invocation.run(), snapshot)
        except Exception:  # it does not run under a function mode
            return
    for record, _ in eager + compiled:
        if record["name"] in suspects and id(outputs.get(record["name"])) in promises.kept:
            record["role"] = "input"


def _strides(observation: Observation) -> list[int]:
    """Zero where the stride says nothing."""
    sizes, strides = observation.record.get("sizes", []), observation.record.get("strides", [])
    return [stride if size > 1 and 0 not in sizes else 0 for size, stride in zip(sizes, strides)]
