"""Checks a script: each compiled call, and each backward pass through one, is a step for the judge."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, ContextManager, Iterator

import torch

from .. import failures
from ..channel import Channel, Json
from ..observe import Observation
from ..schema_oracle import Violation, find_violation, graph_nodes
from .copies import is_transformed
from .effects import observe_call, output_tensors
from .gradients import Passage, Region, edge_of
from .intercept import Backward, Compiled, Interceptor, Invocation, Phase
from .snapshot import Rehearsal, Snapshot
from .steps import Perform, Side, StepWriter, differing, rehearse

# Later calls run unchecked. Each of the last few keeps a copy of its state, for a backward pass.
_MAX_CALLS = 256
_MAX_REGIONS = 32


def check_script(request: Json, channel: Channel) -> None:
    """Sends steps (see steps.py), and between them messages that say whose code is about to run."""
    interceptor = Interceptor(request["path"], request["backend"])
    interceptor.run(_Checker(interceptor, channel))


def run_eagerly(request: Json, channel: Channel) -> None:
    """Runs the script with nothing compiled, to learn whether the process survives that."""
    interceptor = Interceptor(request["path"], "")
    interceptor.run(_Bypass(interceptor))


class _Bypass:
    def __init__(self, interceptor: Interceptor) -> None:
        self._interceptor = interceptor

    def call(self, eager: Invocation, compiled: Compiled) -> Any:
        with self._interceptor.entering(Phase.EAGER):
            return eager.run()

    def backward(self, backward: Backward) -> Any:
        with self._interceptor.entering(Phase.EAGER):
            return backward.run()


class _Checker:
    def __init__(self, interceptor: Interceptor, channel: Channel) -> None:
        self._interceptor = interceptor
        self._channel = channel
        self._writer = StepWriter(channel)
        self._regions: list[Region] = []

    def call(self, eager: Invocation, compiled: Compiled) -> Any:
        invocation = eager._replace(function=compiled.function)
        if self._interceptor.calls > _MAX_CALLS or self._writer.exhausted():
            return invocation.run()
        with self._rehearsing():
            snapshot = Snapshot(eager, self._interceptor.bystanders())
            perform = _forward(snapshot)
            expected = _rehearse_call(snapshot, perform)
            violation = _find_violation(snapshot)
            if violation is not None and not violation.only_strides:
                expected = Side([], failures.schema_violation(violation.message))
                self._writer.write(snapshot, perform, expected, expected, False)
            region = Region(snapshot)

        def conclude(actual: Side) -> None:
            self._channel.send({"graphs": _graphs_compiled()})
            if violation is not None and (actual.failure is not None or differing(expected, actual)):
                actual = Side([], failures.schema_violation(violation.message))
            self._writer.write(snapshot, perform, expected, actual, _keeps_random_numbers())

        try:
            result = invocation.run()
        except Exception as error:
            with self._rehearsing():
                conclude(Side([], failures.describe(error, compiled=True)))
            raise
        actual = Side(observe_call(snapshot, snapshot.tensors, result))
        with self._rehearsing():
            conclude(actual)
            if expected.failure is None and region.close(result):
                self._regions = [*self._regions[1 - _MAX_REGIONS :], region]
        return result

    def backward(self, backward: Backward) -> Any:
        if not self._regions or self._writer.exhausted() or _compiles_autograd():
            return backward.run()
        graph = graph_nodes([edge[0] for edge in map(edge_of, backward.roots) if edge is not None])
        passages = [p for p in (region.passage(backward, graph) for region in self._regions) if p is not None]
        try:
            with contextlib.ExitStack() as stack:
                for passage in passages:
                    stack.enter_context(passage.watching(backward, graph))
                result = backward.run()
        except Exception as error:
            for passage in passages:
                if passage.running:
                    self._conclude(passage, failures.describe(error, compiled=True))
            raise
        for passage in passages:
            if passage.entered:
                self._conclude(passage, None)
        return result

    def _conclude(self, passage: Passage, failure: Json | None) -> None:
        def perform(rehearsal: Rehearsal, context: ContextManager[Any]) -> list[Observation]:
            with context:
                result = rehearsal.invocation.run()
            return passage.expected(rehearsal, result)

        snapshot = passage.region.snapshot
        with self._rehearsing():
            actual = Side([], failure)
            if failure is None:
                actual = rehearse(snapshot, lambda rehearsal, _: passage.actual(rehearsal))
            if failure is not None or actual.failure is None:
                self._writer.write(
                    snapshot, perform, rehearse(snapshot, perform), actual, _keeps_random_numbers()
                )

    @contextlib.contextmanager
    def _rehearsing(self) -> Iterator[None]:
        """If the process dies in here, the compiler is not known to be at fault."""
        self._channel.send({"running": "eager"})
        # Activation checkpointing counts the tensors that are saved under it.
        hooks = torch.autograd.graph.saved_tensors_hooks(lambda t: t.detach(), lambda t: t)
        with self._interceptor.entering(
            Phase.EAGER
        ), hooks if _is_checkpointed() else contextlib.nullcontext():
            yield
        self._channel.send({"running": "compiled"})


def _forward(snapshot: Snapshot) -> Perform:
    def perform(rehearsal: Rehearsal, context: ContextManager[Any]) -> list[Observation]:
        with context:
            result = rehearsal.invocation.run()
        return observe_call(snapshot, rehearsal.tensors, result)

    return perform


def _rehearse_call(snapshot: Snapshot, perform: Perform) -> Side:
    if not snapshot.obstacle:
        shared = [tensor for tensor in snapshot.tensors if is_transformed(tensor)]
        versions = [tensor._version for tensor in shared]
        expected = rehearse(snapshot, perform)
        if versions == [tensor._version for tensor in shared]:
            return expected
        snapshot.obstacle = (
            "the function writes to a tensor of a torch.func transform, which cannot be copied"
        )
    return Side([], failures.limitation(snapshot.obstacle))


def _find_violation(snapshot: Snapshot) -> Violation | None:
    if snapshot.obstacle:
        return None
    with snapshot.rehearsal() as rehearsal:
        return find_violation(lambda: list(output_tensors(rehearsal.invocation.run()).values()))


def _graphs_compiled() -> int:
    counters = torch._dynamo.utils.counters
    return int(counters.get("stats", {}).get("unique_graphs", 0) + counters.get("frames", {}).get("ok", 0))


def _keeps_random_numbers() -> bool:
    """With this setting, PyTorch promises eager's stream."""
    return bool(getattr(sys.modules.get("torch._inductor.config"), "fallback_random", False))


def _compiles_autograd() -> bool:
    module = sys.modules.get("torch._dynamo.compiled_autograd")
    return bool(getattr(module, "compiled_autograd_enabled", False))


def _is_checkpointed() -> bool:
    frame: Any = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__") != "torch.utils.checkpoint":
        frame = frame.f_back
    return frame is not None
