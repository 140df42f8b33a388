"""Python values and calls as the .dvg format spells them (docs/format.md)."""

from __future__ import annotations

import json
from typing import Any, Callable, Mapping, Sequence

import torch

from .observe import DTYPES, dtype_name

# The name of a value that the program computes, or None for a constant.
Namer = Callable[[Any], "str | None"]


class Inexpressible(BaseException):
    """A program cannot say this. The text names the construct. No `except Exception` of a script stops it."""


def literal(value: Any, name_of: Namer) -> str:
    name = name_of(value)
    if name is not None:
        return name
    if value is None or isinstance(value, (bool, int, float)):
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            raise Inexpressible(f"the integer {value}, which needs more than 64 bits")
        return repr(float(value) if isinstance(value, float) else value)
    if isinstance(value, str) and value.isascii() and value.isprintable():
        return json.dumps(value)
    if isinstance(value, torch.dtype) and dtype_name(value) in DTYPES:
        return dtype_name(value)
    if isinstance(value, torch.memory_format):
        return json.dumps(str(value).rpartition(".")[2])
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(literal(item, name_of) for item in value)}]"
    if isinstance(value, slice):
        start, stop, step = (
            "" if b is None else literal(b, name_of) for b in (value.start, value.stop, value.step)
        )
        return f"{start}:{stop}:{step}" if step else f"{start}:{stop}"
    if value is Ellipsis:
        return "..."
    raise Inexpressible(
        f"the dtype {value}"
        if isinstance(value, torch.dtype)
        else f"an argument of type {type(value).__name__}"
    )


def call_text(callee: str, args: Sequence[Any], kwargs: Mapping[str, Any], name_of: Namer) -> str:
    spelled = [literal(arg, name_of) for arg in args]
    spelled += [f"{keyword}={literal(arg, name_of)}" for keyword, arg in kwargs.items()]
    return f"{callee}({', '.join(spelled)})"


def statement(results: Sequence[str], call: str) -> str:
    return f"{', '.join(results)} = {call}" if results else call


def block(header: str, lines: Sequence[str]) -> list[str]:
    return [f"{header} {{", *(f"  {line}" for line in lines), "}"]


def returning(names: Sequence[str]) -> list[str]:
    return [f"return {', '.join(names)}"] if names else []
