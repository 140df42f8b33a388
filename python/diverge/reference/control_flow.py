"""PyTorch's control flow operators as the Python loops and branches that their documentation gives.

Even eagerly the real ones go through Dynamo, which is slow and lets no dispatch mode see the ops inside.
"""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Callable, Iterator, Sequence
from unittest import mock

import torch
from torch.utils._pytree import tree_flatten, tree_map, tree_unflatten

Function = Callable[..., Any]


def _cond(pred: Any, true_fn: Function, false_fn: Function, operands: Sequence[Any] = ()) -> Any:
    return (true_fn if pred else false_fn)(*operands)


def _while_loop(cond_fn: Function, body_fn: Function, carried_inputs: Sequence[Any]) -> Any:
    while cond_fn(*carried_inputs):
        carried_inputs = body_fn(*carried_inputs)
    return carried_inputs


def _slices(xs: Any, dim: int, reverse: bool) -> list[Any]:
    tensors, spec = tree_flatten(xs)
    slices = [tree_unflatten(list(row), spec) for row in zip(*(t.unbind(dim) for t in tensors))]
    return slices[::-1] if reverse else slices


def _stacked(slices: list[Any], dim: int, reverse: bool) -> Any:
    flat = [tree_flatten(each) for each in (slices[::-1] if reverse else slices)]
    columns = zip(*(tensors for tensors, _ in flat))
    return tree_unflatten(
        [torch.stack(column, dim if dim <= column[0].dim() else 0) for column in columns], flat[0][1]
    )


def _scan(combine_fn: Function, init: Any, xs: Any, *, dim: int = 0, reverse: bool = False) -> Any:
    results = []
    for x in _slices(xs, dim, reverse):
        init, result = combine_fn(init, x)
        results.append(result)
    return init, _stacked(results, dim, reverse)


def _associative_scan(combine_fn: Function, xs: Any, dim: int, reverse: bool = False, **_: Any) -> Any:
    first, *rest = _slices(xs, dim, reverse)
    results = [tree_map(torch.clone, first)]
    for x in rest:
        results.append(combine_fn(results[-1], x))
    return _stacked(results, dim, reverse)


def _map(f: Function, xs: Any, *args: Any) -> Any:
    return _stacked([f(x, *args) for x in _slices(xs, 0, False)], 0, False)


def _flex_attention(
    query: Any,
    key: Any,
    value: Any,
    score_mod: Function | None = None,
    block_mask: Any = None,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    if enable_gqa:
        key, value = (t.repeat_interleave(query.size(1) // t.size(1), 1) for t in (key, value))
    scores = query @ key.mT * (query.size(-1) ** -0.5 if scale is None else scale)
    places = torch.meshgrid(*(torch.arange(n, device=scores.device) for n in scores.shape), indexing="ij")
    if score_mod is not None:
        scores = score_mod(scores, *places)
    if block_mask is not None:
        scores = scores.masked_fill(~block_mask.mask_mod(*places), -torch.inf)
    return torch.ops.aten._safe_softmax(scores, -1).to(value.dtype) @ value


@contextlib.contextmanager
def in_plain_python(namespace: dict[str, Any]) -> Iterator[None]:
    """For the module whose globals are `namespace`."""
    imported = {"scan": _scan, "associative_scan": _associative_scan, "flex_attention": _flex_attention}
    real = {name: namespace[name] for name in imported if name in namespace}
    operators = sys.modules.get("torch._higher_order_ops")
    with contextlib.ExitStack() as stack:
        stack.callback(namespace.update, real)
        namespace.update({name: imported[name] for name in real})
        for owner, name, plain in (
            (torch, "cond", _cond),
            (torch, "while_loop", _while_loop),
            (operators, "map", _map),
        ):
            if hasattr(owner, name):
                stack.enter_context(mock.patch.object(owner, name, plain))
        yield
