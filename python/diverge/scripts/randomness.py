"""Gives a compiled call the random numbers that the eager one drew, and tells whether it took them."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any, ContextManager

from ..internals import lookup


class Draws:
    """Of one call, from PyTorch's default generators. Streams are as ambient.torch_streams gives them."""

    def __init__(self, before: list[bytes], after_eager: list[bytes], backend: Any) -> None:
        self.any = before != after_eager
        self._after_eager = after_eager
        self._is_inductor = getattr(backend, "compiler_name", backend) == "inductor"
        # With this setting, PyTorch promises eager's stream.
        self._promised = bool(
            getattr(backend, "config", {}).get("fallback_random", _config().fallback_random)
        )
        self._in_step = False

    def compiling(self) -> ContextManager[Any]:
        """Otherwise Inductor draws from a stream of its own. A call that draws nothing is compiled as it
        would be."""
        return _config().patch(fallback_random=True) if self.any else contextlib.nullcontext()

    def note(self, after_compiled: list[bytes]) -> None:
        self._in_step = after_compiled == self._after_eager

    def are_shared(self, contiguous: list[bool]) -> bool:
        """Whether both sides must have put the same numbers in the same places. `contiguous` has an entry for
        each random op, since a number goes to an address and the compiler chooses the layouts."""
        keeps_order = not self._is_inductor or len(contiguous) < 2 or _inductor_keeps_order()
        return self._promised or (self._in_step and all(contiguous) and keeps_order)


def _config() -> Any:
    return importlib.import_module("torch._inductor.config")


def _inductor_keeps_order() -> bool:
    return lookup("_chain_random_ops_for_ordering", "_inductor.fx_passes.post_grad") is not None
