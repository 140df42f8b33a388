"""The ways to deploy a model, and what can be observed of a deployed one: its results' values, in order."""

from __future__ import annotations

import importlib
import os
import sys
import tempfile
from typing import Any, Callable, NamedTuple

import torch
from torch.utils import _pytree as pytree

from ..observe import Observer
from .effects import Side


class Route(NamedTuple):
    deploy: Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]

    def run(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        module = function if isinstance(function, torch.nn.Module) else _Calling(function)
        return self.deploy(module, args, kwargs)(*args, **kwargs)


class _Calling(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *args: Any) -> Any:
        return self.function(*args)


def _exported(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return torch.export.export(module, args, kwargs).module()


def _packaged(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    inductor = importlib.import_module("torch._inductor")
    with tempfile.TemporaryDirectory() as folder:
        program, path = torch.export.export(module, args, kwargs), os.path.join(folder, "piece.pt2")
        return inductor.aoti_load_package(inductor.aoti_compile_and_package(program, package_path=path))


def _converted(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return torch.onnx.export(module, args, kwargs=kwargs, dynamo=True, verbose=False)


ROUTES = {"export": Route(_exported), "aoti": Route(_packaged), "onnxruntime": Route(_converted)}


def leaves(value: Any) -> list[Any]:
    return list(pytree.tree_flatten(value)[0])


def observe_results(result: Any, state: dict[str, Any]) -> Side:
    """ONNX has no containers, None, Python numbers or complex ones, so no route is held to those."""
    observer, unseen = Observer(), []
    numpy = sys.modules.get("numpy")
    for i, leaf in enumerate(leaf for leaf in leaves(result) if leaf is not None):
        if numpy and isinstance(leaf, (numpy.ndarray, numpy.generic)):
            leaf = torch.from_numpy(numpy.array(leaf))
        if not isinstance(leaf, (torch.Tensor, int, float)):
            unseen.append(f"out{i} is a {type(leaf).__name__}, which a deployed model cannot return")
            continue
        tensor = torch.as_tensor(leaf).detach().clone()
        observer.add(f"out{i}", "output", torch.view_as_real(tensor) if tensor.is_complex() else tensor)
    for name, tensor in state.items():
        observer.add(name, "state", tensor.detach().clone())
    return Side(observer.observations, unseen=tuple(unseen))
