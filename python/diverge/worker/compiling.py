"""A program's settings, applied to PyTorch."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
from typing import Any, Iterable

import torch
import torch._dynamo

from ..channel import Channel, Json
from . import vectors

# torch.compile itself changes these for the length of a call.
_SET_DURING_CALLS = (
    *("assume_static_by_default", "automatic_dynamic_shapes", "dynamic_shapes", "specialize_int"),
    *("capture_scalar_outputs", "capture_dynamic_output_shape_ops"),
)


def graphs_compiled() -> int:
    """How many graphs Dynamo has handed to backends in this process."""
    return int(torch._dynamo.utils.counters["stats"]["unique_graphs"])


def graphs_lowered() -> int:
    """How many have reached Inductor."""
    return len(torch._dynamo.utils.compilation_time_metrics.get("GraphLowering.run", ()))


def existing(request: Json, channel: Channel) -> None:
    """Answers which of the names this release has."""
    channel.send({name: _find(module, name) is not None for module, name in request["names"]})


class Settings:
    """One program's values of PyTorch's settings, apart from those that this release lacks."""

    def __init__(self, settings: Iterable[list[str]]) -> None:
        self._parked: dict[tuple[Any, str], Any] = {}
        for name in _SET_DURING_CALLS:
            if hasattr(torch._dynamo.config, name):
                self._parked[torch._dynamo.config, name] = getattr(torch._dynamo.config, name)
        for module, name, literal, *since in settings:
            if since and torch.__version__ < since[0]:
                continue
            if place := _find(module, name):
                self._parked[place] = _do_nothing if literal == "..." else ast.literal_eval(literal)

    def replace_code(self, code: dict[Any, Any]) -> None:
        """Makes the code of each of these functions one more setting."""
        self._parked.update({(function, "__code__"): other for function, other in code.items()})

    def swap(self) -> None:
        """Puts the program's values in force, or the next time puts back those that they replaced."""
        for (owner, name), value in self._parked.items():
            self._parked[owner, name] = current = getattr(owner, name)
            if current is value:
                continue
            setattr(owner, name, value)
            if name == vectors.SETTING:
                vectors.expose_torch_symbols()
                vectors.forget_choice()


def _do_nothing(*args: object, **kwargs: object) -> None:
    """Stands in for a pass, while blame asks whether it is guilty."""


def _find(module: str, path: str) -> tuple[Any, str] | None:
    """The object that holds a setting, and its name there. Anything else in a config module is off limits."""
    *parents, name = path.split(".")
    with contextlib.suppress(ImportError, AttributeError):
        root = importlib.import_module(module)
        known = getattr(root, "_config", None)
        if known is None or path in known:
            owner = functools.reduce(getattr, parents, root)
            getattr(owner, name)
            return owner, name
    return None
