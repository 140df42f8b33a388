"""Checks a script: each compiled call, and each backward pass through one, is a step for the judge."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, ContextManager, Iterator, NamedTuple, Sequence

import torch

from .. import failures
from ..channel import Channel, Json
from ..observe import Observation, Observer
from ..schema_oracle import Violation, find_violation, graph_nodes
from .copies import is_transformed
from .effects import observe_call, output_tensors, storages_of
from .gradients import Passage, Region, edge_of
from .intercept import Backward, Compiled, Interceptor, Phase, compiles_autograd
from .layouts import hold_to_promises
from .snapshot import Invocation, Rehearsal, Snapshot
from .steps import Perform, Side, StepWriter, differing, rehearse

# Later calls run unchecked. Each of the last few keeps a copy of its state, for a backward pass.
_MAX_CALLS = 256
_MAX_REGIONS = 32


def check_script(request: Json, channel: Channel) -> None:
    """Sends steps (see steps.py), and between them messages that say whose code is about to run."""
    interceptor = Interceptor(request["path"], request["backend"])
    checker = _Checker(interceptor, channel)
    error = interceptor.run(checker)
    if error is not None:
        checker.end(error)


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


class _Prepared(NamedTuple):
    region: Region
    expected: Side
    violation: Violation | None


class _Checker:
    def __init__(self, interceptor: Interceptor, channel: Channel) -> None:
        self._interceptor = interceptor
        self._channel = channel
        self._writer = StepWriter(channel)
        self._regions: list[Region] = []
        self._raised: Exception | None = None  # by compiled code, and judged already
        self._frozen: dict[Any, Any] = {}  # each parameter's value when it was first frozen
        self._earlier: set[Any] = set()  # the storages of earlier results

    def call(self, eager: Invocation, compiled: Compiled) -> Any:
        invocation = eager._replace(function=compiled.function)
        prepared = None
        if self._interceptor.calls <= _MAX_CALLS and not self._writer.exhausted():
            with self._rehearsing():
                prepared = self._prepare(eager)
        if prepared is None:
            return invocation.run()
        try:
            result = invocation.run()
        except Exception as error:
            self._raised = error
            with self._rehearsing():
                self._conclude_call(prepared, Side([], failures.describe(error, compiled=True)))
            raise
        snapshot, region = prepared.region.snapshot, prepared.region
        # Reading a corrupt result can crash, and that is the compiler's doing.
        with self._carrying_on():
            actual = Side(observe_call(snapshot, snapshot.tensors, result, self._earlier))
            with self._rehearsing():
                self._conclude_call(prepared, actual)
            self._earlier.update(storages_of(output_tensors(result).values()))
            if prepared.expected.failure is None and region.close(result):
                self._regions = [*self._regions[1 - _MAX_REGIONS :], region]
        return result

    def backward(self, backward: Backward) -> Any:
        if self._writer.exhausted() or not (self._regions or compiles_autograd()):
            return backward.run()
        graph = graph_nodes([edge[0] for edge in map(edge_of, backward.roots) if edge is not None])
        if compiles_autograd():
            return self._compiled_backward(backward, graph)
        passages = [p for p in (region.passage(backward, graph) for region in self._regions) if p is not None]
        try:
            with contextlib.ExitStack() as stack:
                for passage in passages:
                    stack.enter_context(passage.watching(backward, graph))
                result = backward.run()
        except Exception as error:
            for passage in passages:
                if passage.running:
                    self._raised = error
                    failure = failures.describe(error, compiled=True)
                    failures.charge_own_write(failure, written_since=passage.region.written_since())
                    self._conclude_backward(passage, failure)
            raise
        for passage in passages:
            if passage.entered:
                self._conclude_backward(passage, None)
        return result

    def end(self, error: Exception) -> None:
        """An error in the script's own code is the compiler's only if it names the compiler's autograd node,
        as when a result refuses a write that eager's takes."""
        if isinstance(error, RuntimeError) and error is not self._raised and "CompiledFunction" in str(error):
            self._writer.write(Side([]), Side([], failures.describe(error, compiled=True)), [])
        elif not isinstance(error, AssertionError):
            self._channel.send({"note": self._interceptor.describe_ending(error)})

    def _compiled_backward(self, backward: Backward, graph: set[Any]) -> Any:
        """Under compiled autograd the whole pass is compiled, so it is compared with the engine's own."""
        leaves = [node.variable for node in graph if hasattr(node, "variable")]
        if backward.inputs is not None or any(
            getattr(t, "_post_accumulate_grad_hooks", None) for t in leaves
        ):
            return backward.run()

        def perform(*_: Any) -> list[Observation]:
            module = torch._dynamo.compiled_autograd
            with (getattr(module, "_disable", None) or module.disable)():
                grads = torch.autograd.grad(
                    backward.roots, leaves, backward.cotangents, True, allow_unused=True
                )
            return _gradients(leaves, grads)

        earlier, expected = [leaf.grad for leaf in leaves], None
        with self._rehearsing():
            snapshot = Snapshot(Invocation(tuple, (), {}), self._interceptor.bystanders())
            expected = rehearse(snapshot, perform)
            # The graph is freed by the real pass, so the reference runs cannot wait for a difference.
            references = list(self._writer.references(snapshot, perform, expected))
        for leaf in leaves:
            leaf.grad = None
        actual = Side([])
        try:
            result = backward.run()
            actual = Side(_gradients(leaves, [leaf.grad for leaf in leaves]))
        except Exception as error:
            actual = Side([], failures.describe(error, compiled=True))
            raise
        finally:
            for leaf, grad in zip(leaves, earlier):
                if grad is not None:
                    leaf.grad = grad if leaf.grad is None else grad.add_(leaf.grad)
            self._channel.send({"graphs": _graphs_compiled()})
            if expected is not None and expected.failure is None:
                self._writer.write(expected, actual, references)
        return result

    def _forward(self, snapshot: Snapshot) -> Perform:
        def perform(rehearsal: Rehearsal, context: ContextManager[Any]) -> list[Observation]:
            with context:
                result = rehearsal.invocation.run()
            return observe_call(snapshot, rehearsal.tensors, result, self._earlier)

        return perform

    def _prepare(self, eager: Invocation) -> _Prepared:
        snapshot = Snapshot(eager, self._interceptor.bystanders())
        if self._thaws_a_parameter(snapshot):
            snapshot.obstacle = "a parameter has changed, and freezing treats parameters as constants"
        expected = _rehearse_call(snapshot, self._forward(snapshot))
        violation = _find_violation(snapshot)
        # At once, since the compiled call may crash on it.
        if violation is not None and not violation.only_strides:
            self._writer.write(Side([], failures.schema_violation(violation.message)), Side([]), [])
        return _Prepared(Region(snapshot), expected, violation)

    def _thaws_a_parameter(self, snapshot: Snapshot) -> bool:
        if not getattr(sys.modules.get("torch._inductor.config"), "freezing", False):
            return False
        parameters = [tensor for tensor in snapshot.tensors if type(tensor) is torch.nn.Parameter]
        first = [self._frozen.setdefault(parameter, parameter.detach().clone()) for parameter in parameters]
        return not all(map(torch.equal, parameters, first))

    def _conclude_call(self, prepared: _Prepared, actual: Side) -> None:
        region, expected, violation = prepared
        self._channel.send({"graphs": _graphs_compiled()})
        if expected.failure is None and actual.failure is None and not differing(expected, actual):
            hold_to_promises(region.snapshot, expected.observations, actual.observations)
            self._writer.write(expected, actual, [])
        elif violation is not None:
            self._writer.write(expected, Side([], failures.schema_violation(violation.message)), [])
        else:
            references = self._writer.references(region.snapshot, self._forward(region.snapshot), expected)
            self._writer.write(expected, actual, references)

    def _conclude_backward(self, passage: Passage, failure: Json | None) -> None:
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
                expected = rehearse(snapshot, perform)
                self._writer.write(expected, actual, self._writer.references(snapshot, perform, expected))

    @contextlib.contextmanager
    def _rehearsing(self) -> Iterator[None]:
        """If the process dies in here, the compiler is not known to be at fault."""
        self._channel.send({"running": "eager"})
        with self._carrying_on(), self._interceptor.entering(Phase.EAGER), _outside_checkpoints():
            yield
        self._channel.send({"running": "compiled"})

    @contextlib.contextmanager
    def _carrying_on(self) -> Iterator[None]:
        """A value that we cannot copy or read makes a step inconclusive, and the script never hears of it."""
        try:
            yield
        except Exception as error:
            reason = f"a call's state cannot be copied or compared: {type(error).__name__}: {error}"
            self._writer.write(Side([], failures.limitation(reason)), Side([]), [])


def _gradients(leaves: list[Any], grads: Sequence[Any]) -> list[Observation]:
    observer = Observer()
    for i, (leaf, grad) in enumerate(zip(leaves, grads)):
        observer.add_gradient(f"grad{i}", leaf, grad)
    return observer.observations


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


def _outside_checkpoints() -> ContextManager[Any]:
    """Activation checkpointing counts the tensors that are saved under it, and ours must not count."""
    frame: Any = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__") != "torch.utils.checkpoint":
        frame = frame.f_back
    hooks = torch.autograd.graph.saved_tensors_hooks(lambda tensor: tensor.detach(), lambda tensor: tensor)
    return contextlib.nullcontext() if frame is None else hooks
