"""What Triton's kernels may do on a GPU that eager mode does not: divide approximately, and flush subnormals
to zero."""

from __future__ import annotations

from typing import Any

import torch

from ..op_call import OpCall
from .dice import Dice
from .shadows import WIDER, run_wide

# Each is within two ulps, and need not be exact where it could be.
APPROXIMATED = frozenset({"div", "true_divide", "reciprocal", "sqrt"})

_SMALLEST_NORMAL = torch.finfo(torch.float32).tiny


def is_on_gpu(call: OpCall) -> bool:
    return any(operand.is_cuda for operand in call.operands())


def _flushed(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    if value.dtype not in WIDER or value.is_complex():
        return value.clone()
    return torch.where(value.abs() < _SMALLEST_NORMAL, value * 0, value)


class Flushing:
    """For one widened call, which must not have run yet."""

    def __init__(self, wide: OpCall, dice: Dice) -> None:
        self._dice = dice
        floats = [operand for operand in wide.operands() if operand.is_floating_point()]
        has_subnormals = any(bool(((t != 0) & (t.abs() < _SMALLEST_NORMAL)).any()) for t in floats)
        self._results = run_wide(wide.map(_flushed)) if has_subnormals else None

    def move(self, position: int, result: Any) -> Any:
        """Some elements as they are when the operands and the result are flushed."""
        usable = self._results is not None and self._results[position].shape == result.shape
        other = self._results[position] if self._results is not None and usable else result
        return torch.where(self._dice.coins(result), _flushed(other), result)
