"""The statements that make a call's arguments, with their views, shared memory, gradients and marks."""

from __future__ import annotations

from typing import Any, Sequence

import torch

from .. import spelling
from ..observe import has_memory
from ..spelling import Inexpressible

# A larger tensor is replaced by random data of the same range.
_MAX_LISTED = 4096

_MARKS = {
    "_dynamo_static_indices": "mark_static",
    "_dynamo_weak_dynamic_indices": "maybe_mark_dynamic",
    "_dynamo_dynamic_indices": "mark_dynamic",
    "_dynamo_unbacked_indices": "mark_unbacked",
}


def _text(value: Any) -> str:
    return spelling.literal(value, lambda _: None)


def data_call(tensor: Any, exactly: bool = False) -> str:
    """Makes a contiguous tensor with these real values."""
    head = f"{_text(tensor.shape)}, {_text(tensor.dtype)}"
    flat = tensor.detach().flatten()
    if flat.is_complex():
        raise Inexpressible("a complex constant")
    if len(flat) > _MAX_LISTED and not exactly:
        low, high = flat.double().nan_to_num(0, 0, 0).aminmax()
        if flat.is_floating_point():
            return f"uniform({head}, {float(low)}, {float(high)}, {len(flat)})"
        return f"integers({head}, {int(low)}, {min(int(high) + 1, int(low) + 2**27)}, {len(flat)})"
    values = flat.tolist()
    if len(values) > 1 and not exactly and len(set(map(repr, values))) == 1:
        return f"full({_text(tensor.shape)}, {_text(values[0])}, {_text(tensor.dtype)})"
    if flat.is_floating_point():
        values = [_shortest(value, flat.dtype) for value in values]
    return f"tensor({head}, {_text(values)})"


def _shortest(value: float, dtype: Any) -> float:
    for digits in (4, 7, 8, 9):
        short = float(f"{value:.{digits}g}")
        if torch.tensor(short, dtype=dtype).item() == value:
            return short
    return value


def call_block(args: Sequence[Any]) -> list[str]:
    writer = Inputs(args)
    values = [spelling.literal(arg, writer.name_of) for arg in args]
    return spelling.block("call", [*writer.lines, *spelling.returning(values)])


class Inputs:
    def __init__(self, args: Sequence[Any]) -> None:
        self.lines: list[str] = []
        self._names: dict[int, str] = {}
        self._storages: dict[int, tuple[str, Any]] = {}
        owners = {id(t): t for t in (_owner(arg) for arg in args if isinstance(arg, torch.Tensor))}
        self._owned = [t.untyped_storage()._cdata for t in owners.values() if has_memory(t)]

    def name_of(self, value: Any) -> str | None:
        if not isinstance(value, torch.Tensor):
            return None
        if id(value) not in self._names:
            name = self._view(value) if _owner(value) is not value else self._fresh(value)
            if value.requires_grad and not (_owner(value) is not value and value._base.requires_grad):
                self.lines.append(f"requires_grad({name})")
                name = name if value.is_leaf else self._emit(f"clone({name})")
            for attribute, mark in _MARKS.items():
                self.lines += [f"{mark}({name}, {dim})" for dim in sorted(getattr(value, attribute, ()))]
            self._names[id(value)] = name
        return self._names[id(value)]

    def _emit(self, call: str) -> str:
        name = f"v{len(self.lines)}"
        self.lines.append(f"{name} = {call}")
        return name

    def _view(self, view: Any) -> str:
        base = self.name_of(view._base)
        subscript = _subscript(view, view._base)
        return (
            self._emit(f"getitem({base}, {_text(subscript)})")
            if subscript
            else self._strided(str(base), view)
        )

    def _strided(self, base: str, view: Any) -> str:
        return self._emit(
            f"as_strided({base}, {_text(view.shape)}, {_text(view.stride())}, {view.storage_offset()})"
        )

    def _fresh(self, tensor: Any) -> str:
        if tensor._is_zerotensor():
            return self._emit(f"zero_tensor({_text(tensor.shape)}, {_text(tensor.dtype)})")
        if type(tensor).__name__ == "TwoTensor":
            return self._emit(f"pair({self._dense(tensor.a)}, {self._dense(tensor.b)})")
        if (
            type(tensor) not in (torch.Tensor, torch.nn.Parameter)
            or not has_memory(tensor)
            or tensor.is_quantized
        ):
            kind = (
                type(tensor).__name__ if type(tensor) is not torch.Tensor else "sparse, nested or quantized"
            )
            raise Inexpressible(f"a {kind} input")
        storage = tensor.untyped_storage()
        fills = storage.nbytes() == tensor.numel() * tensor.element_size()
        if self._owned.count(storage._cdata) == 1 and fills and tensor.clone().stride() == tensor.stride():
            return self._dense(tensor)
        if storage._cdata not in self._storages:
            whole = torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(storage)
            self._storages[storage._cdata] = (self._data(whole), tensor.dtype)
        name, dtype = self._storages[storage._cdata]
        if dtype != tensor.dtype:
            name = self._emit(f"view_dtype({name}, {_text(tensor.dtype)})")
        return self._emit(f"detach({self._strided(name, tensor)})")

    def _dense(self, tensor: Any) -> str:
        if tensor.is_contiguous():
            return self._data(tensor)
        order = sorted(range(tensor.dim()), key=lambda dim: -tensor.stride(dim))
        inverse = [order.index(dim) for dim in range(tensor.dim())]
        return self._emit(f"clone({self._emit(f'permute({self._data(tensor.permute(order))}, {inverse})')})")

    def _data(self, tensor: Any) -> str:
        if tensor.is_complex():
            return self._emit(f"complex({self._data(tensor.real)}, {self._data(tensor.imag)})")
        return self._emit(data_call(tensor))


def _owner(tensor: Any) -> Any:
    """The tensor's base, if the tensor can be written as a view of that."""
    base = tensor._base
    return base if base is not None and base.dtype == tensor.dtype and not tensor.is_conj() else tensor


def _subscript(view: Any, base: Any) -> list[Any] | None:
    """Leading integers and then slices, if those give the view, as people mostly make one."""
    dropped = base.dim() - view.dim()
    if dropped < 0 or view.numel() == 0 or not base.is_contiguous():
        return None
    rest, subscript = view.storage_offset() - base.storage_offset(), []
    for dim, stride in enumerate(base.stride()):
        start, rest = divmod(rest, stride)
        if dim < dropped:
            subscript.append(start)
            continue
        size, step = view.size(dim - dropped), max(view.stride(dim - dropped) // stride, 1)
        stop = start + (size - 1) * step + 1
        subscript.append(
            slice(start or None, stop if stop < base.size(dim) else None, step if step > 1 else None)
        )
    while len(subscript) > 1 and subscript[-1] == slice(None):
        subscript.pop()
    try:
        made = base[tuple(subscript)]
    except IndexError:
        return None
    geometry = [(t.shape, t.stride(), t.storage_offset()) for t in (made, view)]
    return subscript if geometry[0] == geometry[1] else None
