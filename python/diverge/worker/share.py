"""How much of a program is really compiled. A graph break can leave the part that matters to eager."""

from __future__ import annotations

import sys
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ..program import Program, Stop
from ..reference import control_flow


def ops_captured() -> int:
    """How many calls Dynamo has put into graphs in this process."""
    return int(torch._dynamo.utils.counters["stats"]["calls_captured"])


def graph_breaks() -> int:
    counters = torch._dynamo.utils.counters
    return int(sum(counters["graph_break"].values()) + sum(counters["unimplemented"].values()))


class _Sites(TorchFunctionMode):  # type: ignore[misc]
    """Notes where tensor ops are called. A place counts once, since a graph holds a loop's body only once
    when the loop is an operator."""

    def __init__(self) -> None:
        super().__init__()
        self.sites: set[tuple[Any, int]] = set()

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            caller = sys._getframe(1)
            self.sites.add((caller.f_code, caller.f_lasti))
        return result


def ops_in_first_call(program: Program) -> int:
    counter = _Sites()

    def function(*args: Any) -> Any:
        with counter:
            program.function(*args)
        raise Stop

    with control_flow.in_plain_python(program.namespace):
        program.messages(function)
    return len(counter.sites)
