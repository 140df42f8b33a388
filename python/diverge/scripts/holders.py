"""The mutable Python objects through which a call can keep state, behind one interface: read the contents
as a dict, and put such a dict back."""

from __future__ import annotations

import collections
import contextlib
import random
import sys
import types
from typing import Any, Callable, Dict, NamedTuple

import torch

Contents = Dict[Any, Any]

# Their instances belong to the machinery around a program, not to its state.
_MACHINERY = (
    *("torch._", "torch.fx.graph.", "torch.fx.node.", "torch.library.", "torch.utils._config_module."),
    *("torch.distributed.", "torch.backends.", "torch.testing._internal.common", "torch.autograd.profiler."),
    *("logging.", "unittest.", "threading.", "typing.", "enum.", "_pytest.", "sympy.", "_io.", "builtins."),
    __name__.partition(".")[0] + ".",
)


class Holder(NamedTuple):
    read: Callable[[], Contents]
    write: Callable[[Contents], None]
    kind: str = "attributes"  # or "items", "members" of a set, or "stream" of random numbers


def is_array(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray)


def is_machinery(value: Any) -> bool:
    qualified = f"{type(value).__module__}.{type(value).__name__}"
    if isinstance(value, torch.nn.Module) or qualified.startswith("unittest.mock."):
        return False
    return qualified.startswith(_MACHINERY) or isinstance(value, (type, types.ModuleType))


def same_contents(a: Contents, b: Contents) -> bool:
    pairs = zip(a.items(), b.items())
    return len(a) == len(b) and all((k is j or _equal_keys(k, j)) and v is w for (k, v), (j, w) in pairs)


def _equal_keys(a: Any, b: Any) -> bool:
    return isinstance(a, (str, int)) and type(a) is type(b) and a == b


def holders_of(value: Any) -> list[Holder]:
    """For the items of a container, and for the attributes of an object."""
    holders = [holder for holder in [_items(value)] if holder is not None]
    if not is_machinery(value):
        if isinstance(getattr(value, "__dict__", None), dict):
            holders.append(mapping(vars(value)))
        slots = [
            name
            for cls in type(value).__mro__
            for name, member in vars(cls).items()
            if isinstance(member, types.MemberDescriptorType) and "__slots__" in vars(cls)
        ]
        # A lazy module changes its class on its first call.
        slots += ["__class__"] * isinstance(value, torch.nn.Module)
        if slots:
            holders.append(attributes(value, slots))
    return holders


def mapping(target: Any, keys: list[str] | None = None) -> Holder:
    """All of a dict, or only the given keys."""

    def read() -> Contents:
        return dict(target.items()) if keys is None else {key: target[key] for key in keys if key in target}

    def write(contents: Contents) -> None:
        # Some subclasses forbid changes, and the others keep their items as their base class does.
        base = collections.OrderedDict if isinstance(target, collections.OrderedDict) else dict
        if list(map(id, read())) != list(map(id, contents)):
            for key in read():
                base.__delitem__(target, key)
        for key, value in contents.items():
            base.__setitem__(target, key, value)

    return Holder(read, write)


def attributes(target: Any, names: list[str]) -> Holder:
    setter, deleter = (
        (setattr, delattr) if isinstance(target, type) else (object.__setattr__, object.__delattr__)
    )

    def read() -> Contents:
        contents = {}
        for name in names:
            with contextlib.suppress(AttributeError, ValueError):  # an empty slot or cell
                contents[name] = getattr(target, name)
        return contents

    def write(contents: Contents) -> None:
        for name in read().keys() - contents.keys():
            deleter(target, name)
        for name, value in contents.items():
            setter(target, name, value)

    return Holder(read, write)


def _items(value: Any) -> Holder | None:
    if isinstance(value, dict):
        return mapping(value)._replace(kind="items")
    if isinstance(value, (list, set, collections.deque)):
        base: Any = next(cls for cls in (list, set, collections.deque) if isinstance(value, cls))

        def refill(contents: Contents) -> None:
            base.clear(value)
            getattr(base, "update" if base is set else "extend")(value, contents.values())

        return Holder(lambda: dict(enumerate(value)), refill, "members" if base is set else "items")
    if isinstance(value, torch.Generator):
        return _stream(value.get_state, value.set_state)
    if isinstance(value, random.Random):
        return _stream(value.getstate, value.setstate)
    if numpy := sys.modules.get("numpy.random"):
        if isinstance(value, numpy.RandomState):
            return _stream(lambda: value.get_state(legacy=False), value.set_state)
        if isinstance(value, numpy.Generator):
            bits = value.bit_generator
            return _stream(lambda: bits.state, lambda state: setattr(bits, "state", state))
    return None


def _stream(read: Callable[[], Any], write: Callable[[Any], Any]) -> Holder:
    return Holder(lambda: {"": _Opaque(read())}, lambda saved: write(saved[""].state), "stream")


class _Opaque:
    """State that is saved and restored, but not copied."""

    def __init__(self, state: Any) -> None:
        self.state = state
