"""The user's own modules, which are part of the build under test."""

from __future__ import annotations

import importlib
import os
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

from ..channel import BadRequest

# The globals of each. An operator library is unregistered when it is collected.
namespaces: list[dict[str, Any]] = []


def run(modules: list[str]) -> tuple[list[str], list[str]]:
    """Each is a name or a file. Returns the backends and the ops that they register."""
    import torch._dynamo

    from ..op_call import PYTORCH_LIBRARIES

    stock = set(torch._dynamo.list_backends(exclude_tags=()))
    stock_ops = set(torch._C._dispatch_get_all_op_names())
    sys.path.append(os.getcwd())
    for module in modules:
        try:
            if module.lower().endswith(".py"):
                sys.path.append(os.path.dirname(os.path.abspath(module)))
                namespaces.append(runpy.run_path(module))
            else:
                namespaces.append(vars(importlib.import_module(module)))
        except (Exception, SystemExit):
            raise BadRequest(f"--preload {module} failed:\n{traceback.format_exc(-3).rstrip()}") from None
    added = set(torch._C._dispatch_get_all_op_names()) - stock_ops
    operators = {name.partition(".")[0] for name in added if name.partition("::")[0] not in PYTORCH_LIBRARIES}
    return sorted(set(torch._dynamo.list_backends(exclude_tags=())) - stock), sorted(operators)


def files(modules: list[str]) -> list[str]:
    """Their Python source, with the whole of a package, named as their code objects name it."""
    found = []
    for module in modules:
        loaded = sys.modules.get(module)
        for folder in getattr(loaded, "__path__", ()):
            found += sorted(map(str, Path(folder).rglob("*.py")))
        found.append(getattr(loaded, "__file__", None) or module)
    return [file for file in dict.fromkeys(found) if os.path.isfile(file)]
