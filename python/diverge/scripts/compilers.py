"""Compiles a part of a call as the script compiled the whole, or in a way that differs in one respect."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
from typing import Any, Callable, Iterator, NamedTuple
from unittest import mock

import torch

from ..channel import Json
from . import deployed
from .pieces import define
from .recording import literal


class Compiler(NamedTuple):
    backend: Any  # as torch._dynamo.optimize takes it, or the name of one of deployed.ROUTES
    dynamic: bool | None = None
    fullgraph: bool = False

    @staticmethod
    def of(options: dict[str, Any]) -> Compiler:
        return Compiler(
            options.get("backend", "inductor"), options.get("dynamic"), bool(options.get("nopython"))
        )

    @property
    def name(self) -> str:
        backend = self.backend
        return backend if isinstance(backend, str) else str(_name_of(backend))

    def varied(self, variation: Json) -> Compiler:
        return Compiler(
            variation.get("backend", self.backend), variation.get("dynamic", self.dynamic), self.fullgraph
        )

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Nothing that was compiled before is used again."""
        if isinstance(self.backend, str) and self.backend in deployed.ROUTES:
            return functools.partial(deployed.ROUTES[self.backend].run, function)
        backend = torch._dynamo.lookup_backend(self.backend)

        def fresh(graph: Any, inputs: Any, **options: Any) -> Any:
            return backend(graph, inputs, **options)

        compiled: Callable[..., Any] = torch._dynamo.optimize(
            fresh, nopython=self.fullgraph, dynamic=self.dynamic
        )(fresh_caller(function))
        return compiled

    def spelling(self) -> str:
        """Python that compiles `fn`, or nothing if that takes code of the script's."""
        if isinstance(self.backend, str) and self.backend in deployed.ROUTES:
            return ""
        if self.name not in torch._dynamo.list_backends(exclude_tags=()):
            return ""
        arguments = ["fn"] + [f"backend={self.name!r}"] * (self.name != "inductor")
        arguments += [f"dynamic={self.dynamic}"] * (self.dynamic is not None)
        options = getattr(self.backend, "config", {})
        arguments += [f"options={options}"] * (bool(options) and all(map(literal, options.values())))
        return f"torch.compile({', '.join(arguments)})"


def fresh_caller(function: Callable[..., Any]) -> Callable[..., Any]:
    return define("def fn(*args, **kwargs): return callee(*args, **kwargs)", {"callee": function})


@contextlib.contextmanager
def switched(module: str, name: str, value: str) -> Iterator[None]:
    """Makes a setting, or for a value of "..." skips a function. Raises if this release lacks it."""
    owner = importlib.import_module(module)
    with contextlib.ExitStack() as stack:
        if value == "...":
            stack.enter_context(mock.patch.object(owner, name, lambda *args, **kwargs: None))
        else:
            stack.enter_context(owner.patch({name: ast.literal_eval(value)}))
        # Their keys know nothing of a function that is skipped.
        for config, cache in (("_inductor", "fx_graph_cache"), ("_functorch", "enable_autograd_cache")):
            if hasattr(settings := importlib.import_module(f"torch.{config}.config"), cache):
                stack.enter_context(settings.patch({cache: False}))
        yield


@contextlib.contextmanager
def left_uncompiled(cls: type) -> Iterator[None]:
    with mock.patch.object(cls, "forward", torch.compiler.disable(cls.forward)):  # type: ignore[attr-defined]
        yield


def _name_of(backend: Any) -> Any:
    return getattr(backend, "compiler_name", None) or getattr(backend, "__name__", type(backend).__name__)
