"""Any Python value as named leaves that the judge can compare: tensors, numbers and text."""

from __future__ import annotations

import collections
import collections.abc
import hashlib
import sys
import types
from typing import Any, Callable, Iterator, Mapping, Tuple

import torch

from . import holders
from .copies import is_ready
from .ownership import is_users_class
from .snapshot import is_buffer

Leaf = Tuple[str, Any]

_LONGEST_TEXT = 200


class Describer:
    """`name_of` knows the objects that were there before the call, which are told by their names."""

    def __init__(self, name_of: Callable[[Any], str | None] = lambda value: None) -> None:
        self.opaque: list[str] = []  # what could not be looked into
        self._name_of = name_of
        self._visited: dict[int, Leaf] = {}

    def result(self, result: Any) -> Iterator[Leaf]:
        """Each item of a sequence is an output."""
        is_sequence = isinstance(result, (tuple, list))
        for i, output in enumerate(result if is_sequence else [result]):
            yield from self.leaves(f"out{i}", output)
        if is_sequence:
            yield "the result", f"a {type(result).__name__} of {len(result)}"

    def leaves(self, name: str, value: Any) -> Iterator[Leaf]:
        numpy = sys.modules.get("numpy")
        if isinstance(value, torch.Tensor):
            yield name, value if is_ready(value) else "an uninitialized tensor"
            if type(value) is not torch.Tensor and not isinstance(value, torch.nn.Parameter):
                yield f"type of {name}", type(value).__name__
        elif numpy and isinstance(value, (numpy.ndarray, numpy.generic)) and value.dtype.kind in "biufc":
            yield name, torch.from_numpy(numpy.array(value, order="C", dtype=value.dtype.newbyteorder("=")))
        elif value is None or isinstance(value, (int, float, complex)):
            yield name, value
        elif is_buffer(value):
            yield name, text_of(value.tolist() if hasattr(value, "tolist") else value)
        elif isinstance(value, (str, bytes, range, torch.dtype, torch.device)):
            yield name, text_of(value)
        elif id(value) in self._visited:
            yield name, f"the same object as {self._visited[id(value)][0]}"
        else:
            if not isinstance(value, (tuple, frozenset)):
                self._visited[id(value)] = name, value
            yield from self._composite(name, value)

    def _composite(self, name: str, value: Any) -> Iterator[Leaf]:
        kind = type(value).__name__
        children: Mapping[Any, Any] = {}
        if isinstance(value, (list, tuple, collections.deque)):
            children, label = dict(enumerate(value)), f"a {kind} of {len(value)}"
        elif isinstance(value, (set, frozenset)):
            children, label = dict(enumerate(sorted(value, key=key_text))), f"a {kind} of {len(value)}"
        elif isinstance(value, collections.abc.Mapping):
            keys = [key if isinstance(key, str) else f"{key_text(key) or i}" for i, key in enumerate(value)]
            children, label = dict(zip(keys, value.values())), f"a {kind} with the keys {text_of(keys)}"
        elif (known := self._name_of(value)) is not None:
            label = f"the {kind} {known}".strip()
        elif isinstance(value, collections.abc.Iterator):
            label = self._give_up(name, "an iterator")
        elif isinstance(value, (types.FunctionType, types.MethodType)):
            label = self._give_up(name, "a function")
        elif (attributes := _attributes(value)) is not None:
            children, label = attributes, f"a {kind}"
        elif " at 0x" in repr(value):
            label = self._give_up(name, f"a {kind}")
        else:
            label = text_of(value)
        for key, child in children.items():
            yield from self.leaves(f"{name}.{key}", child)
        yield name, label

    def _give_up(self, name: str, what: str) -> str:
        self.opaque.append(f"{name} is {what}, which cannot be looked into")
        return what


def text_of(value: Any) -> str:
    """Two long texts still differ if the values do."""
    text = repr(value)
    if len(text) <= _LONGEST_TEXT:
        return text
    return f"{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]} {text[:_LONGEST_TEXT]}..."


def key_text(key: Any) -> str:
    """Empty for a key that has no spelling which is the same in two runs."""
    items = key if isinstance(key, tuple) else (key,)
    return "" if any(isinstance(item, torch.Tensor) for item in items) or " at 0x" in repr(key) else repr(key)


def _attributes(value: Any) -> dict[str, Any] | None:
    """None if it has none to go by. What a library keeps in private counts only where it is a tensor or holds
    some."""
    if type(value).__module__ == "torch.utils.hooks":  # a handle, which has a serial number
        return {}
    found = [holder.read() for holder in holders.holders_of(value) if holder.kind == "attributes"]
    if not found:
        return None
    is_own = is_users_class(type(value))
    return {
        key: child
        for contents in found
        for key, child in sorted(contents.items())
        if not key.startswith("__")
        and (is_own or not key.startswith("_") or isinstance(child, (torch.Tensor, list, tuple, dict)))
    }
