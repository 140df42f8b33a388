"""The OpInfo sample and error inputs of one catalog op, each as the text of a program."""

from __future__ import annotations

import inspect
import json
import warnings
from typing import Any, Callable, Dict, Iterator, NamedTuple

import torch

from ..channel import Channel, Json
from ..observe import DTYPES, dtype_name

Arguments = Dict[str, Any]

_MAX_ELEMENTS = 1 << 18

# Where OpInfo's name for an op does not end in ours.
_OPINFO_NAMES = {"getitem": "__getitem__", "zero": "zero_"}
# Variants that are other overloads, which the catalog has under other names: maximum, amax and so on.
_OTHER_OVERLOADS = ("binary", "reduction_no_dim")
_PREFIXES = ("", "nn.functional.", "linalg.")
_NAMESAKES = ("linalg.diagonal", "nn.functional.unfold", "uniform")

# Parameters that the rows lack and that change nothing in the results that the rows have: at any value,
# and at one value.
_IRRELEVANT = ("device", "requires_grad", "non_blocking", "sorted", "output_size", "momentum")
_ONLY_MORE_RESULTS = ("return_indices", "return_inverse", "return_counts")
_NEUTRAL = {"as_tuple": False, "decimals": 0, "dropout_p": 0, "n": 1, "out_int32": False, "enable_gqa": False}

# The positional parameters of functions written in C++, where the row has only some of them.
_POSITIONAL = {
    "avg_pool2d": "input kernel_size stride padding ceil_mode count_include_pad divisor_override",
    "diag_embed": "input offset dim1 dim2",
    "diff": "input n dim prepend append",
    "embedding": "input weight",
    "logit": "input eps",
    "topk": "input k dim largest sorted",
}


class UnspellableError(Exception):
    """The input needs something that the op's row, or the format, does not have."""


class _Input(NamedTuple):
    origin: str
    info: Any
    sample: Any
    raises: bool


def programs(request: Json, channel: Channel) -> None:
    try:
        from torch.testing._internal.common_methods_invocations import op_db
    except Exception as error:
        channel.send({"unavailable": f"{type(error).__name__}: {error}"})
        return
    row = request["op"]
    names = [prefix + _OPINFO_NAMES.get(row["name"], row["name"]) for prefix in _PREFIXES]
    infos = [info for info in op_db if info.name in names and info.variant_test_name not in _OTHER_OVERLOADS]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        inputs = (found for info in infos if info.name not in _NAMESAKES for found in _inputs(info, row))
        for position, found in enumerate(inputs):
            if position % request["every"] != request["first"]:
                continue
            try:
                channel.send({"origin": found.origin, "text": _program(found, row)})
            except UnspellableError as reason:
                channel.send({"origin": found.origin, "unspellable": str(reason)})


def _inputs(info: Any, row: Json) -> Iterator[_Input]:
    title = "/".join(filter(None, (info.name, info.variant_test_name)))
    for name in row["dtypes"]:
        dtype = getattr(torch, name)
        if dtype not in info.supported_dtypes("cpu"):
            continue
        differentiable = dtype in info.supported_backward_dtypes("cpu")
        torch.manual_seed(0)
        for i, sample in enumerate(info.sample_inputs("cpu", dtype, requires_grad=differentiable)):
            yield _Input(f"{title} {name} sample {i}", info, sample, raises=False)
    if info.error_inputs_func is not None:
        for i, error in enumerate(info.error_inputs("cpu")):
            yield _Input(f"{title} error input {i}", info, error.sample_input, raises=True)


def _program(found: _Input, row: Json) -> str:
    arguments = _bind(found, row)
    setup = _Setup()
    kinds = {param["name"]: param["kind"] for param in row["params"]}
    spelled = [f"{key}={setup.spell(value, kinds.get(key, 'tensor'))}" for key, value in arguments.items()]
    writes = "out" in arguments or not row["has_functional"]
    results = ", ".join(f"r{i}" for i in range(0 if writes else _result_count(found, row)))
    callee = row["name"] + ("" if row["has_functional"] else "_")
    tensors = ", ".join(setup.tensors.values())
    lines = [
        "dvg 1",
        f"fn({tensors}) {{",
        f"{results}{' = ' if results else ''}{callee}({', '.join(spelled)})",
    ]
    lines += [f"return {results}", "}", "call {", *setup.lines]
    leaves = [] if writes else setup.leaves
    lines += [*(f"requires_grad({leaf})" for leaf in leaves), f"return {tensors}", "}"]
    if leaves and not found.raises:
        lines.append("backward call=0 cotangent=random")
    return "\n".join(lines) + "\n"


def _result_count(found: _Input, row: Json) -> int:
    if row["results"] >= 0 or found.raises:
        return abs(int(row["results"]))
    return len(found.info(found.sample.input, *found.sample.args, **found.sample.kwargs))


def _bind(found: _Input, row: Json) -> Arguments:
    """The input's arguments by the names of the row's parameters."""
    names = [param["name"] for param in row["params"]]
    positional = [found.sample.input, *found.sample.args]
    keywords = dict(found.sample.kwargs)
    defaults = _python_parameters(found.info.op)
    if row["name"] in _ADAPTERS:
        _ADAPTERS[row["name"]](positional, keywords)
    # A Python function may have parameters between those that the row has. It may also name them otherwise.
    order = list(defaults) if set(names[1:]) <= set(defaults) and len(defaults) > len(names) else names
    order = _POSITIONAL.get(row["name"], "").split() or order
    if len(positional) > len(order):
        raise UnspellableError("more arguments than the row has")
    arguments = {**dict(zip([names[0], *order[1:]], positional)), **keywords}
    for key in [key for key in arguments if key not in names and not (key == "out" and row["has_out"])]:
        value = arguments.pop(key)
        if key in _IRRELEVANT + _ONLY_MORE_RESULTS:
            continue
        if torch.is_tensor(value) or value != {**_NEUTRAL, **defaults}.get(key):
            raise UnspellableError(f"the parameter {key}")
    nullable = [param["name"] for param in row["params"] if param["nullable"]]
    return {key: value for key, value in arguments.items() if value is not None or key in nullable}


def _python_parameters(function: Callable[..., Any]) -> Arguments:
    """Each parameter's default, in order. Nothing for a function that is written in C++."""
    try:
        return {name: parameter.default for name, parameter in inspect.signature(function).parameters.items()}
    except (TypeError, ValueError):
        return {}


def _condition_first(positional: list[Any], _: Arguments) -> None:
    positional[:2] = reversed(positional[:2])


def _start_at_zero(positional: list[Any], keywords: Arguments) -> None:
    if len(positional) == 1 and "end" not in keywords:
        positional.insert(0, 0)


def _square(positional: list[Any], _: Arguments) -> None:
    if len(positional) == 1:
        positional.append(positional[0])


def _unbiased_as_correction(positional: list[Any], keywords: Arguments) -> None:
    if len(positional) == 2 and isinstance(positional[1], bool):
        keywords["unbiased"] = positional.pop()
    if "unbiased" in keywords:
        keywords["correction"] = int(keywords.pop("unbiased"))


def _dtype_overload(positional: list[Any], keywords: Arguments) -> None:
    """to(device, dtype, non_blocking, copy), where a tensor may stand for the first two."""
    tensor, *rest = positional
    dtypes = [getattr(item, "dtype", item) for item in rest if isinstance(item, (torch.dtype, torch.Tensor))]
    flags = [item for item in rest if isinstance(item, bool)]
    positional[1:] = [*(dtypes or [tensor.dtype]), *flags[1:]]


def _indices_first(positional: list[Any], keywords: Arguments) -> None:
    if "idx" in keywords:
        positional.append(keywords.pop("idx"))
    positional.reverse()


# Overloads and OpInfo wrappers whose arguments are the row's in another arrangement.
_ADAPTERS = {
    "where": _condition_first,
    "embedding": _indices_first,
    "to": _dtype_overload,
    "arange": _start_at_zero,
    "eye": _square,
    **dict.fromkeys(("var", "std", "var_mean"), _unbiased_as_correction),
}


class _Setup:
    """Spells arguments, and collects the statements that make their tensors."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.tensors: dict[int, str] = {}
        self.leaves: list[str] = []
        self._storages: dict[tuple[int, Any], str] = {}
        self._made: list[Any] = []  # kept alive, because tensors are told apart by address

    def spell(self, value: Any, kind: str) -> str:
        is_list = isinstance(value, (list, tuple))
        if kind == "subscript" and not is_list:
            return self.spell((value,), kind)
        if kind in ("integer", "scalar") and (is_list or torch.is_tensor(value)):
            raise UnspellableError("a list or a tensor where the row has a number")
        if kind == "integers" and is_list and None in value:
            raise UnspellableError("None in a list of integers")
        if kind == "integer" and isinstance(value, float):
            raise UnspellableError("a float where the row has an integer")
        if kind == "subscript":
            # PyTorch takes a list inside a subscript for a tensor.
            value = [torch.tensor(item) if isinstance(item, list) else item for item in value]
            self._made.extend(value)
        if is_list:
            return "[" + ", ".join(self.spell(item, "other") for item in value) + "]"
        if isinstance(value, slice):
            return ":".join(
                "" if bound is None else str(bound) for bound in (value.start, value.stop, value.step)
            )
        return self._tensor(value) if torch.is_tensor(value) else _literal(value)

    def _tensor(self, tensor: Any) -> str:
        if id(tensor) not in self.tensors:
            name = self.tensors[id(tensor)] = f"x{len(self.tensors)}"
            layout = f"{list(tensor.shape)}, {list(tensor.stride())}, {tensor.storage_offset()}"
            self.lines.append(
                f"{name} = detach({self._define(f'as_strided({self._storage(tensor)}, {layout})')})"
            )
            if tensor.requires_grad:
                self.leaves.append(name)
        return self.tensors[id(tensor)]

    def _storage(self, tensor: Any) -> str:
        if tensor.layout != torch.strided or tensor.is_conj() or tensor.device.type != "cpu":
            raise UnspellableError("a tensor that is not plain strided memory")
        storage = tensor.untyped_storage()
        count = storage.nbytes() // tensor.element_size()
        if count > _MAX_ELEMENTS:
            raise UnspellableError("a very large tensor")
        key = (storage.data_ptr(), tensor.dtype)
        if key not in self._storages:
            self._storages[key] = self._data(tensor.detach().as_strided([count], [1], 0))
        return self._storages[key]

    def _data(self, vector: Any) -> str:
        if vector.is_complex():
            return self._define(f"complex({self._data(vector.real)}, {self._data(vector.imag)})")
        return self._define(f"tensor([{len(vector)}], {_literal(vector.dtype)}, {vector.tolist()})")

    def _define(self, expression: str) -> str:
        name = f"t{len(self.lines)}"
        self.lines.append(f"{name} = {expression}")
        return name


def _literal(value: Any) -> str:
    if isinstance(value, torch.dtype) and dtype_name(value) in DTYPES:
        return dtype_name(value)
    if isinstance(value, (str, torch.memory_format)):
        return json.dumps(str(value).rpartition(".")[2])
    if value is None or isinstance(value, (bool, int, float)):
        return repr(value)
    if value is Ellipsis:
        return "..."
    raise UnspellableError(f"a {type(value).__name__} argument")
