"""What a call of a script did, as observations: its result, the state that it can reach, and the modes."""

from __future__ import annotations

import operator
import random
from typing import Any, Iterable, Iterator, NamedTuple

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ..channel import Json
from ..observe import Observation, Observer, components, has_memory
from . import ambient
from .copies import is_ready, tangent_of
from .snapshot import Place, Rehearsal, Snapshot, child_name, is_buffer
from .values import Describer, Leaf, key_text, text_of
from .weights import Weight, is_weight, observe_weights

# Among the watched keys of a place, this one stands for all of them and their order.
_KEYS = ...
_ABSENT = object()


class Side(NamedTuple):
    """One run of one step."""

    observations: list[Observation]
    failure: Json | None = None
    unseen: tuple[str, ...] = ()  # why something could not be observed


def output_tensors(result: Any, snapshot: Snapshot) -> dict[str, Any]:
    return _tensors(Describer(snapshot.name_of).result(result))


def stored_tensors(snapshot: Snapshot, run: Rehearsal) -> dict[str, Any]:
    """Those that the call has left in variables, attributes and containers."""
    return _tensors(_state(snapshot, run, Describer(snapshot.name_of)))


def storages_of(tensors: Iterable[Any]) -> set[Any]:
    parts = [part for tensor in tensors if is_ready(tensor) for _, part in components(tensor)]
    return {StorageWeakRef(part.untyped_storage()) for part in parts if has_memory(part) and part.numel()}


def observe_modes(observer: Observer | None = None) -> list[Observation]:
    observer = observer or Observer()
    for name, value in ambient.modes():
        observer.add(name, "mode", str(value))
    return observer.observations


def observe_call(snapshot: Snapshot, run: Rehearsal, result: Any, earlier: set[Any]) -> Side:
    """`earlier` are the storages of earlier results. Of the state, this observes what has changed in this run
    or in any before it."""
    observer, describer = Observer(), Describer(snapshot.name_of)
    outputs = list(describer.result(result))
    unseen = list(describer.opaque)
    for name, leaf in outputs:
        observer.add(name, "output", leaf)
    out_of_reach = earlier - storages_of(run.tensors)
    for name, output in _tensors(outputs).items():
        observer.add(f"{name}.tangent", "output", tangent_of(output))
        observer.add(f"{name} reuses an earlier result", "output", bool(storages_of([output]) & out_of_reach))

    reached = [Weight(*row) for row in zip(snapshot.names, run.tensors, snapshot.frozen) if is_ready(row[1])]
    named = [(name, tensor) for name, tensor, before in reached if not is_weight(before)]
    for name, tensor in named:
        observer.add(name, "input", tensor)
    # The copy of a tensor with a history does not pass gradients on to the original's leaves.
    if snapshot.has_only_leaves:
        for name, tensor in named:
            if tensor.requires_grad and tensor.is_leaf:
                observer.add_gradient(f"{name}.grad", tensor, tensor.grad)
    for name, original in snapshot.buffers:
        value = run.counterpart(original)
        for path, leaf in describer.leaves(name, value if is_buffer(value) else operator.length_hint(value)):
            observer.add(path, "state", leaf)
    for name, leaf in _state(snapshot, run, describer):
        observer.add(name, "state", leaf)

    observe_weights(observer, [each for each in reached if is_weight(each.before)], snapshot.has_only_leaves)
    observe_modes(observer)
    if run.is_eager and random.getstate() != snapshot.ambient.python_stream:
        snapshot.draws_in_python = True
    if snapshot.draws_in_python:
        observer.add("the state of Python's random", "state", text_of(random.getstate())[:8])
    return Side(_uniquely_named(observer.observations), unseen=(*unseen, *observer.unread))


def _tensors(leaves: Iterable[Leaf]) -> dict[str, Any]:
    return {name: leaf for name, leaf in leaves if isinstance(leaf, torch.Tensor)}


def _state(snapshot: Snapshot, run: Rehearsal, describer: Describer) -> Iterator[Leaf]:
    originals = {id(copy): snapshot.name_of(tensor) for tensor, copy in zip(snapshot.tensors, run.tensors)}

    def slots(contents: dict[Any, Any], name_of: Any) -> dict[Any, Any]:
        """With each tensor among the keys told by its name."""
        return {
            name_of(key) if isinstance(key, torch.Tensor) else key: value for key, value in contents.items()
        }

    now = {}
    for number, place in enumerate(snapshot.places):
        if place.observed:
            now[number] = slots(place.holder.read(), lambda key: originals.get(id(key)))
            for key in _changes(place, slots(place.contents, snapshot.name_of), now[number], run):
                snapshot.watched[number, key] = None
    for number, key in snapshot.watched:
        place, contents = snapshot.places[number], now[number]
        if key is not _KEYS:
            value, name = contents.get(key, _ABSENT), child_name(place.name, key)
            yield from [(name, "nothing")] if value is _ABSENT else describer.leaves(name, value)
        elif place.holder.kind == "members":
            yield from describer.leaves(place.name, frozenset(contents.values()))
        elif place.holder.kind == "stream":
            yield f"the state of {place.name}", text_of(contents[""].state)[:8]
        elif all(isinstance(each, int) for each in contents):
            yield f"len({place.name})", len(contents)
        else:
            yield f"the keys of {place.name}", text_of(list(map(key_text, contents)))


def _changes(place: Place, before: dict[Any, Any], after: dict[Any, Any], run: Rehearsal) -> Iterator[Any]:
    kind = place.holder.kind
    if kind == "stream":
        # A compiler is free to draw less from a torch.Generator, or from NumPy's.
        if isinstance(after[""].state, tuple) and after[""].state != before[""].state:
            yield _KEYS
        return
    changed = [
        key
        for key in {**before, **after}
        if after.get(key, _ABSENT) is not run.counterpart(before.get(key, _ABSENT))
    ]
    if (kind == "members" and changed) or (kind == "items" and list(before) != list(after)):
        yield _KEYS
    for key in changed if kind != "members" else ():
        value = after.get(key)
        # Hooks are kept under serial numbers.
        is_hook = isinstance(key, int) and key not in before and callable(value)
        # The compiler leaves private notes of its own on what it has seen.
        is_private = kind == "attributes" and key not in before and key.startswith("_")
        is_note = is_private and not (run.is_eager and (place.is_users or isinstance(value, torch.Tensor)))
        if key_text(key) and not is_hook and not is_note:
            yield key


def _uniquely_named(observations: list[Observation]) -> list[Observation]:
    """Two things may go by one name, such as a global and a closure's variable."""
    counts: dict[str, int] = {}
    for observation in observations:
        name = observation.record["name"]
        counts[name] = counts.get(name, 0) + 1
        if counts[name] > 1:
            observation.record["name"] = f"{name}#{counts[name]}"
    return observations
