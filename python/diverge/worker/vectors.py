"""Inductor's choice of vector instructions, which it makes once in a process by building and loading probes.

Where the probes cannot load Sleef, as in conda-forge's builds, Inductor emits only scalar code. A program's
`cpp.vec_isa_ok` overrules them, and its kernels then find Sleef through `expose_torch_symbols`.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import os
from typing import Any, Callable

from .. import patches
from ..internals import lookup
from . import identity, places, toolchain

SETTING = "vec_isa_ok"
_MODULES = ("_inductor.cpu_vec_isa", "_inductor.codecache")


def chosen() -> Any:
    return lookup("pick_vec_isa", *_MODULES)()


def forced() -> Any:
    """What Inductor chooses when its probes are overruled."""
    config = importlib.import_module("torch._inductor.config").cpp
    before, config.vec_isa_ok = config.vec_isa_ok, True
    try:
        forget_choice()
        return chosen()
    finally:
        config.vec_isa_ok = before
        forget_choice()


def none() -> Any:
    """What stands for scalar code."""
    return lookup("invalid_vec_isa", *_MODULES)


def forget_choice() -> None:
    """The probes' answers stay, so choosing again is cheap."""
    getattr(lookup("valid_vec_isa_list", *_MODULES), "cache_clear", lambda: None)()


def expose_torch_symbols() -> None:
    """Kernels then need no linking against libtorch and the libraries that it loads."""
    ctypes.CDLL("libtorch_cpu.so", ctypes.RTLD_GLOBAL)


def remember_probes(name: str) -> None:
    """Each probe takes seconds, so its answer is kept on disk."""
    isa = lookup("VecISA", *_MODULES)
    method = "check_build" if hasattr(isa, "check_build") else "__bool__"
    config = importlib.import_module("torch._inductor.config")

    def remembering(probe: Any) -> Any:
        def remembered(self: Any, *code: Any, **options: Any) -> bool:
            if method == "__bool__" and config.cpp.vec_isa_ok is not None:
                return bool(config.cpp.vec_isa_ok)
            key = places.digest(identity.toolchain_key(), type(self).__name__, str(self), code, options)
            return _answer(key, lambda: bool(probe(self, *code, **options)))

        return remembered

    patches.replace(name, isa, method, remembering)


def _answer(key: str, probe: Callable[[], bool]) -> bool:
    """A probe says no for any trouble at all. That is believed only if it says so before and after something
    else has been built."""
    works, fails = (os.path.join(places.current.toolchain, f"probe-{key}.{end}") for end in ("yes", "no"))
    if os.path.exists(works) or os.path.exists(fails):
        return os.path.exists(works)
    answer = probe()
    if not answer:
        toolchain.require_working()
        answer = probe()
    with contextlib.suppress(OSError):
        open(works if answer else fails, "w").close()
    return answer


def probe() -> None:
    forget_choice()
    chosen()
