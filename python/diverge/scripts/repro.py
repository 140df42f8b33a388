"""A piece of a call as a script that needs only torch, and fails for as long as the bug is there."""

from __future__ import annotations

import io
import re
import sys
from typing import Any

import torch

from ..channel import Json, Message
from ..settings import CONFIG_MODULES, read_config
from .compilers import Compiler
from .pieces import Piece, laid_out, stand_in
from .recording import literal

# Fixed, irregular and of either sign, and no random number is drawn for it.
_COTANGENT = (
    "torch.arange(t.numel(), device=t.device).square().remainder(997).sin().reshape(t.shape).to(t.dtype)"
)
_OBSERVED = re.compile(r"(gradient of )?(in|out)(\d+)$")

_stock: dict[str, Any] = {}


def note_stock_settings() -> None:
    _stock.update(_settings())


def cotangent(result: Any) -> Any:
    return eval(_COTANGENT, {"torch": torch, "t": result})


def stand_ins(piece: Piece, tensors: list[Any], part: Json) -> list[Any]:
    """The tensors that the script for this part would make."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return [eval(text, {"torch": torch}) for text in _inputs(piece, tensors, part)]


def write(piece: Piece, tensors: list[Any], compiler: Compiler, request: Json) -> Message:
    """The blob is the side file, if the script needs one."""
    part = request["part"]
    if piece.constants or not compiler.spelling():
        return Message({"trouble": "it needs code of the script's own"})
    names = [f"x{i}" for i in range(len(tensors))]
    data = io.BytesIO()
    if "data" in part or not tensors:
        body = ["torch.manual_seed(0)"]
    else:
        torch.save([t.detach().cpu().clone(memory_format=torch.contiguous_format) for t in tensors], data)
        body = ['data = torch.load(os.path.splitext(__file__)[0] + ".pt", weights_only=True)']
    body += [f"{name} = {text}" for name, text in zip(names, _inputs(piece, tensors, part))]
    call = f"out = f({', '.join(names)})"
    body += [f"with {', '.join(piece.contexts())}:", f"    {call}"] if piece.contexts() else [call]

    found = _OBSERVED.match(request["observation"])
    if request["backward"]:
        leaves = [name for name, tensor in zip(names, tensors) if tensor.requires_grad]
        wanted = names[int(found[3])] if found and not piece.writes else f"[{', '.join(leaves)}]"
        body.append("out = [t for t in out if t.requires_grad]")
        body.append(f"cotangents = [{_COTANGENT} for t in out]")
        body.append(f"return torch.autograd.grad(out, {wanted}, cotangents, allow_unused=True)")
    elif found:
        body.append(f"return [{f'out[{found[3]}]' if found[2] == 'out' else names[int(found[3])]}]")
    else:
        body.append(f"return [*out, {', '.join(names)}]")

    check = ["torch.testing.assert_close(actual, expected, equal_nan=True)"]
    if found and request["bound"]:
        check = [
            "for got, want in zip(actual, expected):",
            "    error = (got.double() - want.double()).norm() / want.double().norm()",
            f'    assert error < {request["bound"]:.2g}, f"off by {{error:.2g}} of its norm"',
        ]
    changed = {name: value for name, value in _settings().items() if _stock.get(name, value) != value}
    modules = [
        module for module in CONFIG_MODULES.values() if any(name.startswith(module) for name in changed)
    ]
    lines = [
        *(f"import {module}" for module in ["os"] * bool(data.tell()) + ["torch", *modules]),
        *(f"{name} = {value}" for name, value in changed.items()),
        *("", "", *piece.lines),
        *("", "", "def run(f):", *(f"    {line}" for line in body)),
        *("", "", "expected = run(fn)", f"actual = run({compiler.spelling()})", *check),
    ]
    return Message({"script": "".join(f"{line}\n" for line in lines)}, data.getvalue())


def _inputs(piece: Piece, tensors: list[Any], part: Json) -> list[str]:
    most = part.get("most", 0)
    return [
        laid_out(
            stand_in(t, part["data"] == "scaled", most) if "data" in part else f"data[{i}]", t, most, piece
        )
        for i, t in enumerate(tensors)
    ]


def _settings() -> dict[str, str]:
    return {
        f"{module}.{path}": literal(value)
        for module in CONFIG_MODULES.values()
        if module in sys.modules
        for path, value in read_config(sys.modules[module]).items()
        if literal(value)
    }
