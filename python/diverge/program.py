"""A program as the C++ side describes it, and its steps run with one function: eager or compiled."""

from __future__ import annotations

import linecache
import os
import traceback
from typing import Any, Callable, Iterator, NamedTuple

import torch

from . import failures, observe
from .channel import Json, Message

Function = Callable[..., Any]

# An operator can be defined only once in a process, so modules that define some are kept.
_modules_with_ops: dict[str, dict[str, Any]] = {}


class Call(NamedTuple):
    args: list[Any]
    leaves: list[Any]  # the tensors whose gradients a backward step observes
    outputs: list[Any]


class Program:
    """Loading raises whatever PyTorch raises about the program's custom ops."""

    def __init__(self, description: Json) -> None:
        self.description = description
        self.namespace = _load(description["source"], description["library"], description["defines_ops"])
        self.function: Function = self.namespace["fn"]

    def setup(self, call: int) -> Call:
        """Fresh arguments for a call, which has no outputs yet."""
        args, leaves = self.namespace[f"call{call}"]()
        return Call(args, leaves, [])

    def run(self, function: Function, restart: Callable[[], None] | None = None) -> Iterator[Message]:
        """Runs one step for each message that is asked for. `restart` is given for the compiled side."""
        calls: list[Call | None] = []
        written: set[int] = set()
        for step in self.description["steps"]:
            try:
                message = self._step(step, calls, function, restart)
            except Exception as error:
                failure = self._describe(error, compiled=restart is not None)
                if restart is not None and step["kind"] == "backward":
                    failures.charge_own_write(failure, written_since=step["call"] in written)
                message = Message({"failure": failure})
            if step["kind"] == "write":
                written.add(step["call"])
            _end_if_device_is_lost()
            yield message

    def _describe(self, error: Exception, compiled: bool) -> Json:
        """With the operator namespace that exported scripts use, so that a symptom survives shrinking."""
        failure = failures.describe(error, compiled)
        for text in ("message", "log"):
            failure[text] = failure[text].replace(self.description["library"], "repro")
        return failure

    def _step(
        self, step: Json, calls: list[Call | None], function: Function, restart: Callable[[], None] | None
    ) -> Message:
        if step["kind"] == "restart":
            if restart is not None:
                restart()
            return Message({})
        if step["kind"] == "call":
            calls.append(None)
            fresh = self.setup(len(calls) - 1)
            fresh.outputs.extend(_as_list(function(*fresh.args)))
            calls[-1] = fresh
            return observe.call(fresh.args, fresh.outputs)
        call = calls[step["call"]]
        if call is None:
            return Message({})
        if step["kind"] == "backward":
            return observe.gradients(call.leaves, _differentiate(call, step["cotangent"], step["seed"]))
        _add_one((call.args if step["side"] == "input" else call.outputs)[step["index"]])
        return observe.call(call.args, call.outputs)


def _load(source: str, library: str, defines_ops: bool) -> dict[str, Any]:
    if library in _modules_with_ops:
        return _modules_with_ops[library]
    # Tracebacks and Dynamo read the source by its file name.
    file = f"<{library}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    namespace: dict[str, Any] = {"__name__": "__main__"}
    exec(compile(source, file, "exec", dont_inherit=True), namespace)
    if defines_ops:
        _modules_with_ops[library] = namespace
    return namespace


def _end_if_device_is_lost() -> None:
    """After a fault in a CUDA kernel every later call in this process fails, so that is a crash."""
    if torch.cuda.is_initialized():
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            traceback.print_exc()
            os.abort()


def _as_list(result: Any) -> list[Any]:
    if result is None:
        return []
    return list(result) if isinstance(result, (tuple, list)) else [result]


def _differentiate(call: Call, cotangent: str, seed: int) -> list[Any]:
    """A gradient or None for each leaf."""
    roots = {i: out for i, out in enumerate(call.outputs) if torch.is_tensor(out) and out.requires_grad}
    if not roots or not call.leaves:
        return [None] * len(call.leaves)
    cotangents = [_cotangent(out, cotangent, seed + i) for i, out in roots.items()]
    return list(torch.autograd.grad(list(roots.values()), call.leaves, cotangents, allow_unused=True))


def _cotangent(output: Any, kind: str, seed: int) -> Any:
    if kind == "ones":
        plain = torch.ones(output.shape, dtype=output.dtype, device=output.device)
    elif kind == "expanded":
        plain = torch.tensor(0.5, dtype=output.dtype, device=output.device).expand(output.shape)
    else:
        values = torch.randint(-8, 9, output.shape, generator=torch.manual_seed(seed)) / 4
        plain = values.to(output.device, output.dtype)
        if kind == "transposed":
            reverse = list(range(output.dim()))[::-1]
            plain = plain.permute(reverse).contiguous().permute(reverse)
    # The cotangent of a wrapper subclass is one too.
    if type(output) is torch.Tensor:
        return plain
    return type(output)(plain, _cotangent(output.b, kind, seed))


def _add_one(value: Any) -> None:
    if torch.is_tensor(value):
        with torch.no_grad():
            value.logical_not_() if value.dtype == torch.bool else value.add_(1)
