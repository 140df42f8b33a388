"""PyTorch's config modules, as a whole."""

from __future__ import annotations

import functools
from typing import Any

# By the prefix that a program's `set` gives them.
CONFIG_MODULES = {
    "dynamo": "torch._dynamo.config",
    "functorch": "torch._functorch.config",
    "inductor": "torch._inductor.config",
    "fx": "torch.fx.experimental._config",
}


def read_config(module: Any) -> dict[str, Any]:
    """Each setting by its dotted path."""
    return {
        path: functools.reduce(lambda owner, part: getattr(owner, part, None), path.split("."), module)
        for path in getattr(module, "_config", vars(module))
    }
