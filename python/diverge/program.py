"""A program's printed module, and its steps run with one function: eager or compiled."""

from __future__ import annotations

import contextlib
import linecache
import os
import traceback
from typing import Any, Callable, Iterator, Sequence, Tuple

import torch

from . import failures, holdings, observe
from .channel import Json, Message
from .scripts.ambient import Ambient

Function = Callable[..., Any]
Stream = Callable[[], Tuple[str, str]]

# An operator can be defined only once in a process, so modules that define some are kept.
_modules_with_ops: dict[str, dict[str, Any]] = {}


class Stop(BaseException):
    """Raised by the function or by `on_step`, it ends the run."""


class Seen:
    """What the module's `run` reports one step to."""

    def __init__(self, restart: Callable[[], None] | None, streams: Sequence[Stream]) -> None:
        self.message = Message({})
        self._streams = streams
        self.restart = restart or (lambda: None)

    def call(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        self.message = observe.call(inputs, [] if len(outputs) == 1 and outputs[0] is None else outputs)

    def held(self, leaves: Sequence[tuple[str, Any]]) -> None:
        self.message = observe.held([*leaves, *(stream() for stream in self._streams)])

    def gradients(self, leaves: Sequence[Any], grads: Sequence[Any]) -> None:
        self.message = observe.gradients(leaves, grads or [None] * len(leaves))


class Program:
    """Loading raises whatever PyTorch raises about the program's custom ops."""

    def __init__(self, description: Json) -> None:
        self.description = description
        self.namespace = _load(description["source"], description["library"], description["defines_ops"])
        self.function: Function = self.namespace["fn"]
        self.has_host_code = "seen.held(" in description["source"]
        # Only with this setting does PyTorch promise eager's random numbers.
        self.shares_random_numbers = any(
            each[1:3] == ["fallback_random", "True"] for each in description["settings"]
        )
        self._streams: list[Stream] = [holdings.python_stream] * ("random.seed(0)" in description["source"])
        if self.shares_random_numbers and "\n    torch.manual_seed(0)" in description["source"]:
            self._streams.append(holdings.torch_stream)

    def compile(self, function: Function) -> Function:
        namespace = {"fn": function}
        exec(self.description["compile"], namespace)
        return namespace["compiled"]

    def run(
        self,
        function: Function,
        on_step: Callable[[str, Message], None],
        restart: Callable[[], None] | None = None,
    ) -> None:
        """`on_step` gets each step's kind and outcome as it ends. `restart` is given for the compiled
        side."""
        failed: set[int] = set()
        written: set[int] = set()

        @contextlib.contextmanager
        def step(kind: str, call: int) -> Iterator[Seen]:
            seen = Seen(restart, self._streams)
            try:
                yield seen
            except Exception as error:
                if kind == "call" or call not in failed:
                    failure = self._describe(error, compiled=restart is not None)
                    if restart is not None and kind == "backward":
                        failures.charge_own_write(failure, written_since=call in written)
                    modes = observe.held(holdings.global_modes()).head if self.has_host_code else {}
                    seen.message = Message({"failure": failure, **modes})
                if kind == "call":
                    failed.add(call)
            if kind == "write":
                written.add(call)
            _end_if_device_is_lost()
            on_step(kind, seen.message)

        before = Ambient() if self.has_host_code else None
        try:
            self.namespace["run"](function, step)
        except Stop:
            pass
        except Exception as error:  # from making the state
            on_step("call", Message({"failure": {**self._describe(error, False), "kind": "limitation"}}))
        finally:
            if before is not None:
                before.restore()

    def messages(self, function: Function) -> list[Message]:
        """The outcomes of an eager run."""
        messages: list[Message] = []
        self.run(function, lambda _, message: messages.append(message))
        return messages

    def _describe(self, error: Exception, compiled: bool) -> Json:
        """With the operator namespace that exported scripts use, so that a symptom survives shrinking."""
        failure = failures.describe(error, compiled)
        for text in ("message", "log"):
            failure[text] = failure[text].replace(self.description["library"], "repro")
        return failure


def _load(source: str, library: str, defines_ops: bool) -> dict[str, Any]:
    if library in _modules_with_ops:
        return _modules_with_ops[library]
    # Tracebacks and Dynamo read the source by its file name.
    file = f"<{library}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    namespace: dict[str, Any] = {"__name__": "__main__", "holdings": holdings.holdings}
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
