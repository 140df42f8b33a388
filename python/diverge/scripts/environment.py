"""Environment variables that a script sets before it imports torch. The worker has imported it already."""

from __future__ import annotations

import ast
import importlib.util
import os
import sys
from typing import Any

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
        nodes = list(ast.walk(statement))
        texts = [
            node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)
        ]
        if len(texts) == 2 and any(
            isinstance(node, ast.Attribute) and node.attr == "environ" for node in nodes
        ):
            name, value = texts if texts[0].startswith("TORCH") else texts[::-1]
            if name.startswith("TORCH"):
                variables[name] = value
    return variables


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
