"""Moves the results of an op by as much as a correct implementation of it might."""

from __future__ import annotations

import math
from typing import Any

import torch

from ..op_call import OpCall
from . import gpu
from .accuracy import ACCUMULATED_IN_PLACE, BOUNDED, SELECTIONS, SOMETIMES_SUBTRACTING, Accuracy
from .dice import Dice
from .shadows import HALVES, WIDER, run_wide

# In ulps, by pair of samples. Small moves find the near side of a discontinuity, and large ones bound the
# error of a vectorized math library.
_AMPLITUDES = (2.0, 1.0, 4.0, 0.5)

# Operands on this grid, and sums of their products on its square, need no more bits than float32 has.
_GRID = 16
_EXACT_BELOW = 2**24 / _GRID**2


# The integer type of each float's width, and the bits that a quiet NaN may have either way: the sign and the
# payload. Kernels clear all of them or set all of them, so flipping them turns one kind into the other.
NAN_BITS = {
    torch.float16: (torch.int16, 2**9 - 1 - 2**15),
    torch.bfloat16: (torch.int16, 2**6 - 1 - 2**15),
    torch.float32: (torch.int32, 2**22 - 1 - 2**31),
    torch.float64: (torch.int64, 2**51 - 1 - 2**63),
}


def repaint_nans(result: Any, dice: Dice) -> None:
    """No op defines the bits of a NaN that it computes, and a dtype view shows them."""
    nans = result.isnan()
    if bool(nans.any()) and not result.is_neg():
        integer, mask = NAN_BITS[result.dtype]
        result.view(integer).bitwise_xor_((nans & dice.coins(result)).to(integer) * mask)


class Rounding:
    """For one call. `wide` is that call widened; it must not have run yet, nor must `call`."""

    def __init__(self, call: OpCall, wide: OpCall, accuracy: Accuracy, dice: Dice) -> None:
        self._flushing = gpu.Flushing(wide, dice) if gpu.is_on_gpu(call) else None
        if self._flushing and call.name in gpu.APPROXIMATED:
            accuracy = Accuracy.ELEMENTARY if accuracy is Accuracy.ROUNDED else accuracy
        self._name = call.name
        self._accuracy = accuracy
        self._dice = dice
        self._amplitude = _AMPLITUDES[dice.pair % len(_AMPLITUDES)]
        # A sum is judged by its response to a shake, and its operands may be a model's largest weights.
        kept = [] if accuracy is Accuracy.ACCUMULATED else wide.operands()
        self._operands = [t.clone() for t in kept if t.dtype in WIDER]
        self._ends = [call.named.get(name) for name in ("start", "end")]
        self._sizes = [t.shape for t in call.operands()]
        self._shaken: list[Any] | None = None
        self._sums_in_half = call.name in ACCUMULATED_IN_PLACE and any(
            t.dtype in HALVES for t in call.operands()
        )
        self._cannot_round = (
            accuracy is Accuracy.ACCUMULATED and not self._sums_in_half and _cannot_round(wide)
        )
        if accuracy in (Accuracy.ACCUMULATED, Accuracy.COMPOSITE) and not self._cannot_round:
            self._shaken = run_wide(wide.map(self._shake))

    def move(self, position: int, narrow: Any, wide: Any, stays_wide: bool) -> Any:
        """New wide values for a result. A half result that `stays_wide` is as accurate as a float32 one."""
        if self._accuracy is Accuracy.EXACT:
            if self._name not in SELECTIONS or wide.is_complex():
                return wide
            return self._flip_signs(wide, zeros=self._meets_minus_zero())
        eager = narrow.to(wide.dtype)
        error = self._error(position, torch.float32 if stays_wide else narrow.dtype, wide)
        if not stays_wide:
            error = torch.maximum(error, _finite((wide - eager).abs()))
        correctly_rounded = self._accuracy is Accuracy.ROUNDED or self._cannot_round
        if correctly_rounded:
            error = torch.where(_is_exact(narrow, wide), 0.0, error)
        moved = torch.where(error > 0, wide + self._dice.noise(wide) * error, wide)
        # What is all rounding error may just as well cancel to exactly zero, or to another op's pole.
        whole = 0.0 if wide.is_complex() else torch.where(wide.abs() < error, 0.0, wide.round())
        moved = torch.where(((wide - whole).abs() < error) & (self._dice.uniform(wide) < 1 / 3), whole, moved)
        if not stays_wide:
            # An overflow or underflow on the way may or may not happen.
            differs = (eager.isfinite() != wide.isfinite()) | ((eager == 0) != (wide == 0))
            moved = torch.where(differs & self._dice.coins(wide), eager, moved)
        if moved.is_complex():
            return moved
        if self._flushing and narrow.dtype != torch.float64:
            moved = self._flushing.move(position, moved)
        may_cancel = len(self._operands) > 1 or SOMETIMES_SUBTRACTING.search(self._name)
        if self._accuracy is Accuracy.COMPOSITE and may_cancel and self._meets_infinity():
            # Whether infinities cancel into NaN depends on the order in which a formula is written.
            other = torch.where(moved.isnan(), math.inf, math.nan).to(moved.dtype)
            moved = torch.where(~moved.isfinite() & self._dice.coins(moved), other, moved)
        keeps_sign = self._accuracy in (Accuracy.ROUNDED, Accuracy.ELEMENTARY)
        moved = self._flip_signs(moved.copysign(wide) if keeps_sign else moved, zeros=not keeps_sign)
        return moved.clamp(-1, 1) if self._name in BOUNDED else moved

    def _error(self, position: int, dtype: Any, wide: Any) -> Any:
        """How far each element may move."""
        own = torch.finfo(dtype)
        math_type = torch.finfo(torch.float32) if dtype in HALVES and not self._sums_in_half else own
        size = _finite(wide.abs())
        # Half types are computed in float32 and rounded once.
        ulps = min(self._amplitude, 1.0) if dtype in HALVES else self._amplitude
        error = torch.where(size > 0, size.clamp(min=own.tiny), size) * (own.eps * ulps)
        unit = math_type.eps * self._amplitude
        if self._accuracy is Accuracy.FORMULA:
            for operand in self._operands:
                if operand.dim() <= wide.dim() and _broadcasts(operand.shape, wide.shape):
                    error = torch.maximum(error, _finite(operand.abs()) * unit)
        if self._shaken is not None and self._shaken[position].shape == wide.shape:
            growth = math.sqrt(self._length(wide))
            response = _finite((self._shaken[position] - wide).abs()) * (unit / self._shake_size())
            error = error + (response + size * unit / 2) * growth
        return torch.where(wide.isfinite(), error, 0.0)

    def _shake_size(self) -> float:
        return float(torch.finfo(torch.float32).eps * self._amplitude)

    def _shake(self, value: Any) -> Any:
        """The response to this shows cancellation. It is scaled to the result's dtype afterwards."""
        if not isinstance(value, torch.Tensor):
            return value
        if value.dtype not in WIDER:
            return value.clone()
        # Unlike noise, independent signs cannot cancel in a difference of equal operands.
        return value * self._dice.uniform(value).mul_(2).sub_(1).mul_(self._shake_size()).add_(1)

    def _length(self, result: Any) -> int:
        """An upper estimate of how many terms meet in one element."""
        lengths = [max([*sizes, math.prod(sizes) // max(result.numel(), 1)]) for sizes in self._sizes]
        return int(max([1, *lengths]))

    def _meets_infinity(self) -> bool:
        ends = [end for end in self._ends if isinstance(end, float)]
        return any(map(math.isinf, ends)) or any(bool(t.isinf().any()) for t in self._operands)

    def _meets_minus_zero(self) -> bool:
        return any(not t.is_complex() and bool(((t == 0) & t.signbit()).any()) for t in self._operands)

    def _flip_signs(self, values: Any, zeros: bool) -> Any:
        """Of NaNs, and if asked of zeros."""
        unsigned = values.isnan() | ((values == 0) & zeros)
        return torch.where(unsigned & self._dice.coins(values), -values, values)


def _finite(values: Any) -> Any:
    return values.nan_to_num(0.0, 0.0, 0.0)


def _broadcasts(small: Any, large: Any) -> bool:
    return all(a in (1, b) for a, b in zip(reversed(small), reversed(large)))


def _is_exact(narrow: Any, wide: Any) -> Any:
    if narrow.dtype != wide.dtype:
        return narrow.to(wide.dtype) == wide
    # Nothing is wider, but a result that did round is all but certain to use its last bits.
    return wide.to(torch.complex64 if wide.is_complex() else torch.float32).to(wide.dtype) == wide


def _cannot_round(wide: OpCall) -> bool:
    """Whether every partial result, in any order, is on the grid and small."""

    def magnitude(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return value.abs() if value.dtype in WIDER else value.clone()
        return value

    numbers = [torch.tensor(value) for value in wide.named.values() if isinstance(value, float)]
    for operand in [t for t in wide.operands() if t.dtype in WIDER] + numbers:
        if operand.is_complex() or not bool(((operand * _GRID).frac() == 0).all()):
            return False
    bounds = run_wide(wide.map(magnitude))
    return bounds is not None and all(bool((bound.double().abs() < _EXACT_BELOW).all()) for bound in bounds)
