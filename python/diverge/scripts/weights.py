"""Observes the large tensors that a call can reach. Most calls leave them alone, and then both sides refer to
the snapshot's copy instead of making one each."""

from __future__ import annotations

import ctypes
import functools
from typing import Any, NamedTuple, cast

import torch

from ..observe import DTYPES, Observation, Observer, dtype_name, has_memory, unobserved
from .copies import LARGE_BYTES, is_borrowed, is_ready

_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]


class Weight(NamedTuple):
    name: str
    tensor: Any
    before: Any  # the snapshot's copy


def is_weight(tensor: Any) -> bool:
    return (
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and is_ready(tensor)
        and has_memory(tensor)
        and tensor.device.type == "cpu"
        and dtype_name(tensor.dtype) in DTYPES
        and not tensor.is_complex()
        and tensor.is_contiguous()
        and _size(tensor) >= LARGE_BYTES
    )


def is_untouched(observation: Observation) -> bool:
    return isinstance(observation.elements, memoryview)


def same_elements(a: Observation, b: Observation) -> bool:
    """Untouched tensors of one name are one copy."""
    return (is_untouched(a) and is_untouched(b)) or a.elements == b.elements


def observe_weights(observer: Observer, weights: list[Weight], with_gradients: bool) -> None:
    """Comes after every other tensor, since observing one of those ends the borrowing of its memory."""
    stand_ins: dict[int, Any] = {}  # by storage

    def add(name: str, role: str, tensor: Any, elements: memoryview) -> None:
        """The observer notes the memory of one element, and the rest is filled in."""
        with unobserved():
            one = torch.zeros(1, dtype=tensor.dtype)
            if role == "input":
                one = stand_ins.setdefault(tensor.untyped_storage()._cdata, one)
                one = one if is_borrowed(tensor) else tensor.as_strided((1,), (1,))
        observer.add(name, role, one)
        record = observer.observations[-1].record
        record.update(sizes=list(tensor.shape), strides=list(tensor.stride()), dtype=dtype_name(tensor.dtype))
        record.update(offset=tensor.storage_offset(), requires_grad=tensor.requires_grad)
        observer.observations[-1] = Observation(record, cast(bytes, elements))

    for name, tensor, before in weights:
        if _is_same(tensor, before):
            add(name, "input", tensor, _memory(before))
        else:
            observer.add(name, "input", tensor)
        if not (with_gradients and tensor.requires_grad and tensor.is_leaf):
            continue
        if tensor.grad is None and before.grad is None:
            add(f"{name}.grad", "gradient", before, memoryview(_zeros(_size(before))))
        elif _is_same(tensor.grad, before.grad):
            add(f"{name}.grad", "gradient", before, _memory(before.grad))
        else:
            observer.add_gradient(f"{name}.grad", tensor, tensor.grad)


def _is_same(tensor: Any, before: Any) -> bool:
    if not (is_weight(tensor) and is_weight(before)) or (tensor.shape, tensor.dtype) != (
        before.shape,
        before.dtype,
    ):
        return False
    ours, theirs = _address(tensor), _address(before)
    return ours == theirs or _memcmp(ours, theirs, _size(tensor)) == 0


def _address(tensor: Any) -> int:
    if not is_borrowed(tensor):
        return int(tensor.data_ptr())
    return int(torch._C._data_address(tensor) + tensor.storage_offset() * tensor.element_size())


def _size(tensor: Any) -> int:
    return int(tensor.numel() * tensor.element_size())


def _memory(tensor: Any) -> memoryview:
    array = (ctypes.c_char * _size(tensor)).from_address(_address(tensor))
    vars(array)["owner"] = tensor
    return memoryview(array).cast("B")


@functools.lru_cache(64)
def _zeros(size: int) -> bytes:
    """They take no memory until they are read."""
    return bytes(size)
