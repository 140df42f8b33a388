"""Code that asks whether it is being compiled may rightly do something else when it is."""

from __future__ import annotations

import contextlib
import sys
import types
from typing import Iterator

from ..internals import lookup

_QUESTIONS = ("is_compiling", "is_dynamo_compiling")
_MODULES = ("compiler", "_dynamo.external_utils", "_utils")
# Modules whose functions only pass the question on.
_RELAYS = (*(f"torch.{module}" for module in _MODULES), "typing_extensions", "warnings", "_py_warnings")


def answer() -> bool:
    """PyTorch's own code gets the truth, since a yes would make it expect a tracer."""
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_globals.get("__name__") in _RELAYS:
        frame = frame.f_back
    return not str(frame.f_globals.get("__name__")).startswith("torch.")


def _stand_in() -> bool:
    """Runs with another module's globals."""
    return bool(__import__("sys").modules["diverge.scripts.asking"].answer())


@contextlib.contextmanager
def as_if_compiled() -> Iterator[None]:
    """The functions' code is replaced, because scripts import them by name."""
    found = {lookup(name, module) for name in _QUESTIONS for module in _MODULES}
    codes = {f: f.__code__ for f in found if isinstance(f, types.FunctionType) and not f.__closure__}
    try:
        for function in codes:
            function.__code__ = _stand_in.__code__
        yield
    finally:
        for function, code in codes.items():
            function.__code__ = code
