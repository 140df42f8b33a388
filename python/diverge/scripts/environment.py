"""Environment variables that a script sets before it imports torch. The worker has imported it already."""

from __future__ import annotations

import ast
import importlib.util
import os
import sys
from typing import Any, Iterator

from ..settings import CONFIG_MODULES, read_config


def apply_early_variables(tree: ast.Module) -> None:
    """Changes the settings whose defaults those variables would have changed."""
    variables = _early_variables(tree)
    if not variables:
        return
    loaded = [name for name in CONFIG_MODULES.values() if name in sys.modules]
    before = {name: _fresh_defaults(name) for name in loaded}
    os.environ.update(variables)
    for name in loaded:
        for path, value in _fresh_defaults(name).items():
            if isinstance(value, (int, float, str)) and value != before[name].get(path):
                owner = sys.modules[name]
                for part in path.split(".")[:-1]:
                    owner = getattr(owner, part)
                setattr(owner, path.rpartition(".")[2], value)


def _early_variables(tree: ast.Module) -> dict[str, str]:
    variables = {}
    for statement in tree.body:
        if isinstance(statement, (ast.Import, ast.ImportFrom)) and "'torch" in ast.dump(statement):
            break
        for name, value in _assignments(statement):
            if isinstance(name, ast.Constant) and isinstance(value, ast.Constant):
                variables[str(name.value)] = str(value.value)
    return {name: value for name, value in variables.items() if name.startswith("TORCH")}


def _assignments(statement: ast.stmt) -> Iterator[tuple[Any, Any]]:
    """The names and values that a statement puts into os.environ whenever it runs."""
    for target in statement.targets if isinstance(statement, ast.Assign) else ():
        if isinstance(target, ast.Subscript) and _is_environ(target.value):
            # Python 3.8 wraps a subscript.
            key = (
                target.slice
                if isinstance(target.slice, ast.Constant)
                else getattr(target.slice, "value", None)
            )
            yield key, vars(statement)["value"]
    call = statement.value if isinstance(statement, ast.Expr) else None
    if not (
        isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and _is_environ(call.func.value)
    ):
        return
    if call.func.attr == "setdefault" and len(call.args) == 2:
        if getattr(call.args[0], "value", None) not in tuple(os.environ):
            yield call.args[0], call.args[1]
    elif call.func.attr == "update":
        yield from ((ast.Constant(keyword.arg), keyword.value) for keyword in call.keywords)
        for table in call.args:
            yield from zip(table.keys, table.values) if isinstance(table, ast.Dict) else ()


def _is_environ(node: ast.expr) -> bool:
    return "environ" in (getattr(node, "attr", None), getattr(node, "id", None))


def _fresh_defaults(name: str) -> dict[str, Any]:
    """Runs the config module again, under another name."""
    spec = importlib.util.spec_from_file_location(f"{name}_again", sys.modules[name].__file__)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
        return read_config(module)
    finally:
        del sys.modules[spec.name]
