"""Copies of tensors that a program cannot tell from the originals: they keep shared memory, views, strides,
subclasses, attributes such as dynamic marks, gradients, and whether each is a leaf."""

from __future__ import annotations

import copy
import inspect
from typing import Any

import torch
from torch.autograd import forward_ad

from ..observe import has_memory

# From this size on, a tensor is worth the trouble of not copying it.
LARGE_BYTES = 1 << 16
_COPIES_ON_WRITE = hasattr(torch._C, "_data_address")


def is_borrowed(tensor: Any) -> bool:
    """Whether its memory is another tensor's, until it is written or its address is asked for."""
    return _COPIES_ON_WRITE and bool(torch._C._is_cow_tensor(tensor))


def tangent_of(tensor: Any) -> Any:
    return forward_ad.unpack_dual(tensor).tangent if forward_ad._current_level >= 0 else None


def is_ready(tensor: Any) -> bool:
    """False for the parameter of a lazy module, which refuses nearly every question."""
    return not isinstance(tensor, torch.nn.parameter.UninitializedTensorMixin)


def is_transformed(tensor: Any) -> bool:
    """Whether the tensor belongs to a torch.func transform that is under way."""
    return bool(torch._C._functorch.is_functorch_wrapped_tensor(tensor))


class Copier:
    """Tensors that one copier copies are related to each other as their originals are."""

    def __init__(self, borrows: bool = False) -> None:
        """With `borrows`, a large copy shares its original's memory until either is written. The original's
        address may change then, so that is only for tensors of ours."""
        self._borrows = borrows and _COPIES_ON_WRITE
        self._copies: dict[int, tuple[Any, Any]] = {}  # the original is kept so that its id stays its own
        self._storages: dict[int, Any] = {}
        self._sources: dict[int, Any] = {}

    def copy(self, tensor: Any) -> Any:
        if id(tensor) not in self._copies:
            with torch._C._DisableFuncTorch():
                self._copies[id(tensor)] = (tensor, self._complete_copy(tensor))
        return self._copies[id(tensor)][1]

    def leaf(self, result: Any) -> Any:
        """Where the gradient of a copy that has not been changed yet ends up; None if it has none."""
        if not is_ready(result) or not result.requires_grad:
            return None
        if result.is_leaf:
            return result
        return self._sources.get(id(result)) if result._base is None else self.leaf(result._base)

    def _complete_copy(self, tensor: Any) -> Any:
        if not is_ready(tensor):
            return copy.deepcopy(tensor)
        if is_transformed(tensor) or tensor._is_zerotensor():
            return tensor
        tangent = tangent_of(tensor)
        with torch._C.DisableTorchFunction(), torch.inference_mode(
            tensor.is_inference()
        ), torch.enable_grad():
            result = self._view(tensor) if _is_plain_view(tensor) else self._owner(tensor)
            if tensor.is_leaf and tensor.grad is not None:
                result.grad = self.copy(tensor.grad)
            for hook in (tensor._backward_hooks or {}).values() if result.requires_grad else ():
                result.register_hook(hook)
            if tangent is not None:
                result = forward_ad.make_dual(result, self.copy(tangent))
        for name, value in vars(tensor).items():
            if name not in vars(result):
                vars(result)[name] = self.copy(value) if isinstance(value, torch.Tensor) else value
        return result

    def _view(self, tensor: Any) -> Any:
        base = self.copy(tensor._base)
        with torch.set_grad_enabled(tensor.grad_fn is not None):
            view = base.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        return view.requires_grad_() if tensor.requires_grad and not view.requires_grad else view

    def _owner(self, tensor: Any) -> Any:
        result = self._memory(tensor)
        if not tensor.requires_grad:
            return result
        if tensor.is_leaf:
            return result.requires_grad_()
        source = result.clone().requires_grad_()
        try:
            result.copy_(source)
        except RuntimeError:  # it overlaps itself, or cannot be written at all
            result = source.clone()
        self._sources[id(result)] = source
        return result

    def _memory(self, tensor: Any) -> Any:
        """A copy without a history."""
        if hasattr(tensor, "__tensor_flatten__"):
            names, context = tensor.__tensor_flatten__()
            parts = {name: self.copy(getattr(tensor, name)) for name in names}
            rebuild = type(tensor).__tensor_unflatten__
            takes_geometry = len(inspect.signature(rebuild).parameters) > 2
            geometry = (tensor.shape, tensor.stride()) if takes_geometry else ()
            return rebuild(parts, context, *geometry).requires_grad_(False)
        if not has_memory(tensor) or tensor.is_quantized:
            return tensor.detach().clone()
        storage = tensor.untyped_storage()
        may_borrow = self._borrows or is_borrowed(tensor)
        borrows = may_borrow and tensor.device.type == "cpu" and storage.nbytes() >= LARGE_BYTES
        key = storage._cdata if borrows else storage.data_ptr() or storage._cdata
        if key not in self._storages or self._storages[key].nbytes() < storage.nbytes():
            whole = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(storage)
            self._storages[key] = (torch._lazy_clone(whole) if borrows else whole.clone()).untyped_storage()
        result = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        result.set_(self._storages[key], tensor.storage_offset(), tensor.shape, tensor.stride())
        torch._C._set_conj(result, tensor.is_conj())
        torch._C._set_neg(result, tensor.is_neg())
        return result if type(tensor) is torch.Tensor else torch.Tensor._make_subclass(type(tensor), result)


def _is_plain_view(tensor: Any) -> bool:
    """Whether as_strided on a copy of its base gives the same view."""
    base = tensor._base
    if base is None or tensor.layout != torch.strided or tensor.is_nested or base.is_nested:
        return False
    alike = all(key(tensor) == key(base) for key in (type, torch.is_conj, torch.is_neg, lambda t: t.dtype))
    is_parameter_view = type(tensor) is torch.Tensor and type(base) is torch.nn.Parameter
    if has_memory(tensor) and has_memory(base):
        same_memory = tensor.untyped_storage()._cdata == base.untyped_storage()._cdata
        return same_memory and (alike or (is_parameter_view and tensor.dtype == base.dtype))
    return alike and hasattr(tensor, "__tensor_flatten__")
