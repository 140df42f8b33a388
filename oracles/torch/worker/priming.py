"""Work that PyTorch does once in every process, done in the server so that its forks inherit it.

Only imports and memoized pure functions belong here. The server compiles nothing and changes no setting,
so a fork of it is as good as a new interpreter for confirming a finding.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import shutil
import sys
from typing import Any

import torch

from . import places

# What a first compilation imports, in one release or another.
_LAZY_MODULES = (
    *("torch._inductor.compile_fx", "torch._inductor.async_compile", "torch._inductor.codegen.cpp"),
    *("torch._inductor.scheduler", "torch._inductor.codegen.wrapper", "torch._inductor.select_algorithm"),
    *("torch._inductor.cpp_builder", "torch._inductor.cpu_vec_isa", "torch._inductor.mkldnn_lowerings"),
    *("torch._functorch.aot_autograd", "torch._functorch.compilers", "torch._dynamo.backends.debugging"),
    *("torch.utils.cpp_extension", "sympy.tensor.tensor", "torch.export._trace", "torch._inductor.choices"),
    *("torch._inductor.codegen.cuda_combined_scheduling", "torch._inductor.codegen.halide"),
    *("torch._inductor.codegen.memory_planning", "torch._inductor.codegen.mps"),
)


def lookup(name: str, *modules: str) -> Any:
    """What the first of these modules of torch that has it calls `name`; None if none has."""
    for module in modules:
        with contextlib.suppress(ImportError, AttributeError):
            return getattr(importlib.import_module(f"torch.{module}"), name)
    return None


@functools.lru_cache(None)
def import_dynamo() -> None:
    """Even eager runs need it: for dispatch modes, custom ops and marked dimensions."""
    importlib.import_module("torch._dynamo")
    for module in ("eager", "reference"):
        importlib.import_module(f"{__package__}.{module}")


@functools.lru_cache(None)
def prime_compiler() -> None:
    for module in _LAZY_MODULES:
        with contextlib.suppress(Exception):
            importlib.import_module(module)
    importlib.import_module(f"{__package__}.trial")
    _remember_probes()
    _keep_precompiled_headers()
    # What fails here fails again in the first compilation, which reports it.
    for name, *modules in (
        ("torch_key", "_inductor.codecache"),
        ("pick_vec_isa", "_inductor.cpu_vec_isa", "_inductor.codecache"),
        ("list_backends", "_dynamo"),
    ):
        with contextlib.suppress(Exception):
            lookup(name, *modules)()


def toolchain_key() -> str:
    """Changes with the C++ compiler, the processor, and whatever decides which libraries load."""
    compiler = shutil.which(os.environ.get("CXX", "g++")) or sys.executable
    packages = os.path.dirname(os.path.dirname(torch.__file__))
    with open("/proc/cpuinfo") as cpu:
        features = next((line for line in cpu if line.startswith(("flags", "Features"))), "")
    environment = [os.environ.get(name) for name in ("LD_LIBRARY_PATH", "LD_PRELOAD")]
    hooks = sorted(name for name in os.listdir(packages) if name.endswith(".pth"))
    return places.digest(compiler, os.stat(compiler).st_mtime, features, environment, hooks)


def _remember_probes() -> None:
    """Inductor finds out which vector instructions work by building and loading a test for each, which
    takes seconds. The answers are kept on disk."""
    isa = lookup("VecISA", "_inductor.cpu_vec_isa", "_inductor.codecache")
    method = "check_build" if hasattr(isa, "check_build") else "__bool__"
    probe, toolchain = getattr(isa, method), toolchain_key()

    def remembered(self: Any, *code: str) -> bool:
        key = places.digest(toolchain, type(self).__name__, self._arch_flags, code)
        works, fails = (os.path.join(places.current.toolchain, f"isa-{key}.{end}") for end in ("yes", "no"))
        if not os.path.exists(works) and not os.path.exists(fails):
            open(works if probe(self, *code) else fails, "w").close()
        return os.path.exists(works)

    setattr(isa, method, remembered)


def _keep_precompiled_headers() -> None:
    """Inductor would put them in our temporary folder, and run the preprocessor to find their names."""
    codecache: Any = importlib.import_module("torch._inductor.codecache")
    if not hasattr(codecache, "_HEADER_DIR") or not hasattr(codecache, "_precompile_header"):
        return
    precompile, toolchain = codecache._precompile_header, toolchain_key()

    def remembered(header: str, command: str, **options: Any) -> str:
        kept = os.path.join(places.current.toolchain, f"stock-{places.digest(toolchain, header, command)}.h")
        if not os.path.exists(kept):
            # Built in private, because a compiler that is killed leaves half a file.
            codecache._HEADER_DIR = codecache._HEADER_LOCK_DIR = places.current.private
            built = precompile(header, command, **options)
            places.publish(built + ".gch", kept + ".gch")
            places.publish(built, kept)
        return kept

    codecache._precompile_header = remembered
