"""Finds out whether compiled PyTorch code does what eager code does.

Apart from `check` and the pytest plugin, this is what has to run inside the interpreter under test. The
binary embeds it, and it imports only torch and the standard library.
"""

from __future__ import annotations

from typing import Any, Callable

from .result import Result, Where

__all__ = ["Result", "Where", "check"]


def check(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Result:
    """Judges one call of `fn`, compiled, against the same call run eagerly, and a backward pass too if its
    result requires grad.

    `fn` is a function or a module, which gets torch.compile's defaults unless it is compiled already.
    Everything runs on copies, so the model, the arguments and the random generators stay as they were.
    """
    from .scripts.one_call import check_call  # this imports torch

    return check_call(fn, args, kwargs)
