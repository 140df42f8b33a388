"""Everything that a call can reach, as it was before the call: arguments, modules, closures and globals.

A rehearsal runs the function eagerly on that state and leaves no trace. Tensors are replaced by copies, in
place, in whatever holds them, and every holder gets its contents back afterwards.
"""

from __future__ import annotations

import array
import contextlib
import copy
import functools
import io
import itertools
import os
import types
from collections import deque
from typing import Any, Callable, Iterator, NamedTuple

import torch

from . import holders
from .ambient import Ambient
from .copies import Copier, is_ready
from .holders import Contents, Holder
from .ownership import is_users, is_users_class, is_users_module

ATOMS = (type(None), bool, int, float, complex, str, bytes, torch.dtype, torch.device, torch.Size)


class Invocation(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def run(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    def named_arguments(self) -> list[tuple[str, Any]]:
        return [*((f"in{i}", arg) for i, arg in enumerate(self.args)), *self.kwargs.items()]


class Place(NamedTuple):
    name: str  # of the object, for reports
    holder: Holder
    contents: Contents
    observed: bool  # the function itself reaches it, and not only a hook or the body of a custom op
    is_users: bool  # so its private attributes are no library's bookkeeping


class Rehearsal(NamedTuple):
    invocation: Invocation
    tensors: list[Any]  # the counterpart of each of Snapshot.tensors
    leaves: list[Any]  # where the gradient of each ends up
    copies: dict[int, Any]  # by the id of each original that was copied
    is_eager: bool = True

    def counterpart(self, original: Any) -> Any:
        return self.copies.get(id(original), original)


def names_in(code: types.CodeType) -> list[str]:
    inner = [
        name
        for constant in code.co_consts
        if isinstance(constant, types.CodeType)
        for name in names_in(constant)
    ]
    return list(dict.fromkeys([*code.co_names, *inner]))


class Snapshot:
    def __init__(self, invocation: Invocation, bystanders: list[Any]) -> None:
        """`bystanders` are functions that the call may run without naming them."""
        self.invocation = invocation
        self.places: list[Place] = []
        self.tensors: list[Any] = []
        self.names: list[str] = []  # of the tensors that the function itself reaches, which come first
        self.obstacle = ""  # why a rehearsal would not stand for the eager call
        self.buffers: list[tuple[str, Any]] = []  # arrays and iterators that the function itself reaches
        self.watched: dict[tuple[int, Any], None] = {}  # the places and keys that some run has changed
        self.draws_in_python = False
        self._seen: dict[int, tuple[str, Any]] = {}
        self._others: list[Any] = []  # arrays and iterators, which are copied too
        self._walk([*invocation.named_arguments(), ("", invocation.function)], observed=True)
        self._walk([("", bystander) for bystander in bystanders], observed=False)
        reached = self.tensors[: len(self.names)]
        self.has_only_leaves = all(t.is_leaf or (t._base is not None and t._base.is_leaf) for t in reached)
        self.frozen = _copy_all(self.tensors + self._others, Copier())
        self.lends = True  # rehearsals borrow the memory of `frozen`
        self.size = sum(t.numel() * t.element_size() for t in self.tensors if is_ready(t))
        self.modules = [value for _, value in self._seen.values() if _is_model(value)]
        self.ambient = Ambient()

    def name_of(self, value: Any) -> str | None:
        """None for what was not there before the call."""
        return self._seen[id(value)][0] if id(value) in self._seen else None

    def real(self) -> Rehearsal:
        """Stands for the script's own call, on the originals."""
        return Rehearsal(self.invocation, self.tensors, [], {}, is_eager=False)

    @contextlib.contextmanager
    def rehearsal(self) -> Iterator[Rehearsal]:
        copier = Copier(borrows=self.lends)
        copies = _copy_all(self.frozen, copier)
        tensors = copies[: len(self.tensors)]
        replacements = dict(zip(map(id, self.tensors + self._others), copies))
        current, ambient = [place.holder.read() for place in self.places], Ambient()
        try:
            for place in self.places:
                items = place.contents.items()
                _put(place.holder, {_swap(k, replacements): _swap(v, replacements) for k, v in items})
            self.ambient.restore()
            function, args, kwargs = self.invocation
            kwargs = {name: _swap(value, replacements) for name, value in kwargs.items()}
            invocation = Invocation(_swap(function, replacements), _swap(args, replacements), kwargs)
            with contextlib.redirect_stdout(io.StringIO()):
                yield Rehearsal(
                    invocation, tensors, [copier.leaf(tensor) for tensor in tensors], replacements
                )
        finally:
            for place, contents in zip(self.places, current):
                _put(place.holder, contents)
            ambient.restore()

    def _walk(self, roots: list[tuple[str, Any]], observed: bool) -> None:
        """Breadth first, so that each thing gets its shortest name."""
        pending = deque(roots)
        while pending:
            name, value = pending.popleft()
            if isinstance(value, ATOMS) or id(value) in self._seen:
                continue
            self._seen[id(value)] = name, value
            found, parts = self._inspect(name, value, observed)
            pending.extend(parts)
            for prefix, holder in found:
                is_own = is_users_class(type(value)) or isinstance(value, (type, types.FunctionType, dict))
                place = Place(prefix, holder, holder.read(), observed and not _is_context(value), is_own)
                self.places.append(place)
                pending.extend((child_name(prefix, key), child) for key, child in place.contents.items())
                pending.extend((prefix, key) for key in place.contents)

    def _inspect(
        self, name: str, value: Any, observed: bool
    ) -> tuple[list[tuple[str, Holder]], list[tuple[str, Any]]]:
        """The value's holders, and what else it refers to."""
        if isinstance(value, torch.Tensor):
            self.tensors.append(value)
            self.names += [name] * observed
            return [], [(f"{name}.base", value._base), (name, value._backward_hooks)] if is_ready(
                value
            ) else []
        if isinstance(value, types.FunctionType):
            return self._inspect_function(value, observed)
        if isinstance(value, types.MethodType):
            return [], [(name or "self", value.__self__), ("", value.__func__)]
        if isinstance(value, types.BuiltinMethodType):
            return [], [(name or "self", value.__self__)]
        if isinstance(value, (staticmethod, classmethod, property)):
            return [], [("", getattr(value, "__func__", None)), ("", getattr(value, "fget", None))]
        if isinstance(value, functools.partial):
            return [], [("", value.func), (name, value.args), (name, value.keywords)]
        if isinstance(value, type):
            return _inspect_class(value)
        if is_buffer(value) or _is_copyable_iterator(value):
            self._others.append(value)
            self.buffers += [(name, value)] * observed
            return [], []
        if _is_iterator(value) and observed:
            sort = "a generator" if isinstance(value, types.GeneratorType) else "an iterator"
            self.obstacle = f"{name} is {sort}, which cannot be copied"
        items = enumerate(value) if isinstance(value, (tuple, frozenset)) else ()
        parts = [("", type(value)), *((child_name(name, i), item) for i, item in items)]
        return [(name or "self", holder) for holder in holders.holders_of(value)], parts

    def _inspect_function(
        self, function: types.FunctionType, observed: bool
    ) -> tuple[list[tuple[str, Holder]], list[tuple[str, Any]]]:
        code = function.__code__
        if hasattr(function, "_torchdynamo_orig_callable") and not is_users(code):
            return [], [("", function._torchdynamo_orig_callable)]
        cells = zip(code.co_freevars, function.__closure__ or ())
        # Dynamo calls a stock module from a function of its own, whose name for it means nothing to the user.
        if code.co_filename.endswith(os.path.join("_dynamo", "external_utils.py")):
            cells = zip(itertools.repeat(""), function.__closure__ or ())
        found = [(name, holders.attributes(cell, ["cell_contents"])) for name, cell in cells]
        if is_users(code):
            names = names_in(code)
            if observed and getattr(function, "_dynamo_marked_constant", False):
                self.obstacle = f"the compiler is told to assume that {code.co_name} gives a constant"
            found.append(("", holders.mapping(function.__globals__, names)))
            found += [(m.__name__, holders.mapping(vars(m), names)) for m in _named_modules(function, names)]
            found.append((code.co_name, holders.mapping(vars(function))))
            found.append((code.co_name, holders.attributes(function, ["__defaults__", "__kwdefaults__"])))
        return found, []


def child_name(parent: str, key: Any) -> str:
    """Leaves out the steps that the user did not write."""
    unwritten = ("cell_contents", "_parameters", "_buffers", "_modules", "_orig_mod")
    if not isinstance(key, (str, int)) or key in unwritten:
        return parent
    return f"{parent}.{key}" if parent else str(key)


def _named_modules(function: types.FunctionType, names: list[str]) -> list[types.ModuleType]:
    """The user's modules that the function can reach by these names, as in `package.module.counter`."""
    modules: list[types.ModuleType] = []
    namespaces = [function.__globals__]
    while namespaces:
        for value in map(namespaces.pop().get, names):
            if isinstance(value, types.ModuleType) and value not in modules and is_users_module(value):
                modules.append(value)
                namespaces.append(vars(value))
    return modules


def _is_model(value: Any) -> bool:
    """What torch.compile wraps around one would only lengthen each path."""
    return isinstance(value, torch.nn.Module) and "_orig_mod" not in vars(value).get("_modules", ())


def _inspect_class(cls: type) -> tuple[list[tuple[str, Holder]], list[tuple[str, Any]]]:
    if not is_users_class(cls):
        return [], []
    data = [name for name, member in vars(cls).items() if name[:2] != "__" and not hasattr(member, "__get__")]
    methods = [member for member in vars(cls).values() if hasattr(member, "__get__")]
    return [(cls.__name__, holders.attributes(cls, data))], [
        ("", part) for part in (*methods, *cls.__bases__)
    ]


def is_buffer(value: Any) -> bool:
    return holders.is_array(value) or isinstance(value, (bytearray, array.array))


def _is_context(value: Any) -> bool:
    """PyTorch's context managers note in themselves what to restore, and a compiler keeps that elsewhere."""
    return hasattr(type(value), "__enter__") and type(value).__module__.startswith("torch.")


def _is_iterator(value: Any) -> bool:
    """One of Python's own, whose position cannot be seen."""
    return type(value).__module__ in ("builtins", "itertools") and hasattr(type(value), "__next__")


def _is_copyable_iterator(value: Any) -> bool:
    return type(value).__module__ == "builtins" and type(value).__name__.endswith("iterator")


def _copy_all(values: list[Any], copier: Copier) -> list[Any]:
    return [copier.copy(value) if isinstance(value, torch.Tensor) else copy.copy(value) for value in values]


def _put(holder: Holder, contents: Contents) -> None:
    if not holders.same_contents(holder.read(), contents):
        holder.write(contents)


def _swap(value: Any, replacements: dict[int, Any]) -> Any:
    """Immutable containers are rebuilt around the copies. Mutable ones are places of their own."""
    if id(value) in replacements:
        return replacements[id(value)]
    if isinstance(value, tuple):
        items = [_swap(item, replacements) for item in value]
        if any(new is not old for new, old in zip(items, value)):
            return getattr(type(value), "_make", type(value))(items)
    if isinstance(value, functools.partial):
        args = _swap(value.args, replacements)
        if args is not value.args:
            keywords = {name: _swap(item, replacements) for name, item in value.keywords.items()}
            return functools.partial(value.func, *args, **keywords)
    if isinstance(value, types.BuiltinMethodType) and id(value.__self__) in replacements:
        return getattr(replacements[id(value.__self__)], value.__name__)
    return value
