"""What a search worker does differently from stock PyTorch. None of it is in force when confirming."""

from __future__ import annotations

import copy
import ctypes
import functools
import gc
import importlib
import linecache
import logging
import re
import sys
from typing import Any

import torch

from .. import patches
from ..internals import lookup

# With a single call, nothing could be read back from them.
WITHOUT_DISK_CACHES = [
    ["torch._inductor.config", "fx_graph_cache", "False"],
    ["torch._functorch.config", "enable_autograd_cache", "False"],
]

# What a function that only measures, logs or describes has to return, if not None.
_STUB_RESULTS: dict[str, object] = {"profile_guard_manager": 0.0, "debug_lines": [], "print_readable": ""}

_MADV_COLLAPSE = 25
# Moving to huge pages costs as much as a program, so it waits for a sign that many more will come.
LARGE_BATCH = 12
_GENERATED_MODULE = re.compile(r"^torch\._inductor\..*\.c[a-z0-9]{51}$")

_taken = False
_remembered = 0  # programs


def take(without: list[str]) -> None:
    global _taken
    _taken = True
    patches.install("search", without)


def quieten(name: str) -> None:
    patches.note_use(name)
    logging.disable(logging.CRITICAL)
    # Nearly everything that a batch allocates lives until its end, when it is collected once.
    gc.disable()
    if hasattr(torch._dynamo.config, "run_gc_after_compile"):
        torch._dynamo.config.run_gc_after_compile = False
    # Every recorded stack would ask the file system whether its sources have changed.
    linecache.checkcache = lambda filename=None: None


def stub_out(name: str) -> None:
    module, _, path = patches.replaces(name).partition(":")
    *parents, function = path.split(".")
    owner = functools.reduce(getattr, parents, importlib.import_module(f"torch.{module}"))
    patches.replace(name, owner, function, lambda _: lambda *_, **__: copy.copy(_STUB_RESULTS.get(function)))


def memoize_comparisons(name: str) -> None:
    """SymPy answers the same few questions about sizes over and over, each time from first principles."""
    for function in ("is_ge", "is_eq"):
        relational = importlib.import_module("sympy.core.relational")
        patches.replace(name, relational, function, functools.lru_cache(1 << 14, typed=True))


def probe_comparisons() -> None:
    sympy: Any = importlib.import_module("sympy")
    assert sympy.Ge(sympy.Dummy(positive=True), 0) == sympy.true


def _use_huge_pages() -> None:
    """The compiler chases pointers all over a large heap. Kernels before Linux 6.1 ignore the advice."""
    madvise = ctypes.CDLL(None).madvise
    with open("/proc/self/maps") as maps:
        for span, access, _, _, _, *name in map(str.split, maps.readlines()):
            if access == "rw-p" and name in ([], ["[heap]"]):
                start, end = (int(address, 16) for address in span.split("-"))
                madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), _MADV_COLLAPSE)


def taken() -> bool:
    return _taken


def cache_folder_is_fixed() -> bool:
    """Releases before 2.4 read TORCHINDUCTOR_CACHE_DIR only once, and have no graph cache by default."""
    return hasattr(lookup("cache_dir", "_inductor.codecache"), "cache_clear")


def forget_batch(size: int) -> None:
    """A minimizer sends one program at a time, and cleaning up would cost as much as each."""
    global _remembered
    _remembered += size
    if _remembered >= LARGE_BATCH:
        _remembered = 0
        forget_programs()
    else:
        torch._dynamo.reset()
    if size >= LARGE_BATCH:
        _use_huge_pages()


def forget_programs() -> None:
    torch._dynamo.reset()
    # Inductor keeps every module that it has generated, and through it the graph and its symbols.
    generated = lookup("PyCodeCache", "_inductor.codecache")
    getattr(generated, "cache_clear", getattr(generated, "clear", lambda: None))()
    for name in [name for name in sys.modules if _GENERATED_MODULE.search(name)]:
        del sys.modules[name]
    gc.collect()
    # What is left now will stay, so the next collection need not walk over it.
    gc.freeze()
