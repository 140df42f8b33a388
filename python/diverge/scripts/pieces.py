"""Some of a recording's ops as a function of their own, with the tensors that they really had or with
stand-ins for those."""

from __future__ import annotations

import contextlib
import itertools
import math
from typing import Any, Callable, Collection, Iterator, NamedTuple, Sequence

import torch

from ..reference.hazards import overlaps_itself
from .recording import Modes, Op, Recording

_serial = itertools.count()


class Piece(NamedTuple):
    lines: list[str]  # that define `fn`
    inputs: list[tuple[int, int]]  # as Recording's `keep`
    outputs: list[int]  # the op that each result comes from
    modes: Modes  # that it is called under
    device: str
    writes: bool
    constants: dict[str, Any]

    def function(self) -> Callable[..., Any]:
        return define("\n".join(self.lines), {"torch": torch, **self.constants})

    def contexts(self) -> list[str]:
        return _contexts(Modes(True, None), self.modes, self.device)

    @contextlib.contextmanager
    def in_its_modes(self) -> Iterator[None]:
        autocast = torch.autocast(self.device, self.modes.autocast, enabled=self.modes.autocast is not None)
        with torch.set_grad_enabled(self.modes.grad), autocast:
            yield


def define(text: str, names: dict[str, Any]) -> Callable[..., Any]:
    """The `fn` of the text. Dynamo knows a function by its code and its file, so it has never seen this."""
    scope = {"__name__": "piece", **names}
    exec(compile(text, f"<piece {next(_serial)}>", "exec", dont_inherit=True), scope)
    function: Callable[..., Any] = scope["fn"]
    return function


def cut(
    recording: Recording,
    chosen: Sequence[int],
    escaping: Collection[int],
    apart: bool,
    watched: Sequence[int],
) -> Piece:
    """With `apart`, no op reads another's result. The piece returns what the `watched` ops make, or if there
    are none, all that is of use outside it."""
    ops = [recording.ops[index] for index in chosen]
    inside = set(chosen)
    needed = {n for i, op in enumerate(recording.ops) if i not in inside for n in op.reads} | set(escaping)
    modes = Modes(any(op.modes.grad for op in ops), ops[0].modes.autocast)
    constants = {f"c{i}": constant for i, constant in enumerate(recording.constants)}
    names: dict[int, str] = {}
    inputs: list[tuple[int, int]] = []
    results: dict[str, int] = {}
    body: list[str] = []
    opened: list[str] = []
    temporaries = itertools.count()
    for index, op in zip(chosen, ops):
        names = {} if apart else names
        for number in op.reads:
            if number not in names:
                names[number] = f"x{len(inputs)}"
                inputs.append((index, number))
            elif not apart and not watched and number not in needed:
                results.pop(names[number], None)
        names.update({number: f"t{next(temporaries)}" for number in op.makes})
        statements = [op.statement.format(**_slots(op, names), **{name: name for name in constants})]
        if not watched:
            results.update({names[number]: index for number in op.makes + op.writes})
        elif index in watched:
            statements.append(f"seen{index} = {names[(op.makes + op.writes)[0]]}.clone()")
            results[f"seen{index}"] = index
        contexts = _contexts(modes, op.modes, op.device)
        if contexts and contexts != opened:
            body.append(f"with {', '.join(contexts)}:")
        opened = contexts
        body += ["    " * bool(contexts) + statement for statement in statements]
    body.append(f"return ({', '.join(results)}{',' * (len(results) == 1)})")
    lines = [f"def fn({', '.join(f'x{i}' for i in range(len(inputs)))}):", *(f"    {line}" for line in body)]
    used = {
        name: value for name, value in constants.items() if any(f"{{{name}}}" in op.statement for op in ops)
    }
    return Piece(
        lines, inputs, list(results.values()), modes, ops[0].device, any(op.writes for op in ops), used
    )


def stand_in(tensor: Any, scaled: bool, most: int) -> str:
    """Python for random data of the tensor's kind, with no size above `most` unless that is 0. Only `scaled`
    data tells anything of the tensor's own floats: their mean and deviation, to one digit."""
    sizes = tuple(min(size, most or size) for size in tensor.shape)
    values = tensor.detach()
    if tensor.dtype == torch.bool:
        text = f"(torch.rand({sizes}) < 0.8)"
    elif not (tensor.is_floating_point() or tensor.is_complex()):
        low, high = (int(values.min()), int(values.max())) if values.numel() else (0, 0)
        high = max(low, min(high, most - 1)) if most else high
        text = f"torch.randint({low}, {high + 1}, {sizes}, dtype={tensor.dtype})"
    else:
        dtype = "" if tensor.dtype == torch.float32 else f", dtype={tensor.dtype}"
        text = f"torch.randn({sizes}{dtype})"
        if not tensor.is_complex() and bool((values > 0).all()):
            text = f"(torch.rand({sizes}{dtype}) + 0.5)"
        if scaled and not tensor.is_complex() and values.numel() > 1:
            mean, deviation = float(values.double().mean()), float(values.double().std())
            if math.isfinite(mean + deviation):
                centre = f"* {mean:.1g}" if text[0] == "(" else f"* {deviation:.1g} + {mean:.1g}"
                text = f"({text} {centre})"
    return text


def laid_out(data: str, tensor: Any, most: int, piece: Piece) -> str:
    """Python that gives the contiguous `data` the tensor's device, layout and place in autograd."""
    if tensor.device.type != "cpu":
        data += f'.to("{tensor.device}")'
    order = sorted(range(tensor.dim()), key=lambda dim: -tensor.stride(dim))
    if not tensor.is_contiguous() and tensor.permute(order).is_contiguous():
        data += f".permute({order}).contiguous().permute({[order.index(dim) for dim in range(len(order))]})"
    elif not tensor.is_contiguous() and not most and not overlaps_itself(tensor):
        geometry = f'{tuple(tensor.shape)}, {tensor.stride()}, dtype={tensor.dtype}, device="{tensor.device}"'
        data = f"torch.empty_strided({geometry}).copy_({data})"
    if tensor.requires_grad and piece.modes.grad:
        data += ".requires_grad_()" + ".clone()" * piece.writes  # autograd lets no leaf be written
    return data


def _slots(op: Op, names: dict[int, str]) -> dict[str, str]:
    return {f"v{number}": names[number] for number in op.reads + op.makes}


def _contexts(outer: Modes, inner: Modes, device: str) -> list[str]:
    contexts = (
        [] if outer.grad == inner.grad else ["torch.enable_grad()" if inner.grad else "torch.no_grad()"]
    )
    if outer.autocast != inner.autocast:
        setting = "enabled=False" if inner.autocast is None else f"dtype={inner.autocast}"
        contexts.append(f'torch.autocast("{device}", {setting})')
    return contexts
