"""What a call of a script did, as observations: its result, and the state that it can reach afterwards."""

from __future__ import annotations

import sys
from typing import Any, Iterable, Iterator, Mapping

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ..observe import Observation, Observer, address, components, flatten
from .copies import is_ready, tangent_of
from .holders import is_array
from .snapshot import Snapshot, child_name

_MAX_DEPTH = 8
_SCALARS = (bool, int, float, complex, str, torch.dtype, torch.Size)


def outputs_of(result: Any) -> list[Any]:
    """The result as plain containers of tensors and scalars, one item for each output."""
    plain = _plain(result, 0)
    return list(plain) if isinstance(result, (tuple, list)) else [plain]


def output_tensors(result: Any) -> dict[str, Any]:
    leaves = (leaf for i, output in enumerate(outputs_of(result)) for leaf in flatten(f"out{i}", output))
    return {name: leaf for name, leaf in leaves if isinstance(leaf, torch.Tensor)}


def storages_of(tensors: Iterable[Any]) -> set[Any]:
    parts = [part for tensor in tensors if is_ready(tensor) for _, part in components(tensor)]
    return {StorageWeakRef(part.untyped_storage()) for part in parts if address(part)}


def observe_call(snapshot: Snapshot, tensors: list[Any], result: Any, earlier: set[Any]) -> list[Observation]:
    """`tensors` stand for the snapshot's on this side, and `earlier` are the storages of earlier results."""
    observer = Observer()
    observer.add_outputs(outputs_of(result))
    observer.add("type of the result", "output", _structure(result, 0))
    out_of_reach = earlier - storages_of(tensors)
    for name, output in output_tensors(result).items():
        observer.add(f"{name}.tangent", "output", tangent_of(output))
        observer.add(f"{name} reuses an earlier result", "output", bool(storages_of([output]) & out_of_reach))
    named = [(name, tensor) for name, tensor in zip(snapshot.names, tensors) if is_ready(tensor)]
    for name, tensor in named:
        observer.add(name, "input", tensor)
    # The copy of a tensor with a history does not pass gradients on to the original's leaves.
    if snapshot.has_only_leaves:
        for name, tensor in named:
            if tensor.requires_grad and tensor.is_leaf:
                observer.add_gradient(f"{name}.grad", tensor, tensor.grad)
    known = set(map(id, tensors))
    for name, value in _state(snapshot):
        if id(value) not in known:
            observer.add(name, "input", value)
    observer.add("grad mode", "input", torch.is_grad_enabled())
    return _uniquely_named(observer.observations)


def _state(snapshot: Snapshot) -> Iterator[tuple[str, Any]]:
    """The tensors and scalars that the places hold now."""
    for place in snapshot.places:
        if not place.observed:
            continue
        contents = place.holder.read()
        if all(isinstance(key, int) for key in contents) and place.name:
            yield f"len({place.name})", len(contents)
        for key, value in contents.items():
            is_new = key not in place.contents
            if isinstance(key, (str, int)) and not (is_new and str(key).startswith("_")):
                name = child_name(place.name, key)
                if isinstance(value, _SCALARS) or (isinstance(value, torch.Tensor) and is_ready(value)):
                    yield name, value
                elif is_array(value) or (isinstance(value, (list, tuple, dict)) and is_new):
                    yield name, _plain(value, 0)


def _uniquely_named(observations: list[Observation]) -> list[Observation]:
    """Two things may go by one name, such as a global and a closure's variable."""
    counts: dict[str, int] = {}
    for observation in observations:
        name = observation.record["name"]
        counts[name] = counts.get(name, 0) + 1
        if counts[name] > 1:
            observation.record["name"] = f"{name}#{counts[name]}"
    return observations


def _plain(value: Any, depth: int) -> Any:
    numpy = sys.modules.get("numpy")
    if isinstance(value, torch.Tensor) or depth == _MAX_DEPTH:
        return value
    if numpy is not None and isinstance(value, (numpy.ndarray, numpy.generic)):
        try:
            return torch.from_numpy(numpy.array(value, order="C"))
        except TypeError:
            return None
    if isinstance(value, (list, tuple)):
        return [_plain(item, depth + 1) for item in value]
    if isinstance(value, Mapping):
        return {key: _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, (set, frozenset)):
        return sorted(repr(item) for item in value if isinstance(item, _SCALARS))
    if type(value).__module__ == "__main__" and hasattr(value, "__dict__") and not callable(value):
        return _plain({key: item for key, item in vars(value).items() if key[:1] != "_"}, depth + 1)
    return value


def _structure(value: Any, depth: int) -> str:
    """The classes of the containers, and the order of their keys."""
    if depth < _MAX_DEPTH and isinstance(value, (list, tuple)):
        return f"{type(value).__name__}({','.join(_structure(item, depth + 1) for item in value)})"
    if depth < _MAX_DEPTH and isinstance(value, dict):
        items = (
            f"{key if isinstance(key, _SCALARS) else ''}:{_structure(item, depth + 1)}"
            for key, item in value.items()
        )
        return f"{type(value).__name__}({','.join(items)})"
    return ""
