"""Work that PyTorch does once in every process, done in the server so that its forks inherit it.

Only imports and memoized pure functions belong here. The server compiles nothing and changes no setting,
so a fork of it is as good as a new interpreter for confirming a finding.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
from pathlib import Path
from typing import Any

from .. import patches
from ..channel import Channel, Json
from ..internals import lookup
from . import identity, places, vectors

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


@functools.lru_cache(None)
def import_dynamo() -> None:
    """Even eager runs need it: for dispatch modes, custom ops and marked dimensions."""
    importlib.import_module("torch._dynamo")
    for module in (".eager", "..reference.modes"):
        importlib.import_module(module, __package__)


@functools.lru_cache(None)
def prime_compiler() -> None:
    for module in _LAZY_MODULES:
        with contextlib.suppress(Exception):
            importlib.import_module(module)
    importlib.import_module(f"{__package__}.trial")
    patches.install("server")
    # What fails here fails again in the first compilation, which reports it.
    for prime in (
        lookup("torch_key", "_inductor.codecache"),
        vectors.chosen,
        lookup("list_backends", "_dynamo"),
    ):
        with contextlib.suppress(Exception):
            prime()
    # It depends on settings that a program has yet to make.
    vectors.forget_choice()


def warm_up(request: Json, channel: Channel) -> None:
    """For a search's own server, which may compile: a first compilation sets up patterns and fills caches."""
    import torch

    from . import shortcuts

    def function(x: Any) -> Any:
        return (x @ x.T).softmax(0)

    with contextlib.suppress(Exception):
        torch.compile(function, dynamic=True)(torch.ones(4, 3))
    if request["triton"]:
        with contextlib.suppress(Exception):
            importlib.import_module("..paths.simulated_gpu", __package__)
    shortcuts.forget_programs()
    channel.send({"can_fork": len(os.listdir("/proc/self/task")) == 1})


def keep_precompiled_headers(name: str) -> None:
    """Inductor would put them in our temporary folder, and run the preprocessor to find their names."""
    codecache: Any = importlib.import_module("torch._inductor.codecache")
    if not hasattr(codecache, "_HEADER_DIR"):
        raise AttributeError("there is no _HEADER_DIR")

    def keeping(precompile: Any) -> Any:
        def kept_header(*args: Any, **options: Any) -> Any:
            # A wrapper's command line does not show its own level, and a header for another one is ignored.
            level = (
                [getattr(codecache.config.aot_inductor, "compile_wrapper_opt_level", "")]
                if options.get("min_optimize")
                else []
            )
            key = places.digest(identity.toolchain_key(), args, *level)
            kept = os.path.join(places.current.toolchain, f"stock-{key}.h")
            if os.path.exists(kept):
                return kept
            # Built in private, because a compiler that is killed leaves half a file.
            codecache._HEADER_DIR = codecache._HEADER_LOCK_DIR = places.current.private
            built = precompile(*args, **options)
            try:
                places.publish(built + ".gch", kept + ".gch")
                places.publish(built, kept)
            except (TypeError, FileNotFoundError) as error:
                patches.give_up(name, error)
                return built
            return kept

        return kept_header

    patches.replace(name, codecache, "_precompile_header", keeping)


def keep_triton_key(name: str) -> None:
    """Each process would hash all of Triton for its caches' keys, which costs more than a compilation."""
    compatibility = importlib.import_module("torch._inductor.runtime.triton_compat")
    root = os.path.dirname(str(importlib.import_module("triton").__file__))

    def keeping(compute: Any) -> Any:
        @functools.lru_cache(None)
        def kept_key() -> str:
            kept = Path(places.current.toolchain, f"triton-{places.digest(sorted(identity.files(root, '')))}")
            if not kept.exists():
                draft = Path(places.current.private, kept.name)
                draft.write_text(compute())
                places.publish(str(draft), str(kept))
            return kept.read_text()

        return kept_key

    for module in (compatibility, importlib.import_module("triton.runtime.cache")):
        patches.replace(name, module, "triton_key", keeping)


def probe() -> None:
    import torch

    torch.compile(lambda x: x + x)(torch.ones(2))
