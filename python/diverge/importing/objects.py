"""Python that makes a script's live objects again, and repeats what the script does to them between calls.

A module is made by its constructor, and so gets parameters of its own and none of the user's weights.
"""

from __future__ import annotations

import ast
import builtins
import collections
import functools
import math
import random
import re
import types
from typing import Any, Callable

import torch

from ..observe import DTYPES
from ..spelling import Inexpressible
from . import code
from .constructions import Construction, contents
from .inputs import Inputs

_PLAIN = (bool, int, float, str, type(None), torch.dtype, torch.device, torch.Size, range, slice)
_DTYPE = re.compile(rf"\b({'|'.join(DTYPES)})\b")


def tensor_lines(inputs: Inputs, prefix: str) -> list[str]:
    """The statements of a call's block, as Python."""
    lines = []
    for line in inputs.lines:
        line = re.sub(r"getitem\((\w+), (.*)\)$", r"\1\2", line)
        line = _DTYPE.sub(r"torch.\1", re.sub(r"\b(\w+)\(", r"dvg.\1(", line))
        lines.append(
            re.sub(r"\bv(\d+)", rf"{prefix}\1", re.sub(r"\binf\b", "1e999", line).replace("nan", "math.nan"))
        )
    return lines


class Objects:
    def __init__(self, made: dict[int, Construction]) -> None:
        self.translator = code.Translator()
        self.state: list[str] = []
        self._made = made
        self._places: dict[
            int, tuple[Any, str]
        ] = {}  # how each object is reached; it is kept, so its id is its own
        self._contents: dict[int, dict[tuple[str, Any], Any]] = {}  # what the program's copy of it holds
        self._variables: dict[tuple[int, str], tuple[str, Callable[[], Any], Any]] = {}
        self._serial = 0

    def knows(self, value: Any) -> bool:
        return id(value) in self._places

    def leaves(self) -> list[str]:
        """Statements that have a backward step differentiate with respect to what the state holds."""
        roots = [(value, place) for value, place in self._places.values() if place.isidentifier()]
        modules = [f"dvg.leaves({place})" for value, place in roots if isinstance(value, torch.nn.Module)]
        tensors = (
            place
            for value, place in roots
            if type(value) is torch.Tensor and value.requires_grad and value.is_leaf
        )
        return modules + [f"dvg.requires_grad({place})" for place in tensors]

    def spell(self, value: Any) -> str:
        """An expression. Whatever has an identity is made in the state, once."""
        if type(value) in _PLAIN:
            return self._plain(value)
        if id(value) in self._places:
            return self._places[id(value)][1]
        if path := code.library_path(value):
            return path
        if isinstance(value, tuple):
            items = "".join(f"{self.spell(item)}, " for item in value)
            return f"{self.spell(type(value))}({items})" if hasattr(value, "_fields") else f"({items})"
        if isinstance(value, types.MethodType):
            return f"{self.spell(value.__self__)}.{self.translator.renamed(value.__name__)}"
        if isinstance(value, type) and hasattr(value, "_fields") and "__annotations__" not in vars(value):
            fields = [self.translator.note_attribute(field) for field in value._fields]
            return self._hold(value, f"collections.namedtuple('Record', {fields})")
        if code.is_own(value):
            return self._define(
                value, code.definition_of(value), value, keeps_decorators=isinstance(value, type)
            )
        name = self._hold(value, self._constructor(value))
        self._adopt(value, name)
        self.state += self._edits_of(value)
        return name

    def function_body(self, function: Any) -> tuple[list[str], str]:
        """The names of the user's function's parameters, and its statements."""
        definition = self._translated(code.definition_of(function), function)
        body = (
            definition.body
            if isinstance(definition.body, list)
            else [ast.copy_location(ast.Return(definition.body), definition)]
        )
        return [each.arg for each in definition.args.args], self.translator.text(body, code.file_of(function))

    def edits(self) -> list[str]:
        """Statements for what the script has changed since `settle`."""
        lines = []
        for key, (name, read, known) in list(self._variables.items()):
            if not _same(read(), known):
                lines += [f"global {name}", f"{name} = {self.spell(read())}"]
                self._variables[key] = name, read, read()
        return lines + [line for value, _ in list(self._places.values()) for line in self._edits_of(value)]

    def settle(self) -> None:
        """After a call, whose own changes the program makes too."""
        self._variables = {key: (name, read, read()) for key, (name, read, _) in self._variables.items()}
        for value, place in list(self._places.values()):
            if id(value) in self._contents:
                self._contents[id(value)] = contents(value)
                self._adopt_parts(value, place)

    def _plain(self, value: Any) -> str:
        if isinstance(value, float) and not math.isfinite(value):
            return "math.nan" if math.isnan(value) else "1e999" if value > 0 else "-1e999"
        return repr(str(value)) if isinstance(value, torch.device) else repr(value)

    def _fresh(self) -> str:
        self._serial += 1
        return f"own_{self._serial}"

    def _hold(self, value: Any, expression: str) -> str:
        name = self._fresh()
        self.state.append(f"{name} = {expression}")
        self._places[id(value)] = value, name
        return name

    def _constructor(self, value: Any) -> str:
        kind = type(value)
        if isinstance(value, torch.Tensor):
            inputs, prefix = Inputs([value]), f"{self._fresh()}_"
            is_parameter = kind is torch.nn.Parameter
            name = prefix + str(inputs.name_of(value.detach() if is_parameter else value))[1:]
            self.state += tensor_lines(inputs, prefix)
            return f"torch.nn.Parameter({name}, {value.requires_grad})" if is_parameter else name
        if kind.__module__ == "numpy" and hasattr(value, "dtype"):
            dtype = value.dtype.name.replace("bool", "bool_")
            return f"numpy.array({self._nested(value.tolist())}, dtype=numpy.{dtype})"
        if kind in (list, set, collections.deque):
            items = f"[{', '.join(map(self.spell, value))}]"
            return (
                items
                if kind is list
                else f"set({items})"
                if kind is set
                else f"collections.deque({items}, {value.maxlen})"
            )
        if kind in (dict, collections.OrderedDict, collections.Counter, collections.defaultdict):
            items = (
                "{" + ", ".join(f"{self.spell(key)}: {self.spell(item)}" for key, item in value.items()) + "}"
            )
            factory = f"{self.spell(value.default_factory)}, " if kind is collections.defaultdict else ""
            return items if kind is dict else f"collections.{kind.__name__}({factory}{items})"
        if kind is functools.partial:
            keywords = (
                f"{self.translator.keyword(key, value.func)}={self.spell(item)}"
                for key, item in value.keywords.items()
            )
            return f"functools.partial({', '.join([*map(self.spell, (value.func, *value.args)), *keywords])})"
        if kind in (random.Random, torch.Generator):
            return "random.Random(0)" if kind is random.Random else "torch.Generator().manual_seed(0)"
        if kind is types.SimpleNamespace:
            self.state.append(f"class {(name := self._fresh())}:\n    pass")
            return f"{name}()"
        if id(value) not in self._made and not (code.is_own(kind) and kind.__init__ is object.__init__):
            raise Inexpressible(f"a {kind.__module__}.{kind.__qualname__}")
        arguments = self._made[id(value)].arguments if id(value) in self._made else []
        if isinstance(value, torch.optim.Optimizer):
            arguments = [
                ("", [p for group in value.param_groups for p in group["params"]], False),
                *arguments[1:],
            ]
        spelled = [
            f"{self.translator.keyword(name, kind)}={self.spell(item)}" if by_name else self.spell(item)
            for name, item, by_name in arguments
        ]
        dtypes = {p.dtype for p in value.parameters()} if isinstance(value, torch.nn.Module) else set()
        converted = f".to({dtypes.pop()})" if len(dtypes) == 1 and dtypes != {torch.float32} else ""
        return f"{self.spell(kind)}({', '.join(spelled)}){converted}"

    def _nested(self, value: Any) -> str:
        return f"[{', '.join(map(self._nested, value))}]" if isinstance(value, list) else self._plain(value)

    def _adopt(self, value: Any, place: str) -> None:
        """Notes that the program has an object like this one as it was made, with all its parts."""
        self._places.setdefault(id(value), (value, place))
        if id(value) in self._contents or not _is_watched(value):
            return
        was_empty = isinstance(value, (torch.Tensor, types.SimpleNamespace)) or (
            code.is_own(type(value)) and type(value).__init__ is object.__init__
        )
        held = (
            self._made[id(value)].contents
            if id(value) in self._made
            else {}
            if was_empty
            else contents(value)
        )
        self._contents[id(value)] = held
        self._adopt_parts(value, place)

    def _adopt_parts(self, value: Any, place: str) -> None:
        for (kind, key), item in self._contents[id(value)].items():
            if (
                _is_watched(item)
                and id(item) not in self._places
                and not isinstance(value, set)
                and not kind.startswith("register")
            ):
                self._adopt(item, self._path(value, place, kind, key))

    def _path(self, owner: Any, place: str, kind: str, key: Any) -> str:
        if kind == "rate":
            return f"{place}.param_groups[{key}]['lr']"
        if kind in ("item", "key") or isinstance(owner, torch.nn.ModuleDict):
            return f"{place}[{self.spell(key)}]"
        if key.isdigit():
            return f"{place}[{key}]"
        is_made_so = id(owner) in self._made and (kind, key) in self._made[id(owner)].contents
        is_library = not code.is_own(type(owner)) and (is_made_so or id(owner) not in self._made)
        keeps_name = is_library and not isinstance(owner, types.SimpleNamespace)
        return f"{place}.{key if keeps_name else self.translator.note_attribute(key)}"

    def _edits_of(self, value: Any) -> list[str]:
        if id(value) not in self._contents:
            return []
        place, before, now = self._places[id(value)][1], self._contents[id(value)], contents(value)
        self._contents[id(value)] = now
        changed = {
            key: item
            for key, item in now.items()
            if not _same(item, before.get(key, None if key[1] == "grad" else before))
        }
        gone = [key for key in before if key not in now]
        if isinstance(value, (list, set, collections.deque)) and (changed or gone):
            method = "update" if isinstance(value, set) else "extend"
            return [f"{place}.clear()", f"{place}.{method}([{', '.join(map(self.spell, value))}])"]
        lines = [
            f"del {self._path(value, place, kind, key)}"
            for kind, key in gone
            if not kind.startswith("register")
        ]
        for (kind, key), item in changed.items():
            if kind.startswith("register"):
                lines.append(f"{place}.{kind}({self.spell(item)})")
            elif key == "training" and isinstance(value, torch.nn.Module):
                lines.append(f"{place}.train({item})")
                for inner in value.modules():
                    self._contents.get(id(inner), {})["attribute", "training"] = (
                        inner.training if inner is value else item
                    )
            elif kind == "buffer" and (kind, key) not in before:
                lines.append(
                    f"{place}.register_buffer('{self.translator.note_attribute(key)}', {self.spell(item)})"
                )
            else:
                lines.append(f"{self._path(value, place, kind, key)} = {self.spell(item)}")
        return lines

    def _define(self, value: Any, definition: Any, context: Any, keeps_decorators: bool) -> str:
        name = self._fresh()
        self._places[id(value)] = value, name
        translated = self._translated(definition, context)
        if isinstance(translated, ast.Lambda):
            translated = ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], translated), translated)
        else:
            translated.name = name
            translated.decorator_list *= keeps_decorators
        self.state.append(self.translator.text([translated], code.file_of(context)))
        return name

    def _translated(self, definition: Any, context: Any) -> Any:
        """`context` is a function or class of the user's that sees what the definition sees."""
        file = code.file_of(context)
        self.translator.survey(file)
        cells, namespace = code.variables_of(context)
        names = {}
        for name in code.free_names(definition):
            if name in cells:
                names[name] = self._variable(
                    cells[name], name, functools.partial(getattr, cells[name], "cell_contents"), context
                )
            elif name in namespace:
                names[name] = self._variable(namespace, name, functools.partial(namespace.get, name), context)
            elif hasattr(builtins, name):
                names[name] = name
        return self.translator.translate(definition, file, names)

    def _variable(self, owner: Any, name: str, read: Callable[[], Any], context: Any) -> str:
        if (id(owner), name) in self._variables:
            return self._variables[id(owner), name][0]
        value = read()
        if path := code.library_path(value):
            return path
        is_wrapped = callable(value) and (not code.is_own(value) or hasattr(value, "__wrapped__"))
        decorated = is_wrapped and code.decorated_definition(code.file_of(context), name)
        if decorated and not self.knows(value):
            return self._define(value, decorated, context, keeps_decorators=True)
        if isinstance(value, type) or self.knows(value) and code.is_own(value):
            return self.spell(value)
        held = self._fresh()
        self.state.append(f"{held} = {self.spell(value)}")
        self._variables[id(owner), name] = held, read, value
        return held


def _is_watched(value: Any) -> bool:
    containers = (list, dict, set, collections.deque, types.SimpleNamespace)
    return isinstance(
        value, (*containers, torch.Tensor, torch.nn.Module, torch.optim.Optimizer, torch.autocast)
    ) or (code.is_own(type(value)) and not isinstance(value, tuple))


def _same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and type(a) in _PLAIN and repr(a) == repr(b))
