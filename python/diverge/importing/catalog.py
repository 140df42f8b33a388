"""Spells a call of a PyTorch function as a catalog op where one means the same, so that the engine can run
and shrink the program, and as a foreign call otherwise."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from ..channel import Json
from .scalars import untraced

_OPERATORS = {
    **{f"__{name}__": name for name in ("eq", "ne", "lt", "le", "gt", "ge", "add", "sub", "mul", "pow")},
    **{f"__{name}__": name for name in ("neg", "abs", "matmul", "getitem", "setitem")},
    **{"__truediv__": "div", "__div__": "div", "__floordiv__": "floor_divide", "__mod__": "remainder"},
    **{"__and__": "bitwise_and", "__or__": "bitwise_or", "__xor__": "bitwise_xor", "__pos__": "positive"},
    **{"__lshift__": "bitwise_left_shift", "__rshift__": "bitwise_right_shift", "__invert__": "bitwise_not"},
}
_CONVERSIONS = {
    **{"float": torch.float32, "double": torch.float64, "half": torch.float16, "bfloat16": torch.bfloat16},
    **{
        "long": torch.int64,
        "int": torch.int32,
        "short": torch.int16,
        "char": torch.int8,
        "byte": torch.uint8,
    },
    "bool": torch.bool,
}
_NAMESPACES = {
    **{"torch": torch, "torch.nn.functional": torch.nn.functional, "torch.linalg": torch.linalg},
    **{"torch.fft": torch.fft, "torch.special": torch.special},
}
# Keywords that change nothing in a program, which runs on one device.
_IGNORED = ("device", "layout", "non_blocking", "pin_memory", "_stacklevel")
_SYNONYMS = {"axis": "dim", "keepdims": "keepdim"}

_NUMBER = (bool, int, float)
_TYPES: dict[str, tuple[type, ...]] = {
    **{"tensor": (torch.Tensor,), "operand": (torch.Tensor, *_NUMBER), "scalar": _NUMBER, "int": (int,)},
    **{"float": (int, float), "flag": (bool,), "dtype": (torch.dtype,), "choice": (str, torch.memory_format)},
    **{"tensors": (list, tuple), "ints": (list, tuple, int), "list": (list, tuple), "anything": (object,)},
}


class Spelled(NamedTuple):
    callee: str
    args: list[Any]
    kwargs: dict[str, Any]
    writes: bool = False  # an in-place or out= form, which has no results

    @property
    def name(self) -> str:
        return self.callee.rpartition(".")[2]


def callee_of(function: Any) -> str:
    """ "Tensor.add", "torch.fft.rfft" or "torch.ops.aten.add.Tensor"."""
    if isinstance(function, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        return f"torch.ops.{function}"
    name = getattr(function, "__name__", "")
    if name == "__get__":
        return f"Tensor.{getattr(function.__self__, '__name__', '')}"
    for prefix, namespace in _NAMESPACES.items():
        for short in (name, name.partition("_")[2], name.replace("_", "")):
            if getattr(namespace, short, None) is function:
                return f"{prefix}.{short}"
    if hasattr(torch.Tensor, name):
        return f"Tensor.{name}"
    return torch.overrides.resolve_name(function) or f"torch.{name}"


def normalized(callee: str, args: list[Any], kwargs: dict[str, Any]) -> Spelled:
    """The same call without operators, conversion methods and keywords that say nothing."""
    kwargs = {_SYNONYMS.get(key, key): value for key, value in kwargs.items() if key not in _IGNORED}
    kwargs = {
        key: v
        for key, v in kwargs.items()
        if not (key in ("out", "requires_grad", "inplace") and not _is_set(v))
    }
    name = callee[len("Tensor.") :] if callee.startswith("Tensor.") else ""
    if name in ("__getitem__", "__setitem__"):
        subscript = list(args[1]) if isinstance(args[1], tuple) else [args[1]]
        return Spelled(_OPERATORS[name], [args[0], subscript, *args[2:]], {}, name == "__setitem__")
    if name in _OPERATORS:
        callee = f"Tensor.{_OPERATORS[name]}"
    elif name.startswith("__i") and f"__{name[3:]}" in _OPERATORS:
        callee = f"Tensor.{_OPERATORS[f'__{name[3:]}']}_"
    elif name == "__rsub__":
        callee = "torch.rsub"
    elif name.startswith("__r") and f"__{name[3:]}" in _OPERATORS:
        callee = f"torch.{_OPERATORS[f'__{name[3:]}']}"
        args = args if name in ("__radd__", "__rmul__") else args[::-1]
    elif name in _CONVERSIONS and len(args) == 1 and not kwargs:
        callee, args = "Tensor.to", [args[0], _CONVERSIONS[name]]
    elif name in ("to", "cpu", "cuda", "type"):
        rest = [arg.dtype if isinstance(arg, torch.Tensor) else arg for arg in args[1:]]
        dtypes = [arg for arg in [*rest, kwargs.pop("dtype", None)] if isinstance(arg, torch.dtype)]
        callee, args = "Tensor.to", [args[0], dtypes[0] if dtypes else args[0].dtype]
    elif name in ("_base", "data"):
        return Spelled("base" if name == "_base" else "detach", args, {})
    in_place = callee.split(".")[3 if callee.startswith("torch.ops.") else -1].endswith("_")
    return Spelled(callee, args, kwargs, in_place or "out" in kwargs)


def _is_set(value: Any) -> bool:
    return value is not None and value is not False


class Catalog:
    def __init__(self, rows: list[Json]) -> None:
        self._rows = {row["name"]: row for row in rows}

    def native(self, call: Spelled, results: int | None) -> Spelled | None:
        """None if no op of the catalog takes these arguments and has that many results."""
        name, args, kwargs = call.name, list(call.args), dict(call.kwargs)
        if name == "view" and isinstance(args[-1], torch.dtype):
            name = "view_dtype"
        if name == "arange" and len(args) == 1:
            args = [0, *args]
        if name in ("max", "min") and len(args) + len(kwargs) == 1:
            return None
        in_place = name.endswith("_")
        row = self._rows.get(name[:-1] if in_place else name)
        out = kwargs.pop("out", None)
        form = "in_place" if in_place else "functional" if out is None else "out"
        if row is None or form not in row["forms"] or not _same_function(call.callee, row["python"]):
            return None
        if not call.writes and results is not None and row["results"] not in (results, -1):
            return None
        bound = _bind(row["params"], args, kwargs)
        if bound is None:
            return None
        # One number stands for both axes of an image, and a list of one does not always.
        for param in row["params"] if name.endswith("2d") else ():
            if param["kind"] == "ints" and isinstance(bound.get(param["name"]), int):
                bound[param["name"]] = [bound[param["name"]]] * 2
        return Spelled(name, [], bound if out is None else {**bound, "out": out}, call.writes)


def _same_function(callee: str, python: str) -> bool:
    """A function of torch and a method of one name agree. The other namespaces reuse names."""
    if callee == python:
        return True
    if callee.startswith("torch.nn.functional."):
        return callee.endswith((".relu", ".relu_", ".softmax", ".log_softmax", ".sigmoid", ".tanh"))
    is_plain = callee.count(".") == 1 and not python.startswith(("torch.nn.", "torch.linalg.", "torch.ops."))
    return is_plain and callee != "Tensor.where"


def _bind(params: list[Json], args: list[Any], kwargs: dict[str, Any]) -> dict[str, Any] | None:
    # x.view(2, 3) and torch.zeros(2, 3) spread a list.
    required = [param for param in params if not param["optional"]]
    kinds = [param["kind"] for param in params if param["kind"] != "dtype"]
    last = len(kinds) - 1
    if (
        kinds in (["ints"], ["tensor", "ints"])
        and args[last:]
        and all(isinstance(a, int) for a in args[last:])
    ):
        args = [*args[:last], args[last:]]
    if len(args) > len(params):
        return None
    bound = {param["name"]: arg for param, arg in zip(params, args)}
    by_name = {param["name"]: param for param in params}
    for keyword, value in kwargs.items():
        if keyword in by_name and keyword not in bound:
            bound[keyword] = value
        elif not (value is None or value is (keyword == "sorted")) or keyword in ("unbiased", "include_self"):
            return None
    if any(param["name"] not in bound for param in required):
        return None
    return bound if all(_fits(by_name[name], value) for name, value in bound.items()) else None


def _fits(param: Json, value: Any) -> bool:
    if value is None:
        return bool(param["nullable"])
    if isinstance(untraced(value), bool) and param["kind"] in ("int", "ints", "float"):
        return False
    if param["kind"] == "choice":
        return str(value).rpartition(".")[2] in param["choices"]
    if param["kind"] == "ints" and isinstance(value, (list, tuple)) and any(item is None for item in value):
        return False
    return isinstance(untraced(value), _TYPES[param["kind"]])
