"""The modules that a call runs: their dotted paths, and each one's first call with what it was given."""

from __future__ import annotations

import contextlib
import gc
import inspect
import types
from typing import Any, Iterator, NamedTuple

import torch

from ..channel import Json
from .recording import is_foreign
from .snapshot import Invocation, Snapshot


class Layer(NamedTuple):
    module: Any
    parent: int  # the layer that calls it, or -1


class Paths:
    """A path is from the largest model that holds the module, since the script may compile only a part."""

    def __init__(self) -> None:
        # `isinstance` would ask proxies for their class.
        modules = [each for each in gc.get_objects() if issubclass(type(each), torch.nn.Module)]
        modules = [each for each in modules if "_modules" in vars(each) and "_orig_mod" not in each._modules]
        trees = sorted((list(each.named_modules()) for each in modules), key=len)
        self._paths = {id(module): path for tree in trees for path, module in tree}

    def of(self, module: Any) -> str | None:
        if module is None:
            return None
        path = self._paths.get(id(module._modules.get("_orig_mod", module)), "")
        return ".".join(part for part in path.split(".") if part != "_orig_mod")


def layers_of(snapshot: Snapshot) -> list[Layer]:
    layers: dict[int, Layer] = {}
    running = [-1]

    def enter(module: Any, *_: Any) -> None:
        layers.setdefault(id(module), Layer(module, running[-1]))
        running.append(list(layers).index(id(module)))

    def leave(*_: Any) -> None:
        running.pop()

    with _rehearsed(snapshot):
        for module in snapshot.modules:
            if not isinstance(module, torch.jit.ScriptModule):
                module.register_forward_pre_hook(enter)
                module.register_forward_hook(leave)
    return list(layers.values())


def first_call(snapshot: Snapshot, module: Any) -> Snapshot:
    found: list[Snapshot] = []

    def capture(_: Any, args: Any, kwargs: Any) -> None:
        handle.remove()
        found.append(Snapshot(Invocation(module, args, kwargs), []))

    with _rehearsed(snapshot):
        handle = module.register_forward_pre_hook(capture, prepend=True, with_kwargs=True)
    return found[0]


def module_of(function: Any) -> Any:
    """The module that a compiled function is, or is a method of; else None."""
    function = _unwrapped(function)
    owner = getattr(function, "__self__", function)
    return owner if isinstance(owner, torch.nn.Module) else None


def source_of(function: Any) -> Json:
    """Where it is defined, unless that is in PyTorch."""
    function = _unwrapped(function)
    if isinstance(function, torch.nn.Module) or getattr(function, "__name__", "").endswith("_call_impl"):
        function = module_of(function).forward
    code = getattr(inspect.unwrap(function), "__code__", None)
    known = isinstance(code, types.CodeType) and is_foreign(code.co_filename)
    return {"file": code.co_filename, "line": code.co_firstlineno} if known and code else {}


def _unwrapped(function: Any) -> Any:
    """Dynamo puts a frame of its own around PyTorch's modules."""
    if isinstance(function, types.FunctionType) and not is_foreign(function.__code__.co_filename):
        return inspect.getclosurevars(function).nonlocals.get("fn", function)
    return function


@contextlib.contextmanager
def _rehearsed(snapshot: Snapshot) -> Iterator[None]:
    """Runs the call after the body. The rehearsal's end takes off the hooks that the body puts on."""
    with snapshot.rehearsal() as rehearsal:
        yield
        with contextlib.suppress(Exception):  # the judge knows of it
            rehearsal.invocation.run()
