"""PyTorch's private names, which move between releases."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any


def lookup(name: str, *modules: str) -> Any:
    """What the first of these modules of torch that has it calls `name`; None if none has."""
    for module in modules:
        with contextlib.suppress(ImportError, AttributeError):
            return getattr(importlib.import_module(f"torch.{module}"), name)
    return None
