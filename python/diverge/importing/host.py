"""Imports a script from its source and its live objects, where a trace of its tensor ops loses the bug.

It sends Python for the state, the function and each set-up. oracles/torch/reader/imported.cpp reads that.
"""

from __future__ import annotations

import contextlib
import inspect
import sys
import types
from typing import Any

import torch

from ..channel import Channel, Json
from ..schema_oracle import graph_nodes
from ..scripts.gradients import Region, edge_of
from ..scripts.intercept import Backward, Compiled, Interceptor, Phase
from ..scripts.snapshot import Invocation, Snapshot
from ..spelling import Inexpressible
from . import code
from .constructions import Construction, recording
from .importer import MAX_CALLS
from .inputs import Inputs
from .objects import Objects, tensor_lines
from .options import option_lines, read_settings


def import_script(request: Json, channel: Channel) -> None:
    interceptor = Interceptor(request["path"], request["backend"], request["script"])
    made: dict[int, Construction] = {}
    importer = _Importer(interceptor, request["backends"], made)
    with recording(made):
        interceptor.run(importer)
    channel.send(importer.result())


class _Importer:
    def __init__(self, interceptor: Interceptor, backends: list[str], made: dict[int, Construction]) -> None:
        self._interceptor, self._backends = interceptor, backends
        self._stock = read_settings()
        self._objects = Objects(made)
        self._function: Json = {}
        self._steps: list[Json] = []
        self._regions: list[Region | None] = []
        self._obstacle = ""

    def result(self) -> Json:
        if self._obstacle or not self._steps:
            return {"obstacle": self._obstacle or "a script that calls nothing compiled"}
        state = "\n".join(self._objects.state)
        return {
            **self._function,
            "state": state,
            "steps": self._steps,
            "lines": self._objects.translator.lines,
        }

    def call(self, eager: Invocation, compiled: Compiled) -> Any:
        with self._interceptor.entering(Phase.EAGER):
            if self._obstacle:
                return eager.run()
            try:
                self._record(eager, compiled)
            except Inexpressible as obstacle:
                self._obstacle = f"{obstacle}, which the call at {_users_line()} needs"
                return eager.run()
            region = Region(Snapshot(eager, self._interceptor.bystanders()))
            self._regions.append(None)
            try:
                result = eager.run()
            finally:
                self._objects.settle()
            self._regions[-1] = region if region.close(result) else None
            return result

    def backward(self, backward: Backward) -> Any:
        graph = graph_nodes([edge[0] for edge in map(edge_of, backward.roots) if edge is not None])
        for call, region in enumerate(self._regions):
            if region is not None and region.passage(backward, graph) is not None:
                self._regions[call] = None
                self._steps.append({"backward": call})
        with self._interceptor.entering(Phase.EAGER):
            return backward.run()

    def _record(self, eager: Invocation, compiled: Compiled) -> None:
        if len(self._regions) == MAX_CALLS:
            raise Inexpressible(f"more than {MAX_CALLS} calls")
        objects = self._objects
        edits = objects.edits()
        parameters, body, args = self._split(eager)
        function = {
            "options": "\n".join(option_lines(compiled.options, self._stock, self._backends)),
            "parameters": parameters,
            "body": body,
        }
        if self._function and function != self._function:
            raise Inexpressible("calls of several functions")
        self._function = function
        # Those that are only arguments are made anew for each call.
        others = [None if isinstance(arg, torch.Tensor) else objects.spell(arg) for arg in args]
        inputs = Inputs([arg for arg in args if not objects.knows(arg)])
        spelled = [
            other or (objects.spell(arg) if objects.knows(arg) else str(inputs.name_of(arg)))
            for arg, other in zip(args, others)
        ]
        leaves = objects.leaves() if torch.is_grad_enabled() else []
        lines = [*edits, *tensor_lines(inputs, "v"), *leaves, *_modes(), f"return [{', '.join(spelled)}]"]
        self._steps.append({"call": "\n".join(lines)})

    def _split(self, eager: Invocation) -> tuple[list[str], str, list[Any]]:
        """The function's parameters and statements, and this call's arguments."""
        function, args, kwargs = eager
        if isinstance(function, types.MethodType) and code.is_own(function.__func__):
            args, function = (function.__self__, *args), function.__func__
        if isinstance(function, types.FunctionType) and code.is_own(function):
            signature = inspect.signature(function, follow_wrapped=False)
            is_plain = all(
                p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in signature.parameters.values()
            )
            with contextlib.suppress(TypeError):
                bound = signature.bind(*args, **kwargs)
                bound.apply_defaults()
                if is_plain and "super" not in function.__code__.co_names:
                    return (*self._objects.function_body(function), list(bound.arguments.values()))
        names = [f"given{i}" for i in range(len(args) + len(kwargs))]
        owner = type(function) if isinstance(function, torch.nn.Module) else function
        keywords = (
            f"{self._objects.translator.keyword(key, owner)}={name}"
            for key, name in zip(kwargs, names[len(args) :])
        )
        call = f"return {self._objects.spell(function)}({', '.join([*names[: len(args)], *keywords])})"
        return names, call, [*args, *kwargs.values()]


def _modes() -> list[str]:
    lines = [f"torch.set_default_dtype({torch.get_default_dtype()})"] * (
        torch.get_default_dtype() != torch.float32
    )
    if torch.is_inference_mode_enabled():
        lines.append("dvg.around(torch.inference_mode())")
    elif not torch.is_grad_enabled():
        lines.append("dvg.around(torch.no_grad())")
    for device in ("cpu", "cuda") if hasattr(torch, "get_autocast_dtype") else ():
        if torch.is_autocast_enabled(device):
            lines.append(f"dvg.around(torch.autocast('{device}', dtype={torch.get_autocast_dtype(device)}))")
    return lines


def _users_line() -> str:
    frame: Any = sys._getframe()
    while frame.f_back is not None and frame.f_globals.get("__name__") != "__main__":
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"
