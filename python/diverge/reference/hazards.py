"""What PyTorch leaves open besides rounding, each decided by the dice and named when it is met."""

from __future__ import annotations

from typing import Any, Callable

import torch

from ..observe import address
from ..op_call import OpCall
from .accuracy import only_overwrites
from .dice import Dice
from .shadows import WIDER

_UNINITIALIZED = ("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_PICK_SMALLEST = ("argmin", "min", "cummin")
_PICK_INDICES = (
    *_PICK_SMALLEST,
    *("argmax", "max", "cummax", "sort", "argsort", "topk", "kthvalue", "median"),
    *("max_pool2d_with_indices", "max_pool3d_with_indices", "adaptive_max_pool2d", "adaptive_max_pool3d"),
)
# The most elements that one pass of eager's vector loop takes.
_LANES = 64

# Changes the results of a call once it has run.
Amendment = Callable[[Any], None]


def overlaps_itself(tensor: Any) -> bool:
    reach = 0
    for stride, size in sorted(zip(tensor.stride(), tensor.shape)):
        if size > 1 and stride <= reach:
            return bool(_offsets(tensor).unique().numel() < tensor.numel())
        reach += stride * (size - 1)
    return False


def _offsets(tensor: Any) -> Any:
    span = 1 + sum(stride * max(size - 1, 0) for stride, size in zip(tensor.stride(), tensor.shape))
    return torch.arange(span, device=tensor.device).as_strided(tensor.shape, tensor.stride())


def _layout(tensor: Any) -> tuple[Any, ...]:
    return tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype


def _overlap_partly(a: Any, b: Any) -> bool:
    """Whether the two have memory in common without being the same elements."""
    if address(a) != address(b) or address(a) == 0 or _layout(a) == _layout(b):
        return False
    unit = max(a.element_size(), b.element_size())
    places = [(_offsets(t) + t.storage_offset()) * t.element_size() // unit for t in (a, b)]
    same = a.dtype == b.dtype and torch.equal(places[0], places[1])
    return not same and bool(torch.isin(places[0], places[1]).any())


class Hazards:
    def __init__(self, dice: Dice) -> None:
        self.met: set[str] = set()
        self._dice = dice

    def separate(self, call: OpCall) -> OpCall:
        """The call, reading copies of operands that share memory with what it writes."""
        written = call.written()

        def unshared(value: Any) -> Any:
            if not isinstance(value, torch.Tensor) or any(value is target for target in written):
                return value
            if any(address(value) == address(t) != 0 and _layout(value) != _layout(t) for t in written):
                return value.clone()
            return value

        return call.map(unshared) if written and "::" not in call.name else call

    def prepare(self, call: OpCall) -> list[Amendment]:
        """Looks at the operands before the call changes them. An amendment takes the call's results."""
        overlaps = (self._duplicates, self._self_overlap, self._read_while_written)
        finders = (self._garbage, self._ties, *overlaps, self._cast, self._lanes, self._poison)
        return [
            amendment
            for amendment in (find(call) for find in (*finders, self._padding))
            if amendment is not None
        ]

    def draw(self, call: OpCall, results: list[Any]) -> None:
        """Replaces what a random op drew, in the first samples, by the ends of its range and then by NaN.
        Chance alone would leave an unlikely outcome looking impossible."""
        self.met.add("random numbers")
        result, high = results[0], self._dice.mirrored
        if self._dice.pair == 1 and result.dtype in WIDER:
            result.copy_(torch.where(_is_certain(call, result), result, float("nan")))
        if self._dice.pair != 0:
            return
        if call.name == "bernoulli":
            result.copy_(torch.where(_is_certain(call, result), result, high))
        elif call.name == "native_dropout" and 0 < call.named["p"] < 1:
            result.copy_(call.first() * (high / (1 - call.named["p"])))
            results[1].fill_(high)
        elif call.name in ("rand", "rand_like"):
            result.fill_(1 - torch.finfo(result.dtype).eps if high else 0)
        elif call.name in ("randn", "randn_like"):
            result.fill_(6 if high else -6)
        elif call.name in ("randint", "randint_like"):
            result.fill_(call.named["high"] - 1 if high else call.named.get("low", 0))

    def _garbage(self, call: OpCall) -> Amendment | None:
        if call.name not in _UNINITIALIZED:
            return None
        return lambda results: self._spoil(results[0], None, "uninitialized memory")

    def _ties(self, call: OpCall) -> Amendment | None:
        """The indices that the op picks among distinct ranks, which order equal elements by the dice."""
        if call.name not in _PICK_INDICES or call.named.get("stable") or call.first().numel() == 0:
            return None
        if call.name in ("max", "min", "median") and "dim" not in call.named:
            return None
        # These are documented to give the first, and between whole numbers no rounding decides which that is.
        if call.name in ("argmax", "argmin", "max", "min") and not call.first().is_floating_point():
            return None
        flat = call.first().flatten()
        order = self._dice.order(len(flat), flat.device)
        ranks = torch.empty(len(flat), dtype=torch.float64, device=flat.device)
        ranks[order[flat[order].sort(stable=True)[1]]] = torch.arange(len(flat)).to(ranks)
        if call.name in _PICK_SMALLEST:
            ranks = torch.where(flat.isnan(), -ranks - 1, ranks)
        elif call.name == "median":
            ranks = torch.where(flat.isnan(), float("nan"), ranks)
        ranked = call.map(_float64_copy).with_first(ranks.view(call.first().shape))
        outcome = ranked.results(ranked.run())
        picked = outcome[-1]

        def amend(results: list[Any]) -> None:
            if not torch.equal(results[-1], picked):
                self.met.add("ties")
                results[-1].copy_(picked)
            if call.name.startswith("max_pool"):
                self._spoil(results[-1], outcome[0].isinf(), "a window of padding alone")
            if call.name == "topk" and not call.named.get("sorted", True) and picked.dim():
                self.met.add("ties")
                dim = call.named.get("dim", -1)
                shuffle = self._dice.order(picked.size(dim), picked.device)
                results[1].copy_(picked.index_select(dim, shuffle))
                results[0].copy_(call.first().gather(dim, results[1]))

        return amend

    def _duplicates(self, call: OpCall) -> Amendment | None:
        """Indexed writes to one element land in any order."""
        if not only_overwrites(call) or call.first().dim() == 0:
            return None
        try:
            places, values = _indexed_writes(call)
        except (RuntimeError, IndexError, KeyError):  # a scalar is written, or the op is about to raise
            return None
        if places.unique().numel() == len(places):
            return None

        def amend(results: list[Any]) -> None:
            self.met.add("overlapping writes")
            order = self._dice.order(len(places), places.device)
            flat = results[0].flatten().clone()
            flat[places[order]] = values[order].to(flat)
            results[0].copy_(flat.view(results[0].shape))

        return amend

    def _self_overlap(self, call: OpCall) -> Amendment | None:
        """Elements of a destination that share an address get no defined value, unless all get the same."""
        if call.name in ("fill", "zero"):
            return None

        def amend(results: list[Any]) -> None:
            targets = call.written()
            if call.name == "as_strided_scatter":
                geometry = (call.named["size"], call.named["stride"], call.named.get("storage_offset"))
                targets = [results[0].as_strided(*geometry)]
            for target in filter(overlaps_itself, targets):
                offsets = _offsets(target)
                shared = offsets.flatten().bincount() > 1
                memory = target.as_strided(shared.shape, [1])
                self._spoil(memory, shared, "overlapping writes")

        return amend if call.written() or call.name == "as_strided_scatter" else None

    def _read_while_written(self, call: OpCall) -> Amendment | None:
        """An op that reads what it overwrites, at other positions, may see any mix of old and new values."""
        written = [] if "::" in call.name else call.written()
        read = [tensor for tensor in call.tensors() if not any(tensor is target for target in written)]
        spoiled = [target for target in written if any(_overlap_partly(target, other) for other in read)]

        def amend(results: list[Any]) -> None:
            for target in spoiled:
                self._spoil(target, None, "overlapping writes")

        return amend if spoiled else None

    def _cast(self, call: OpCall) -> Amendment | None:
        """A float that the integer type cannot hold converts to anything."""
        source = call.named.get("src") if call.name == "copy" else call.first()
        if not isinstance(source, torch.Tensor) or not source.is_floating_point():
            return None
        dtype = call.first().dtype if call.name == "copy" else call.named.get("dtype")
        if dtype is None or dtype == torch.bool or dtype.is_floating_point or dtype.is_complex:
            return None
        if call.name.startswith("new_") or call.name.endswith("_like"):
            return None
        limits, whole = torch.iinfo(dtype), source.double().trunc()
        outside = ~((whole >= float(limits.min)) & (whole < float(limits.max + 1)))
        where = outside if call.name in ("copy", "_to_copy") else outside.any()
        return lambda results: self._spoil(results[0], where, "out-of-range cast")

    def _lanes(self, call: OpCall) -> Amendment | None:
        """Where eager's vector loop and its scalar tail disagree, neither result is the right one."""
        where = _depends_on_lane(call)
        if where is None:
            return None
        return lambda results: self._spoil(results[0], where, "position in a vector")

    def _padding(self, call: OpCall) -> Amendment | None:
        """A convolution may skip its padding or multiply by it, which matters if a weight is not finite."""
        if call.name != "convolution" or not (any(call.named["padding"]) or call.named["transposed"]):
            return None
        where = ~call.named["weight"].isfinite().all()
        return lambda results: self._spoil(results[0], where, "padding times NaN")

    def _poison(self, call: OpCall) -> Amendment | None:
        """NaN stands for an arbitrary number once one was made, so a comparison with it goes either way."""
        arbitrary = "random numbers" in self.met or "uninitialized memory" in self.met
        if call.name not in _COMPARISONS or not arbitrary or self._dice.pair > 1:
            return None
        masks = [operand.isnan() for operand in call.operands()]
        unknown = masks[0] | masks[-1]

        def amend(results: list[Any]) -> None:
            answer = self._dice.mirrored or self._dice.flip()
            results[0].masked_fill_(unknown, answer != (call.name == "ne"))

        return amend

    def _spoil(self, tensor: Any, where: Any, hazard: str) -> None:
        if tensor.numel() and (where is None or bool(where.any())) and not overlaps_itself(tensor):
            self.met.add(hazard)
            garbage = self._dice.garbage(tensor)
            tensor.copy_(garbage if where is None else torch.where(where, garbage, tensor))


def _float64_copy(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return value.clone() if value.dtype == torch.int64 else value.to(torch.float64, copy=True)


def _depends_on_lane(call: OpCall) -> Any:
    """The elements of an elementwise call whose operands are not all finite, and to which eager's two loops
    give different results. The test runs each as a dense row and as a strided one."""
    is_gradient = call.name.endswith("_backward") and "dim" not in call.named
    operands = call.operands()
    if not (is_gradient or torch.Tag.pointwise in call.op.tags) or "::" in call.name or not operands:
        return None
    shape = call.tensors()[0].shape
    if any(t.shape != shape or t.device.type != "cpu" or t.dtype not in WIDER for t in call.tensors()):
        return None
    special = torch.stack([~operand.isfinite() for operand in operands]).any(0)
    if not special.any():
        return None

    def run(step: int) -> Any:
        def spread(value: Any) -> Any:
            is_tensor = isinstance(value, torch.Tensor)
            return value[special].repeat_interleave(_LANES * step)[::step] if is_tensor else value

        rows = call.map(spread)
        return rows.results(rows.run())[0].view(int(special.sum()), _LANES)[:, 0]

    try:
        differ = ~torch.isclose(run(1), run(2), rtol=0.1, equal_nan=True)
    except (RuntimeError, IndexError):  # the op is not elementwise after all
        return None
    return special.masked_scatter(special, differ)


def _is_certain(call: OpCall, result: Any) -> Any:
    """Where a random op has only one outcome."""
    if call.name != "bernoulli":
        return torch.zeros_like(result, dtype=torch.bool)
    chance = torch.as_tensor(call.named.get("p", 0.5 if call.written() else call.first()))
    return ((chance <= 0) | (chance >= 1)).to(result.device)


def _indexed_writes(call: OpCall) -> tuple[Any, Any]:
    """The row-major position of each write, and its value."""
    target, named = call.first(), call.named
    positions = torch.arange(target.numel(), device=target.device).view(target.shape)
    if call.name == "scatter":
        places = positions.gather(named["dim"], named["index"])
        values = named["src"][tuple(slice(size) for size in places.shape)]
    elif call.name == "index_copy":
        places, values = positions.index_select(named["dim"], named["index"]), named["source"]
    elif call.name == "put":
        places, values = positions.take(named["index"]), named["source"]
    else:
        places = torch.ops.aten.index(positions, named["indices"])
        values = named["values"].expand(torch.broadcast_shapes(places.shape, named["values"].shape))
    return places.flatten(), values.flatten().clone()
