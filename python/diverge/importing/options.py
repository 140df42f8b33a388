"""The `options` and `set` lines of a program, from how a script compiles and what it has configured."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any

from .. import spelling
from ..settings import CONFIG_MODULES, read_config
from ..spelling import Inexpressible


def read_settings() -> dict[str, Any]:
    settings = {}
    for prefix, name in CONFIG_MODULES.items():
        with contextlib.suppress(ImportError):
            for path, value in read_config(importlib.import_module(name)).items():
                settings[f"{prefix}.{path}"] = value
    return settings


def option_lines(options: dict[str, Any], stock: dict[str, Any], backends: list[str]) -> list[str]:
    """`options` are the arguments of torch._dynamo.optimize, and `stock` is read_settings() at the start."""
    backend = options.get("backend", "inductor")
    name = getattr(backend, "compiler_name", backend)
    if name not in backends:
        raise Inexpressible(
            f"the backend {getattr(name, '__name__', name)}, which no preloaded module registers"
        )
    dynamic = {None: "auto", True: "on", False: "off"}[options.get("dynamic")]
    lines = [f'options dynamic={dynamic} fullgraph={bool(options.get("nopython"))} backend="{name}"']
    changed = {key: value for key, value in read_settings().items() if _differs(value, stock.get(key))}
    changed.update({f"inductor.{key}": value for key, value in getattr(backend, "config", {}).items()})
    for key, value in changed.items():
        if value is not None and not isinstance(value, (int, float, str)):
            raise Inexpressible(f"the setting {key}, which is no flag or number")
        lines.append(f"set {key} = {spelling.literal(value, lambda _: None)}")
    return lines


def _differs(value: Any, stock: Any) -> bool:
    """Containers are copied when they are read, and the compiler itself adds to some."""
    return not isinstance(stock, (list, dict, set, tuple)) and value is not stock and value != stock
