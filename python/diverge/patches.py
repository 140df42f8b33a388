"""Every change that we make to PyTorch's private parts, and to what it is built on. Any release may move
them, so each has a probe, and `diverge doctor` lists the outcomes.

The scope says where a patch is in force: "server" in every worker, "search" only while searching, and
"script" around a user's script. oracles/torch/canary.cpp switches off a search's patch that breaks its
canaries.
"""

from __future__ import annotations

import importlib
from typing import Any, Callable, Iterable, NamedTuple

from .channel import Channel, Json


class Patch(NamedTuple):
    name: str
    scope: str
    replaces: str
    # Each is "module.function" in this package. The first is given the patch's name, and raises if this
    # release lacks what it replaces. Without a probe, the patch has to have been used by the canaries.
    install: str
    probe: str = ""
    optional: bool = False  # some releases lack what it replaces


def _stub(name: str, replaces: str) -> Patch:
    return Patch(name, "search", replaces, "worker.shortcuts.stub_out", optional=True)


# fmt: off
PATCHES = (
    Patch("remembered probes", "server", "Inductor's probes for vector instructions",
          "worker.vectors.remember_probes", "worker.vectors.probe", optional=True),
    Patch("kept headers", "server", "codecache._precompile_header",
          "worker.priming.keep_precompiled_headers", "worker.priming.probe", optional=True),
    Patch("kept Triton key", "server", "Triton's triton_key",
          "worker.priming.keep_triton_key", "worker.priming.probe", optional=True),
    Patch("batched kernels", "search", "AsyncCompile.cpp_pybinding", "worker.kernels.install"),
    Patch("lockstep", "search", "running one program after another", "worker.lockstep.install"),
    Patch("line coverage", "search", "nothing, and uses sys.monitoring",
          "worker.coverage.start", optional=True),
    Patch("Triton's lines", "search", "Triton's CodeGenerator.visit",
          "worker.coverage.watch_triton_functions", optional=True),
    Patch("quiet compiler", "search", "logging, linecache.checkcache and garbage collection",
          "worker.shortcuts.quieten"),
    Patch("memoized comparisons", "search", "SymPy's is_ge and is_eq",
          "worker.shortcuts.memoize_comparisons", "worker.shortcuts.probe_comparisons"),
    Patch("shared AOTI runtime", "search", "cpp_builder._run_compile_cmd",
          "worker.deploying.share_aoti_runtime", optional=True),
    Patch("kept ONNX registry", "search", "ONNXRegistry.from_torchlib",
          "worker.deploying.keep_onnx_registry", optional=True),
    _stub("no guard profile", "_dynamo.guards:profile_guard_manager"),
    _stub("no metrics", "_dynamo.utils:record_compilation_metrics"),
    _stub("no cache key log", "_inductor.codecache:FxGraphCachePickler.debug_lines"),
    _stub("no saved repro", "_dynamo.repro.after_aot:save_graph_repro"),
    _stub("no Philox state", "_decomp.decompositions_for_rng:PhiloxStateTracker.reset"),
    _stub("no readable graphs", "fx.graph_module:GraphModule.print_readable"),
    Patch("compiled calls", "script", "OptimizeContext.__call__",
          "scripts.intercept.patch_compile", "scripts.intercept.probe_compile"),
    Patch("backward passes", "script", "the autograd engine's run_backward",
          "scripts.intercept.patch_backward", "scripts.intercept.probe_backward"),
)
# fmt: on

_BY_NAME = {patch.name: patch for patch in PATCHES}

_installed: set[str] = set()
_used: set[str] = set()
_problems: dict[str, str] = {}


def install(scope: str, without: Iterable[str] = ()) -> None:
    """One that cannot be installed is left out, and `problem` says why."""
    for patch in PATCHES:
        if patch.scope == scope and patch.name not in {*without, *_installed}:
            _installed.add(patch.name)
            try:
                _resolve(patch.install)(patch.name)
            except Exception as error:
                give_up(patch.name, error)


def replaces(name: str) -> str:
    return _BY_NAME[name].replaces


def in_force(name: str) -> bool:
    return name in _installed and name not in _problems


def note_use(name: str) -> None:
    _used.add(name)


def give_up(name: str, error: Exception) -> None:
    _problems[name] = f"it does not fit this PyTorch ({type(error).__name__}: {error})"


def replace(name: str, owner: Any, attribute: str, make: Callable[[Any], Callable[..., Any]]) -> None:
    """Puts `make(original)` in the place of a function, and notes each use."""
    replacement = make(getattr(owner, attribute))

    def noted(*args: Any, **kwargs: Any) -> Any:
        _used.add(name)
        return replacement(*args, **kwargs)

    setattr(owner, attribute, noted)


def problem(name: str) -> str:
    """Runs the probe. Empty if the patch works."""
    patch = _BY_NAME[name]
    if patch.probe and in_force(name):
        try:
            _resolve(patch.probe)()
        except Exception as error:
            give_up(name, error)
    return _problems.get(name, "" if name in _used else "the probe never reached it")


def report(request: Json, channel: Channel) -> None:
    """A message for each patch of the scope."""
    if request["scope"] == "script":
        install("script")
    for patch in PATCHES:
        if patch.scope == request["scope"]:
            found = problem(patch.name)
            # Not every backend has a use for a patch that fits.
            optional = patch.optional or patch.name not in _problems
            channel.send({**patch._asdict(), "problem": found, "optional": optional})


def _resolve(path: str) -> Any:
    module, _, function = path.rpartition(".")
    return getattr(importlib.import_module(f"{__package__}.{module}"), function)
