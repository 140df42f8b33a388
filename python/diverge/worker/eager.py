"""Requests that run only a program's eager side."""

from __future__ import annotations

import ast
import collections
from typing import Any
from unittest import mock

import torch

from .. import failures, observe
from ..channel import Channel, Json
from ..program import Function, Program, Stop
from ..reference import control_flow

# Mutating or shrinking a loop often makes it endless, and a compiler would unroll it.
_MOST_ROUNDS = 1000


def trace(request: Json, channel: Channel) -> None:
    try:
        program = Program(request["program"])
    except Exception as error:
        channel.send({"failure": failures.describe(error, compiled=False)})
        return
    # torch.manual_seed records a stack trace for each kind of accelerator, and inputs are drawn on the CPU.
    with mock.patch.object(torch, "manual_seed", torch.default_generator.manual_seed):
        program.run(program.function, lambda _, message: channel.send(*message))


def inspect(request: Json, channel: Channel) -> None:
    """Sends the function's values for each call, or nothing if a step raises or a loop does not end."""
    try:
        program = Program(request["program"])
    except Exception:
        return
    names: list[str] = request["names"]
    calls: list[dict[str, Any]] = []
    rounds: collections.Counter[str] = collections.Counter()

    def watch(name: str, value: Any) -> None:
        rounds[name] += 1
        if rounds[name] > _MOST_ROUNDS:
            calls.clear()
            raise Stop
        calls[-1][name] = _frozen(value)

    watched = _with_watcher(program, watch)

    def function(*args: Any) -> Any:
        calls.append({name: _frozen(arg) for name, arg in zip(names, args)})
        return watched(*args)

    with control_flow.in_plain_python(program.namespace):
        messages = program.messages(function)
    if not any("failure" in message.head for message in messages):
        for values in calls:
            channel.send(*observe.values([values.get(name) for name in names]))


def _frozen(value: Any) -> Any:
    """A copy with the same strides, which later writes do not reach."""
    if not isinstance(value, torch.Tensor):
        return value
    # Under a transform it has dimensions that the function does not see.
    if torch._C._functorch.is_functorch_wrapped_tensor(value):
        return None
    tensor = observe.components(value)[0][1]
    if not observe.has_memory(tensor):
        return tensor
    with observe.unobserved():
        tensor = tensor.detach().resolve_conj().resolve_neg()
        copy = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        copy.set_(tensor.untyped_storage().clone(), tensor.storage_offset(), tensor.shape, tensor.stride())
        return copy.requires_grad_(value.requires_grad and not torch.is_inference_mode_enabled())


class _Watch(ast.NodeTransformer):
    """Follows each assignment with `_watch(NAME, VALUE)` for the names that it binds."""

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        names = [
            n.id for n in ast.walk(node.targets[0]) if isinstance(n, ast.Name) and type(n.ctx) is ast.Store
        ]
        return [node, *(ast.parse(f"_watch({name!r}, {name})").body[0] for name in names)]


def _with_watcher(program: Program, watch: Function) -> Function:
    module = ast.parse(program.description["source"])
    module.body = [
        _Watch().visit(n) for n in module.body if isinstance(n, ast.FunctionDef) and n.name == "fn"
    ]
    program.namespace["_watch"] = watch
    defined: dict[str, Function] = {}
    exec(compile(module, "<watched>", "exec"), program.namespace, defined)
    return defined["fn"]
