"""Float64 values that stand behind the elements of narrower tensors.

The program keeps its own dtypes, and with them its promotion, aliasing and autograd behaviour. A shadow
counts only while it rounds to the element that it stands behind, so writes that we do not see are safe.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ..op_call import OpCall

HALVES = (torch.float16, torch.bfloat16)
WIDER = {
    **dict.fromkeys((*HALVES, torch.float32, torch.float64), torch.float64),
    **dict.fromkeys((torch.complex64, torch.complex128), torch.complex128),
}


class Shadows:
    def __init__(self) -> None:
        self._storages: dict[tuple[Any, Any], Any] = {}

    def has(self, tensor: Any) -> bool:
        return self._view(tensor, create=False) is not None

    def read(self, tensor: Any) -> Any:
        """A new wide tensor."""
        wide = tensor.to(WIDER[tensor.dtype], copy=True)
        shadow = self._view(tensor, create=False)
        if shadow is not None:
            wide.copy_(torch.where(shadow.to(tensor.dtype) == tensor, shadow, wide))
        return wide

    def write(self, tensor: Any, wide: Any) -> None:
        """The caller stores the rounded values in the tensor itself."""
        if tensor.dtype != wide.dtype:
            shadow = self._view(tensor, create=True)
            if shadow is not None:
                shadow.copy_(wide)

    def widen(self, call: OpCall, rounded: list[Any]) -> OpCall:
        """The same call in wide dtypes, on copies of whatever it writes. It sees no shadow of `rounded`."""
        written = call.written()

        def widened(value: Any) -> Any:
            if isinstance(value, torch.dtype):
                return WIDER.get(value, value)
            if any(value is tensor for tensor in rounded):
                return value.to(WIDER[value.dtype])
            if isinstance(value, torch.Tensor) and value.dtype in WIDER:
                return self.read(value)
            return value.clone() if any(value is tensor for tensor in written) else value

        return call.map(widened)

    def _view(self, tensor: Any, create: bool) -> Any:
        if tensor.dtype not in WIDER or tensor.is_conj() or tensor.is_neg():
            return None
        storage = tensor.untyped_storage()
        key = (StorageWeakRef(storage), tensor.dtype)
        size = storage.nbytes() // tensor.element_size()
        if key not in self._storages or len(self._storages[key]) != size:
            if not create:
                return None
            self._storages = {k: shadow for k, shadow in self._storages.items() if not k[0].expired()}
            self._storages[key] = tensor.new_full([size], float("nan"), dtype=WIDER[tensor.dtype])
        return self._storages[key].as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def run_wide(call: OpCall) -> list[Any] | None:
    """The results of a widened call, or None if the op does not run so."""
    default = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        return call.results(call.run())
    except Exception:
        return None
    finally:
        torch.set_default_dtype(default)
