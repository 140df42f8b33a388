"""All that can be seen of containers, objects and modules after a step, as tensors, numbers and texts.

A name is the Python that reads the value, from `out0`, `in0` or `state0`. After a colon it says which aspect
is meant; oracles/torch/python/steps.cpp spells those. Scripts without a verdict get a copy of this file.
"""

import collections
import random
import re
from typing import Any, Iterator, List, Sequence, Tuple

import torch

Leaves = Iterator[Tuple[str, Any]]


def holdings(outputs: Sequence[Any], inputs: Sequence[Any], state: Sequence[Any]) -> List[Tuple[str, Any]]:
    roots = [*outputs, *inputs, *state]
    groups = (("out", outputs), ("in", inputs), ("state", state))
    named = [(f"{role}{i}", value) for role, values in groups for i, value in enumerate(values)]
    return [*(leaf for name, value in named for leaf in leaves(name, value, roots, 6)), *global_modes()]


def global_modes() -> Leaves:
    yield "torch.is_grad_enabled()", str(torch.is_grad_enabled())
    yield "torch.is_inference_mode_enabled()", str(torch.is_inference_mode_enabled())
    yield "torch.get_default_dtype()", str(torch.get_default_dtype())
    if hasattr(torch, "get_autocast_dtype"):
        yield "torch.is_autocast_enabled('cpu')", str(torch.is_autocast_enabled("cpu"))
        yield "torch.get_autocast_dtype('cpu')", str(torch.get_autocast_dtype("cpu"))
    yield "torch.is_autocast_cache_enabled()", str(torch.is_autocast_cache_enabled())


def python_stream() -> Tuple[str, str]:
    return "hash(random.getstate()[1])", str(hash(random.getstate()[1]))


def torch_stream() -> Tuple[str, str]:
    return "hash(tuple(torch.get_rng_state().tolist()))", str(hash(tuple(torch.get_rng_state().tolist())))


def leaves(name: str, value: Any, roots: Sequence[Any], depth: int) -> Leaves:
    # PyTorch documents that a compiled function gives a 0-d array in place of a NumPy scalar.
    if type(value).__module__ == "numpy" and hasattr(value, "shape"):
        if value.dtype.kind in "biufc":
            yield f"{name}:array", torch.as_tensor(value.copy())
    elif isinstance(value, torch.Tensor):
        yield name, value
        if type(value).__module__ == "__main__":
            yield f"{name}:type", type(value).__name__
        if value.is_leaf and value.requires_grad and not name.startswith("out"):
            # A compiled graph gives zeros to the inputs of a result that the backward pass does not reach.
            yield f"{name}:grad", torch.zeros_like(value) if value.grad is None else value.grad
    elif value is None or isinstance(value, (int, float, complex)):
        yield name, value
    elif isinstance(value, (str, torch.dtype, torch.device, range, slice)):
        yield f"{name}:text", str(value)
    elif depth > 0:
        yield from outline(name, value, roots)
        for step, part in parts(value):
            yield from leaves(name + step, part, roots, depth - 1)


def outline(name: str, value: Any, roots: Sequence[Any]) -> Leaves:
    is_own = type(value).__module__ == "__main__"
    if not is_own and not isinstance(value, (list, tuple, dict, set, frozenset, collections.deque)):
        return
    yield f"{name}:type", type(value).__name__
    if not isinstance(value, (tuple, frozenset)):
        yield f"{name}:same", str([value is root for root in roots])
    if isinstance(value, (list, tuple, dict, set, frozenset, collections.deque)):
        yield f"{name}:len", str(len(value))
    if isinstance(value, dict):
        yield f"{name}:keys", str([key for key in value if isinstance(key, (str, int, float))])
    if isinstance(value, (set, frozenset)):
        yield f"{name}:members", str(sorted(repr(v) for v in value if isinstance(v, (str, int, float))))
    if is_own and hasattr(value, "__dict__"):
        yield f"{name}:attributes", str(sorted(key for key in vars(value) if key.startswith("my_")))


def parts(value: Any) -> Leaves:
    if isinstance(value, (list, tuple, collections.deque)):
        yield from ((f"[{i}]", item) for i, item in enumerate(list(value)[:64]))
    elif isinstance(value, dict):
        plain = (key for key in value if type(key) in (str, int) and re.fullmatch(r"-?\w+", str(key)))
        yield from ((f"[{key!r}]", dict.__getitem__(value, key)) for key in plain if "__" not in str(key))
    elif isinstance(value, torch.optim.Optimizer):
        for i, group in enumerate(value.param_groups):
            yield from ((f".param_groups[{i}]['{key}']", group[key]) for key in ("params", "lr"))
    elif isinstance(value, torch.nn.Module):
        yield ".training", value.training
        for table in ("_parameters", "_buffers", "_modules"):
            for key, item in getattr(value, table).items():
                if not isinstance(item, torch.nn.parameter.UninitializedTensorMixin):
                    yield f".{key}" if key.isidentifier() else f".{table}['{key}']", item
    own = getattr(value, "__dict__", {})
    is_plain = type(value).__module__ == "__main__" and not isinstance(value, torch.nn.Module)
    for key in sorted(own):
        if key.startswith("my_") or (is_plain and key.isidentifier() and not key.startswith("_")):
            yield f".{key}", own[key]
