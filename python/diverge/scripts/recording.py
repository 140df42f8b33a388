"""The ops of an eager call, each with its module and its source line, as the makings of Python statements."""

from __future__ import annotations

import dis
import inspect
import math
import os
import sys
import types
from typing import Any, Callable, Collection, NamedTuple

import torch
from torch.overrides import TorchFunctionMode, resolve_name
from torch.utils.weak import WeakIdKeyDictionary

from ..observe import has_memory
from ..op_call import tensors_in
from .ambient import autocast_of
from .copies import Copier

_TORCH = os.path.dirname(torch.__file__) + os.sep
_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_HALVES = (torch.float16, torch.bfloat16)

# A backend may tell `a + b` from `a.add(b)`.
_OPERATORS = {
    **{"add": "+", "sub": "-", "mul": "*", "div": "/", "matmul": "@", "remainder": "%", "__pow__": "**"},
    **{"__floordiv__": "//", "gt": ">", "ge": ">=", "lt": "<", "le": "<=", "__eq__": "==", "ne": "!="},
}
_REFLECTED = {"__rsub__": "-", "__rtruediv__": "/", "__rdiv__": "/", "__rpow__": "**"}


class Modes(NamedTuple):
    grad: bool
    autocast: Any  # its dtype, if it is on


class Op(NamedTuple):
    name: str
    # In these, "{v7}" stands for tensor number 7 of the recording, and "{c0}" for its first constant.
    statement: str
    reads: list[int]
    makes: list[int]
    writes: list[int]
    modes: Modes
    device: str
    module: Any  # the innermost one that is running, or None
    file: str
    line: int
    # Equal for ops that the compiler cannot tell apart, and for those that differ only in their sizes.
    signature: str
    family: str
    size: int  # of what it makes, in bytes
    is_half: bool
    is_view: bool
    is_differentiable: bool


class Recording(TorchFunctionMode):  # type: ignore[misc]
    """Leaves out ops that draw random numbers, and those on tensors that cannot be copied."""

    def __init__(self, keep: Collection[tuple[int, int]] = ()) -> None:
        """`keep` names tensors to copy: each by an op's number, before which that is done, and its own."""
        super().__init__()
        self.ops: list[Op] = []
        self.constants: list[Any] = []  # that have no spelling
        self.kept: dict[tuple[int, int], Any] = {}
        self._keep = keep
        self._numbers = WeakIdKeyDictionary()
        self._count = 0

    def number(self, tensor: Any) -> int:
        if tensor not in self._numbers:
            self._numbers[tensor], self._count = self._count, self._count + 1
        return int(self._numbers[tensor])

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        operands = list(tensors_in([args, list(kwargs.values())]))
        if not all(map(has_memory, operands)):
            return function(*args, **kwargs)
        reads = list(map(self.number, operands))
        for number, tensor in zip(reads, operands):
            if (len(self.ops), number) in self._keep:
                self.kept[len(self.ops), number] = _copy(tensor)
        versions, stream = list(map(_version, operands)), torch.get_rng_state()
        layouts = [(t.dtype, tuple(t.shape), t.stride(), t.requires_grad) for t in operands]
        result = function(*args, **kwargs)

        made = [tensor for tensor in tensors_in(result) if tensor not in self._numbers]
        writes = [number for number, t, version in zip(reads, operands, versions) if _version(t) != version]
        name = _name(function)
        if name.endswith("__setitem__") or (name.endswith("_") and not name.endswith("__")):
            writes = writes or reads[:1]
        draws = not torch.equal(stream, torch.get_rng_state()) or "generator" in kwargs
        if not (made or writes) or draws or not all(map(has_memory, made)) or name.endswith("__set__"):
            return result

        caller = sys._getframe(1)
        targets = self._targets(result, made)
        call = self._call(function, args, kwargs, caller, lambda tensor: f"{{v{self.number(tensor)}}}")
        form = self._call(function, args, kwargs, caller, lambda _: "x")
        device = (made or operands)[0].device.type
        modes = current_modes(device)
        storages = {tensor.untyped_storage()._cdata for tensor in operands}
        self.ops.append(
            Op(
                _short(name),
                f"{targets} = {call}" if made else call,
                reads,
                list(map(self.number, made)),
                writes,
                modes,
                device,
                *_place(caller),
                signature=f"{form} {layouts} {modes}",
                family=f"{name} {[(dtype, len(shape), grad) for dtype, shape, _, grad in layouts]} {modes}",
                size=sum(t.numel() * t.element_size() for t in made),
                is_half=any(tensor.dtype in _HALVES for tensor in operands + made),
                is_view=not writes and all(t.untyped_storage()._cdata in storages for t in made),
                is_differentiable=modes.grad and any(t.requires_grad for t in tensors_in(result)),
            )
        )
        return result

    def _targets(self, result: Any, made: list[Any]) -> str:
        if isinstance(result, (tuple, list)):
            items = [self._targets(item, made) for item in result]
            return f"({', '.join(items)}{',' * (len(items) == 1)})"
        return f"{{v{self.number(result)}}}" if any(result is tensor for tensor in made) else "_"

    def _call(
        self,
        function: Any,
        args: Any,
        kwargs: Any,
        caller: types.FrameType,
        tensor_text: Callable[[Any], str],
    ) -> str:
        def text(value: Any) -> str:
            if isinstance(value, torch.Tensor):
                return tensor_text(value)
            if isinstance(value, (list, tuple)):
                items = ", ".join(map(text, value))
                return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
            if isinstance(value, slice):
                return f"slice({text(value.start)}, {text(value.stop)}, {text(value.step)})"
            return literal(value).replace("{", "{{").replace("}", "}}") or self._constant(value)

        name = _name(function)
        method = name[len("torch.Tensor.") :] if name.startswith("torch.Tensor.") and args else ""
        operands = [*map(text, args), *(f"{key}={text(value)}" for key, value in kwargs.items())]
        if method.endswith(".__get__"):
            return f"{operands[0]}.{_short(name)}"
        if method in ("__getitem__", "__setitem__"):
            return f"{operands[0]}[{operands[1]}]" + "".join(f" = {value}" for value in operands[2:])
        if method in _REFLECTED:
            return f"({operands[1]}) {_REFLECTED[method]} {operands[0]}"
        if method in _OPERATORS and len(operands) == 2 and (method[0] == "_" or _is_at_operator(caller)):
            return f"{operands[0]} {_OPERATORS[method]} {operands[1]}"
        if method and isinstance(args[0], torch.Tensor):
            return f"{operands[0]}.{method}({', '.join(operands[1:])})"
        return f"{name if name.startswith('torch.') else self._constant(function)}({', '.join(operands)})"

    def _constant(self, value: Any) -> str:
        if not any(value is known for known in self.constants):
            self.constants.append(value)
        return f"{{c{[value is known for known in self.constants].index(True)}}}"


def literal(value: Any) -> str:
    """Python for a plain value, and nothing for any other."""
    if type(value) is float and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, torch.device):
        return f'torch.device("{value}")'
    plain = (type(None), type(...), bool, int, float, str, torch.dtype, torch.layout, torch.memory_format)
    return repr(value) if type(value) in plain else ""


def current_modes(device: str) -> Modes:
    enabled, dtype = autocast_of(device)
    return Modes(torch.is_grad_enabled(), dtype if enabled else None)


def is_foreign(file: str) -> bool:
    """Whether the file is neither PyTorch's nor ours."""
    return not file.startswith(
        (_TORCH, _OURS, "<frozen", os.path.join(os.path.dirname(os.__file__), "contextlib"))
    )


def _place(caller: types.FrameType) -> tuple[Any, str, int]:
    module, line = None, None
    frame: types.FrameType | None = caller
    while (
        frame is not None
        and not frame.f_code.co_filename.startswith(_OURS)
        and not (module is not None and line)
    ):
        code = frame.f_code
        if line is None and is_foreign(code.co_filename):
            line = code.co_filename, frame.f_lineno
        if module is None and code.co_varnames[:1] == ("self",):
            owner = frame.f_locals.get("self")
            module = owner if isinstance(owner, torch.nn.Module) else None
        frame = frame.f_back
    return (module, *(line or ("", 0)))


def _name(function: Any) -> str:
    if type(function).__name__ in ("OpOverload", "OpOverloadPacket"):
        return f"torch.ops.{function}"
    own = getattr(function, "__name__", type(function).__name__)
    if name := resolve_name(function):
        # Of the aliases of a function, this may be any.
        prefix = name.rpartition(".")[0]
        return f"torch.{own}" if prefix == "torch" and getattr(torch, own, None) is function else str(name)
    for prefix, owner in (
        ("torch", torch),
        ("torch.nn.functional", torch.nn.functional),
        ("torch._C._nn", torch._C._nn),
    ):
        if inspect.getattr_static(owner, own, None) is function:
            return f"{prefix}.{own}"
    return f"torch.Tensor.{own}" if getattr(torch.Tensor, own, None) is function else str(own)


def _short(name: str) -> str:
    if name.startswith("torch.ops."):
        return ".".join(name.split(".")[2:4])
    last = name.split(".")[-2 if name.endswith(".__get__") else -1]
    return last.strip("_") if last.endswith("__") else last


def _is_at_operator(frame: types.FrameType) -> bool:
    return dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith(("BINARY_", "COMPARE_OP"))


def _version(tensor: Any) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def _copy(tensor: Any) -> Any:
    copy = Copier().copy(tensor.detach())
    if isinstance(tensor, torch.nn.Parameter):
        return torch.nn.Parameter(copy, tensor.requires_grad)
    return copy.requires_grad_() if tensor.requires_grad else copy
