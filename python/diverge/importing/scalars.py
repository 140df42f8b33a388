"""Python numbers that record the arithmetic done on them, and the branches taken on them."""

from __future__ import annotations

import math
import operator
from typing import Any, Callable, Protocol

from ..spelling import Inexpressible


class Recorder(Protocol):
    def scalar(self, op: str, operands: tuple[Any, ...], value: Any) -> Any:
        """Records that `op` gave `value`, and returns it traced."""

    def decide(self, condition: Traced) -> bool:
        """Records a branch, and returns which way it goes."""


class Traced:
    """Being an int or a float as well, it passes for one wherever it is not followed."""

    name: str
    value: Any
    recorder: Recorder

    def __bool__(self) -> bool:
        is_bool = isinstance(self.value, bool)
        return self.recorder.decide(
            self if is_bool else self.recorder.scalar("sym_ne", (self, 0), self.value != 0)
        )

    def __round__(self, digits: Any = None) -> Any:
        """With digits, as a rounding to a whole number on another scale."""
        if digits is None:
            return self.recorder.scalar("sym_round", (self,), round(self.value))
        number: Any = self
        if isinstance(self.value, int):
            return self if digits >= 0 else round(number / 10 ** -untraced(digits)) * 10 ** -untraced(digits)
        scaled = round(number * 10.0 ** untraced(digits)) / 10.0 ** untraced(digits)
        if scaled.value != round(self.value, untraced(digits)):
            raise Inexpressible(f"round({self.value}, {digits}), which depends on the decimal digits")
        return scaled

    def __hash__(self) -> int:
        return hash(self.value)


class _TracedInt(Traced, int):
    pass


class _TracedFloat(Traced, float):
    pass


def traced(value: Any, name: str, recorder: Recorder) -> Any:
    result: Traced = _TracedFloat(value) if isinstance(value, float) else _TracedInt(value)
    result.name, result.value, result.recorder = name, value, recorder
    return result


def untraced(value: Any) -> Any:
    """With plain numbers in place of traced ones, at any depth."""
    if isinstance(value, Traced):
        return value.value
    if isinstance(value, slice):
        return slice(untraced(value.start), untraced(value.stop), untraced(value.step))
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(untraced, value))
    return value


def _method(op: str, function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: Traced, *others: Any) -> Any:
        if not all(isinstance(other, (int, float)) for other in others):
            return NotImplemented
        operands = (*others, self) if reflected else (self, *others)
        return self.recorder.scalar(op, operands, function(*untraced(operands)))

    return method


def _define_operators() -> None:
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or"):
        function = getattr(operator, f"__{name}__")
        setattr(Traced, f"__{name}__", _method(f"sym_{name}", function))
        setattr(Traced, f"__r{name}__", _method(f"sym_{name}", function, reflected=True))
    for name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "abs"):
        setattr(Traced, f"__{name}__", _method(f"sym_{name}", getattr(operator, name)))
    for name, function in (("floor", math.floor), ("ceil", math.ceil)):
        setattr(Traced, f"__{name}__", _method(f"sym_{name}", function))


_define_operators()
