"""Python values as the observations of oracles/trace.h. decode.cpp reads them back.

Observing has no effect on the values, and is hidden from any dispatch or function mode that is active.
"""

from __future__ import annotations

import contextlib
import ctypes
import re
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

import torch

from .channel import Json, Message

DTYPES = (
    *("bool", "uint8", "int8", "int16", "int32", "int64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
)

# The minimizer and the generator have no use for a larger tensor.
_LARGEST_VALUE = 1 << 23


def call(args: Sequence[Any], outputs: Sequence[Any]) -> Message:
    observer = Observer()
    observer.add_outputs(outputs)
    observer.add_inputs((f"in{i}", arg) for i, arg in enumerate(args))
    return encode(observer.observations)


def held(leaves: Iterable[tuple[str, Any]]) -> Message:
    """`leaves` are from holdings.py. A tensor inside an argument may have been replaced, so it is state."""
    observer = Observer()
    for name, value in leaves:
        if re.fullmatch(r"in\d+", name):
            observer.add_inputs([(name, value)])
        else:
            role = "output" if name.startswith("out") else "mode" if name.endswith(")") else "state"
            observer.add(name, role, value)
    return encode(observer.observations)


def gradients(leaves: Sequence[Any], grads: Sequence[Any]) -> Message:
    observer = Observer()
    for i, (leaf, grad) in enumerate(zip(leaves, grads)):
        observer.add_gradient(f"grad{i}", leaf, grad)
    return encode(observer.observations)


def values(items: Sequence[Any]) -> Message:
    """Exactly one observation for each item: a tensor's first component, a scalar, or else None."""
    observer = Observer()
    for item in items:
        observer.add_single(item)
    return encode(observer.observations)


def dtype_name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2]


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """Ops on plain tensors in here reach their kernels directly, without gradients."""
    core = torch._C
    with core.DisableTorchFunction(), core._DisableTorchDispatch(), core._DisableFuncTorch(), torch.no_grad():
        yield


def components(tensor: Any) -> list[tuple[str, Any]]:
    """The plain tensors that hold a tensor's elements, each with what to add to its name."""
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    attributes = []
    if hasattr(tensor, "__tensor_flatten__"):
        attributes = tensor.__tensor_flatten__()[0]
    elif _dispatches(tensor):
        attributes = [name for name, part in vars(tensor).items() if isinstance(part, torch.Tensor)]
    if not attributes:
        return [("", tensor)]
    return [
        (("" if position == 0 else f".{attribute}") + suffix, part)
        for position, attribute in enumerate(attributes)
        for suffix, part in components(getattr(tensor, attribute))
    ]


def has_memory(tensor: Any) -> bool:
    """Whether the tensor is an ordinary strided view of a storage."""
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta or tensor._is_zerotensor():
        return False
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return False
    return not _dispatches(tensor) and torch._C._has_storage(tensor)


def _dispatches(tensor: Any) -> bool:
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def address(tensor: Any) -> int:
    """Equal for tensors that share memory, and 0 for those that have none."""
    return int(tensor.untyped_storage().data_ptr()) if has_memory(tensor) and tensor.numel() else 0


def flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The leaves of nested sequences, with names that say where they are."""
    if isinstance(value, complex):
        yield from ((f"{name}.real", value.real), (f"{name}.imag", value.imag))
    elif isinstance(value, (list, tuple)):
        for i, child in enumerate(value):
            yield from flatten(f"{name}.{i}", child)
    else:
        yield name, value


class Observation(NamedTuple):
    record: Json
    elements: bytes = b""


def encode(observations: Sequence[Observation]) -> Message:
    records = [observation.record for observation in observations]
    return Message({"observations": records}, b"".join(observation.elements for observation in observations))


class Observer:
    """Collects the observations of one step."""

    def __init__(self) -> None:
        self.observations: list[Observation] = []
        self.unread: list[str] = []  # why some elements could not be read
        self._storages: dict[int, int] = {}
        self._observed: list[Any] = []  # kept so that no address is used twice

    def add(self, name: str, role: str, value: Any) -> None:
        for path, leaf in flatten(name, value):
            if isinstance(leaf, torch.Tensor):
                for suffix, part in components(leaf):
                    self._add_tensor(path + suffix, role, part, leaf.requires_grad)
            else:
                self._add_scalar(path, role, leaf)

    def add_outputs(self, outputs: Sequence[Any]) -> None:
        for i, output in enumerate(outputs):
            self.add(f"out{i}", "output", output)

    def add_inputs(self, inputs: Iterable[tuple[str, Any]]) -> None:
        for name, value in inputs:
            for path, leaf in flatten(name, value):
                if isinstance(leaf, torch.Tensor):
                    self.add(path, "input", leaf)
                    if leaf._base is not None:
                        self.add(f"{path}.base", "input", leaf._base)

    def add_gradient(self, name: str, leaf: Any, grad: Any) -> None:
        if grad is not None:
            self.add(name, "gradient", grad)
            return
        for suffix, part in components(leaf):
            with unobserved():
                zeros = torch.zeros(part.shape, dtype=part.dtype)
            self._add_tensor(name + suffix, "gradient", zeros, False)

    def add_single(self, value: Any) -> None:
        if isinstance(value, torch.Tensor):
            part = components(value)[0][1]
            if dtype_name(part.dtype) in DTYPES and part.numel() <= _LARGEST_VALUE and not part.is_nested:
                self._add_tensor("", "output", part, value.requires_grad)
                return
        self._add_scalar("", "output", value if isinstance(value, (int, float)) else None)

    def _add_scalar(self, name: str, role: str, value: Any) -> None:
        record: Json = {"name": name, "role": role}
        if isinstance(value, (str, torch.dtype, torch.device)):
            record["text"] = str(value).encode(errors="backslashreplace").decode()
        elif isinstance(value, bool):
            record["bool"] = value
        elif isinstance(value, int):
            record.update({"int": int(value)} if -(2**63) <= value < 2**63 else {"text": hex(value)})
        elif isinstance(value, float):
            record["float"] = float(value).hex()
        self.observations.append(Observation(record))

    def _add_tensor(self, name: str, role: str, tensor: Any, requires_grad: bool) -> None:
        if tensor.is_nested:
            self.add(name, role, [part.detach() for part in tensor.unbind()])
            return
        with unobserved():
            self._observed.append(tensor)
            where = address(tensor) if role != "gradient" else 0
            elements = _elements(tensor)
            if _dispatches(tensor):
                self.unread.append(f"the elements of a {type(tensor).__name__} cannot be read")
            if elements.dtype != tensor.dtype:
                self._add_scalar(f"{name}.dtype", role, tensor.dtype)
            strided = tensor.layout == torch.strided and elements.shape == tensor.shape
            record = {
                "name": name,
                "role": role,
                "dtype": dtype_name(elements.dtype),
                "sizes": list(elements.shape),
                "strides": list((tensor if strided else elements).stride()),
                "storage": self._storages.setdefault(where, len(self._storages)) if where else -1,
                "offset": tensor.storage_offset() if where else 0,
                "requires_grad": requires_grad,
            }
            size = elements.numel() * elements.element_size()
            data = bytes((ctypes.c_char * size).from_address(elements.data_ptr())) if size else b""
            self.observations.append(Observation(record, data))


def _elements(tensor: Any) -> Any:
    """A contiguous tensor in main memory, of the nearest dtype that the engine has."""
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    elif tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    carrier = _carrier(tensor.dtype)
    if not has_memory(tensor):
        return torch.zeros(tensor.shape, dtype=carrier)
    tensor = tensor.detach().resolve_conj().resolve_neg().cpu()
    try:
        return tensor.to(carrier).contiguous()
    except RuntimeError:  # packed and opaque dtypes have no conversions
        return tensor.contiguous().reshape(-1).view(torch.uint8)


def _carrier(dtype: Any) -> Any:
    if dtype_name(dtype) in DTYPES:
        return dtype
    if dtype.is_complex:
        return torch.complex64
    return torch.bfloat16 if dtype.is_floating_point else torch.int64
