"""A script's functions and classes as the plain Python that oracles/torch/reader takes: libraries go by their
whole names, and the script's own attributes and keywords get the prefix `my_`."""

from __future__ import annotations

import ast
import builtins
import collections
import copy
import functools
import inspect
import linecache
import sys
import sysconfig
import types
from typing import Any, Callable, Iterator, Mapping

import torch

from ..spelling import Inexpressible

# Where a function or class that was imported by itself is looked for.
_NAMESPACES = (
    *(
        "torch",
        "torch.nn",
        "torch.nn.functional",
        "torch.func",
        "torch.optim",
        "torch.autograd",
        "torch.compiler",
    ),
    *("torch.utils.checkpoint", "torch.utils._pytree", "torch._higher_order_ops.scan", "torch.nn.attention"),
    *(
        "torch._higher_order_ops.associative_scan",
        "torch._higher_order_ops",
        "torch.nn.attention.flex_attention",
    ),
    *(
        "torch.linalg",
        "torch.fft",
        "torch.special",
        "torch.nn.utils",
        "torch.overrides",
        "torch._dynamo",
        "numpy",
    ),
    *(
        "collections",
        "contextlib",
        "copy",
        "dataclasses",
        "functools",
        "itertools",
        "math",
        "operator",
        "random",
        "typing",
    ),
)
_LIBRARY_TYPES = (torch.Tensor, torch.nn.Module, list, dict, set, collections.deque, torch.autograd.Function)
_LIBRARY_ATTRIBUTES = {
    "weight",
    "bias",
    "training",
    "_enabled",
    "fast_dtype",
    "running_mean",
    "running_var",
    "p",
    "eps",
}
_NAMING_CALLS = (
    "register_buffer",
    "register_parameter",
    "add_module",
    "namedtuple",
    "getattr",
    "hasattr",
    "setattr",
    "delattr",
)
_DEFINITIONS = (ast.FunctionDef, ast.Lambda, ast.ClassDef)


def library_path(value: Any) -> str | None:
    if isinstance(value, types.ModuleType):
        return value.__name__
    name = getattr(value, "__name__", None)
    if not isinstance(name, str) or is_own(value):
        return None
    if getattr(builtins, name, None) is value:
        return name
    for namespace in _NAMESPACES:
        if vars(sys.modules.get(namespace, builtins)).get(name) is value:
            return f"{namespace}.{name}"
    return None


def file_of(value: Any) -> str:
    if isinstance(value, types.FunctionType):
        return value.__code__.co_filename
    return str(getattr(sys.modules.get(value.__module__), "__file__", "")) if isinstance(value, type) else ""


def is_own(value: Any) -> bool:
    """Whether the function or class is the user's."""
    file = file_of(value)
    installed = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), torch.__path__[0], "<")
    return (
        bool(file)
        and not file.startswith(installed)
        and "site-packages" not in file
        and "/diverge/" not in file[-40:]
    )


@functools.lru_cache(None)
def _tree(file: str) -> ast.Module:
    return ast.parse("".join(linecache.getlines(file)))


def definition_of(value: Any) -> Any:
    """Of the user's function or class, with its decorators."""
    for node in ast.walk(_tree(file_of(value))):
        if isinstance(value, type):
            if isinstance(node, ast.ClassDef) and node.name == value.__name__:
                return node
        elif isinstance(node, (ast.FunctionDef, ast.Lambda)):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            code = value.__code__
            names = [each.arg for each in (*node.args.posonlyargs, *node.args.args)]
            if (first, getattr(node, "name", "<lambda>"), tuple(names)) == (
                code.co_firstlineno,
                code.co_name,
                code.co_varnames[: code.co_argcount],
            ):
                return node
    raise Inexpressible(f"{value.__name__}, whose source is not in {file_of(value)}")


def decorated_definition(file: str, name: str) -> Any:
    """What a decorator has turned into something that is not the user's own function."""
    found = (n for n in ast.walk(_tree(file)) if isinstance(n, ast.FunctionDef) and n.name == name)
    return next((node for node in found if node.decorator_list), None)


def free_names(definition: ast.AST) -> Iterator[str]:
    nodes = list(ast.walk(definition))
    bound = {n.id for n in nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)}
    bound |= {n.arg for n in nodes if isinstance(n, ast.arg)}
    bound |= {n.name for n in nodes if isinstance(n, ast.ExceptHandler) and n.name}
    methods = [m for n in nodes if isinstance(n, ast.ClassDef) for m in n.body]
    bound |= {
        n.name for n in nodes[1:] if isinstance(n, (ast.FunctionDef, ast.ClassDef)) and n not in methods
    }
    shared = {name for n in nodes if isinstance(n, ast.Global) for name in n.names}
    shared |= (
        {name for n in getattr(definition, "body", ()) if isinstance(n, ast.Nonlocal) for name in n.names}
        if isinstance(definition, ast.FunctionDef)
        else set()
    )
    return iter(
        dict.fromkeys(
            n.id for n in nodes if isinstance(n, ast.Name) and (n.id not in bound or n.id in shared)
        )
    )


class Translator:
    def __init__(self) -> None:
        self.lines: dict[str, str] = {}  # where each line that has been written is in the user's files
        self._own: set[str] = set()
        self._defaults: set[str] = set()
        self._surveyed: set[str] = set()

    def attribute(self, name: str) -> str:
        """What an attribute of the user's own is called in the program."""
        is_library = name in _LIBRARY_ATTRIBUTES or any(hasattr(kind, name) for kind in _LIBRARY_TYPES)
        return (
            name if is_library or name.startswith(("__", "my_")) or name == "setup_context" else f"my_{name}"
        )

    def note_attribute(self, name: str) -> str:
        self._own.add(name)
        return self.attribute(name)

    def keyword(self, name: str, callee: Any) -> str:
        """For a call of one of the user's classes."""
        return f"my_{name}" if is_own(callee) else name

    def translate(self, definition: Any, file: str, names: Mapping[str, str]) -> Any:
        """`names` gives what to write for each free name."""
        self.survey(file)
        return ast.fix_missing_locations(_Rewriter(self, names).visit(copy.deepcopy(definition)))

    def text(self, statements: list[Any], file: str) -> str:
        for node in (n for statement in statements for n in ast.walk(statement) if isinstance(n, ast.stmt)):
            for line in ast.unparse(node).splitlines()[: 1 + len(getattr(node, "decorator_list", ()))]:
                self.lines[line.strip()] = f"{file}:{node.lineno}"
        return "".join(f"{ast.unparse(statement)}\n" for statement in statements)

    def survey(self, file: str) -> None:
        if file in self._surveyed:
            return
        self._surveyed.add(file)
        for node in ast.walk(_tree(file)):
            if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
                self._own.add(node.attr)
            elif isinstance(node, ast.ClassDef):
                self._own.update(m.name for m in node.body if isinstance(m, ast.FunctionDef))
                self._own.update(_field_names(node))
                self._defaults.update(_field_names(node))
            elif isinstance(node, ast.arguments):
                self._defaults.update(_defaulted(node))
            elif _called(node) in _NAMING_CALLS:
                texts = (
                    n.value
                    for n in ast.walk(node)
                    if isinstance(n, ast.Constant) and isinstance(n.value, str)
                )
                self._own.update(word for text in texts for word in text.replace(",", " ").split())

    def renamed(self, name: str) -> str:
        return self.attribute(name) if name in self._own else name

    def is_own_keyword(self, name: str) -> bool:
        return name in self._defaults


def _called(node: ast.AST) -> str:
    return str(getattr(node.func, "attr", getattr(node.func, "id", ""))) if isinstance(node, ast.Call) else ""


def _field_names(node: ast.ClassDef) -> Iterator[str]:
    targets = (t for m in node.body for t in getattr(m, "targets", [getattr(m, "target", None)]))
    return (target.id for target in targets if isinstance(target, ast.Name))


def _defaulted(arguments: ast.arguments) -> list[str]:
    positional = [*arguments.posonlyargs, *arguments.args]
    return [
        each.arg for each in (*positional[len(positional) - len(arguments.defaults) :], *arguments.kwonlyargs)
    ]


class _Rewriter(ast.NodeTransformer):
    def __init__(self, translator: Translator, names: Mapping[str, str]) -> None:
        self._translator, self._names = translator, dict(names)
        self._libraries = {text.partition(".")[0] for text in names.values() if not text.startswith("own_")}

    def _is_library(self, node: ast.AST) -> bool:
        while isinstance(node, ast.Attribute):
            node = node.value
        return (
            isinstance(node, ast.Name)
            and self._names.get(node.id, "own_").partition(".")[0] in self._libraries
        )

    def visit_Name(self, node: ast.Name) -> Any:
        return ast.copy_location(ast.Name(self._names.get(node.id, node.id), node.ctx), node)

    def visit_Global(self, node: Any) -> Any:
        node.names = [self._names.get(name, name) for name in node.names]
        return node

    def visit_Nonlocal(self, node: Any) -> Any:
        return self.visit_Global(node)

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if not self._is_library(node):
            node.attr = self._translator.renamed(node.attr)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> Any:
        name = _called(node)
        is_method_of_library = (
            isinstance(node.func, ast.Attribute) and self._translator.renamed(name) == name != "__init__"
        )
        if not self._is_library(node.func) and not is_method_of_library or name in ("partial", "replace"):
            for keyword in node.keywords:
                if keyword.arg and self._translator.is_own_keyword(keyword.arg):
                    keyword.arg = f"my_{keyword.arg}"
        if name in _NAMING_CALLS:
            for text in (
                n
                for arg in node.args[name == "namedtuple" :]
                for n in ast.walk(arg)
                if isinstance(n, ast.Constant)
            ):
                if isinstance(text.value, str):
                    text.value = " ".join(map(self._translator.renamed, text.value.replace(",", " ").split()))
        if name == "print":
            node.args, node.keywords = [], []
        return self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> Any:
        """Messages are not compared."""
        if isinstance(node.exc, ast.Call) and self._is_library(node.exc.func):
            node.exc = node.exc.func
        node.cause = None
        return self.generic_visit(node)

    def visit_Assert(self, node: ast.Assert) -> Any:
        node.msg = None
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> Any:
        return (
            ast.copy_location(ast.Pass(), node)
            if isinstance(node.value, ast.Constant)
            else self.generic_visit(node)
        )

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        node.annotation = ast.Name("object", ast.Load())
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        for member in node.body:
            if isinstance(member, ast.FunctionDef):
                member.name = self._translator.attribute(member.name)
            for target in getattr(member, "targets", [getattr(member, "target", None)]):
                if isinstance(target, ast.Name):
                    target.id = self._translator.attribute(target.id)
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: Any) -> Any:
        arguments, outer = node.args, dict(self._names)
        for default, keyword_only in zip(arguments.kw_defaults, arguments.kwonlyargs):
            arguments.args.append(keyword_only)
            arguments.defaults.append(default or ast.Constant(None))
        arguments.args[:0], arguments.posonlyargs, arguments.kwonlyargs, arguments.kw_defaults = (
            arguments.posonlyargs,
            [],
            [],
            [],
        )
        arguments.defaults = [self.visit(default) for default in arguments.defaults]
        defaulted = _defaulted(arguments)
        for parameter in (n for n in ast.walk(arguments) if isinstance(n, ast.arg)):
            self._names[parameter.arg] = parameter.arg = (
                f"my_{parameter.arg}" if parameter.arg in defaulted else parameter.arg
            )
            parameter.annotation = None
        if isinstance(node, ast.Lambda):
            node.body = self.visit(node.body)
        else:
            node.returns = None
            kept = [each for each in node.decorator_list if "torch.compile(" not in f"{ast.unparse(each)}("]
            node.decorator_list, node.body = list(map(self.visit, kept)), list(map(self.visit, node.body))
        self._names = outer
        return node

    def visit_Lambda(self, node: Any) -> Any:
        return self.visit_FunctionDef(node)


def variables_of(value: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The cells and the globals that the user's function or class sees."""
    if isinstance(value, types.FunctionType):
        return dict(zip(value.__code__.co_freevars, value.__closure__ or ())), value.__globals__
    members: list[Callable[..., Any]] = [
        getattr(member, "__func__", member) for member in vars(value).values()
    ]
    methods = [member for member in members if inspect.isfunction(member) and is_own(member)]
    cells = {name: cell for method in methods for name, cell in variables_of(method)[0].items()}
    return cells, vars(sys.modules[value.__module__])
