"""Checks a script: each compiled call, and each backward pass through one, is a step for the judge."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections import deque
from typing import Any, ContextManager, NamedTuple, Sequence

import torch

from .. import failures
from ..channel import Json
from ..observe import Observer
from ..schema_oracle import Violation, find_violation, graph_nodes
from .ambient import torch_streams
from .compilers import Compiler
from .copies import is_transformed
from .effects import Side, observe_call, observe_modes, output_tensors, storages_of
from .gradients import MARK, Passage, Region, edge_of
from .intercept import Backward, Compiled, compiles_autograd
from .layouts import hold_to_promises
from .randomness import Draws
from .reporter import Reporter, Subject, Unchecked, graphs_compiled
from .snapshot import Invocation, Rehearsal, Snapshot
from .steps import Perform, Recorded, Rehearsals, Step, rehearse
from .turns import Turn

# A call keeps a copy of its state until a backward pass has gone through it. Beyond this, the oldest are
# given up.
_KEPT_BYTES = 1 << 31
_KEPT_CALLS = 4096
_KEPT_SPENT = 2
_KEPT_SPENT_BYTES = 1 << 24


class _Call(NamedTuple):
    region: Region
    expected: Side
    draws: Draws
    violation: Violation | None
    subject: Subject


class Checker:
    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._carrying_on, self._rehearsing = reporter.carrying_on, reporter.rehearsing
        self._call_turn = Turn()
        self._threads: set[int] = set()  # that have made calls
        self._calls: dict[object, _Call] = {}  # that a backward pass may come through, by their nodes' marks
        self._spent: deque[object] = deque()  # those of them that one has freed
        self._raised: Exception | None = None  # by compiled code, and judged already
        self._frozen: dict[Any, Any] = {}  # each parameter's value when it was first frozen
        self._earlier: set[Any] = set()  # the storages of earlier results

    def call(self, eager: Invocation, compiled: Compiled) -> Any:
        invocation = eager._replace(function=compiled.function)
        if self._reporter.settled:
            return invocation.run()
        with self._call_turn.taken():
            self._threads.add(threading.get_ident())
            call = None
            with self._carrying_on(), self._rehearsing():
                call = self._prepare(eager, compiled)
            return invocation.run() if call is None else self._run(invocation, call)

    def backward(self, backward: Backward) -> Any:
        if self._reporter.settled or not (self._threads or compiles_autograd()):
            return backward.run()
        with self._call_turn.taken():
            graph = graph_nodes([edge[0] for edge in map(edge_of, backward.roots) if edge is not None])
            return (self._compiled_backward if compiles_autograd() else self._backward)(backward, graph)

    def end(self, error: BaseException | None, description: str) -> None:
        """An error in the script's own code is the compiler's only if it names the compiler's autograd node,
        as when a result refuses a write that eager's takes."""
        with self._call_turn.taken(), self._carrying_on(), self._rehearsing():
            if (
                isinstance(error, RuntimeError)
                and error is not self._raised
                and "CompiledFunction" in str(error)
            ):
                self._reporter.submit(Step(Side([]), Side([], failures.describe(error, compiled=True))))
            elif error is not None:
                self._reporter.channel.send({"ending": description})
            self._reporter.settled = True  # daemon threads go on

    def _prepare(self, eager: Invocation, compiled: Compiled) -> _Call | None:
        number, site = self._reporter.announce(eager.function)
        if self._reporter.settled:
            return None
        snapshot = Snapshot(eager, self._reporter.phases.bystanders())
        if snapshot.obstacle:
            raise Unchecked(snapshot.obstacle)
        if self._thaws_a_parameter(snapshot):
            raise Unchecked("a parameter has changed, and freezing treats parameters as constants")
        streams = [torch_streams()] * 2

        def perform(rehearsal: Rehearsal, context: ContextManager[Any]) -> Side:
            side = self._forward(snapshot)(rehearsal, context)
            streams[1] = torch_streams()
            return side

        shared = [tensor for tensor in snapshot.tensors if is_transformed(tensor)]
        versions = [tensor._version for tensor in shared]
        expected = rehearse(snapshot, perform)
        if versions != [tensor._version for tensor in shared]:
            raise Unchecked(
                "the function writes to a tensor of a torch.func transform, which cannot be copied"
            )
        violation = _find_violation(snapshot)
        # At once, since the compiled call may crash on it.
        if violation is not None and not violation.only_strides:
            self._reporter.submit(Step(Side([], failures.schema_violation(violation.message)), Side([])))
        draws = Draws(streams[0], streams[1], compiled.options.get("backend"))
        subject = Subject(snapshot, Compiler.of(compiled.options), number, site)
        return _Call(Region(snapshot), expected, draws, violation, subject)

    def _run(self, invocation: Invocation, call: _Call) -> Any:
        snapshot = call.region.snapshot
        watched, graphs = len(snapshot.watched), graphs_compiled()
        try:
            with call.draws.compiling():
                result = invocation.run()
        except Exception as error:
            self._raised = error
            actual = Side(observe_modes(), failures.describe(error, compiled=True))
            with self._carrying_on(), self._rehearsing():
                self._conclude_call(call, actual)
            raise
        call = call._replace(
            subject=call.subject._replace(is_new=call.subject.number == 1 or graphs_compiled() > graphs)
        )
        # Another thread's draws fall between ours.
        if self._threads == {threading.main_thread().ident}:
            call.draws.note(torch_streams())
        with self._carrying_on():
            # Reading a corrupt result can crash, and that is the compiler's doing.
            actual = observe_call(snapshot, snapshot.real(), result, self._earlier)
            with self._rehearsing():
                if len(snapshot.watched) > watched:  # only the compiled call has changed something
                    call = call._replace(expected=rehearse(snapshot, self._forward(snapshot)))
                self._conclude_call(call, actual)
                if call.expected.failure is None and call.region.close(result):
                    self._keep(call._replace(expected=Side([])))
            self._earlier = {storage for storage in self._earlier if not storage.expired()}
            self._earlier.update(storages_of(output_tensors(result, snapshot).values()))
        return result

    def _keep(self, call: _Call) -> None:
        mark = object()
        call.region.mark(mark)
        self._calls[mark] = call
        size = sum(kept.region.snapshot.size for kept in self._calls.values())
        while len(self._calls) > 1 and (size > _KEPT_BYTES or len(self._calls) > _KEPT_CALLS):
            size -= self._calls.pop(next(iter(self._calls))).region.snapshot.size

    def _forget(self, mark: object) -> None:
        """Its graph has been freed. It stays for a while, since a graph that saves nothing can be used
        again."""
        self._spent.append(mark)
        is_heavy = mark in self._calls and self._calls[mark].region.snapshot.size > _KEPT_SPENT_BYTES
        while len(self._spent) > (0 if is_heavy else _KEPT_SPENT):
            self._calls.pop(self._spent.popleft(), None)

    def _backward(self, backward: Backward, graph: set[Any]) -> Any:
        passages: dict[object, Passage] = {}
        calls = dict(self._calls)
        marks = {node.metadata.get(MARK) for node in graph} - {None}
        self._reporter.unchecked += ["too many calls wait for their backward pass"] * len(
            marks - calls.keys()
        )
        for mark in [mark for mark in self._calls if mark in marks]:
            if passage := self._calls[mark].region.passage(backward, graph):
                passages[mark] = passage
            else:
                self._reporter.unchecked.append(
                    "a backward pass enters a call where the eager one has no counterpart"
                )
        try:
            with contextlib.ExitStack() as stack:
                for mark, passage in passages.items():
                    stack.enter_context(calls[mark].draws.compiling())
                    stack.enter_context(passage.watching(backward, graph))
                result = backward.run()
        except Exception as error:
            for mark, passage in passages.items():
                if passage.running:
                    self._raised = error
                    failure = failures.describe(error, compiled=True)
                    failures.charge_own_write(failure, written_since=passage.region.written_since())
                    self._conclude_backward(passage, calls[mark], failure)
            raise
        for mark, passage in passages.items():
            if passage.entered:
                self._conclude_backward(passage, calls[mark], None)
                if not backward.retains:
                    self._forget(mark)
        return result

    def _compiled_backward(self, backward: Backward, graph: set[Any]) -> Any:
        """Under compiled autograd the whole pass is compiled, so it is compared with the engine's own."""
        leaves = [node.variable for node in graph if hasattr(node, "variable")]
        if backward.inputs is not None or any(
            getattr(t, "_post_accumulate_grad_hooks", None) for t in leaves
        ):
            self._reporter.unchecked.append(
                "compiled autograd runs with `inputs`, or with hooks after accumulation"
            )
            return backward.run()

        def perform(*_: Any) -> Side:
            module = torch._dynamo.compiled_autograd
            with (getattr(module, "_disable", None) or module.disable)():
                grads = torch.autograd.grad(
                    backward.roots, leaves, backward.cotangents, True, allow_unused=True
                )
            return _gradients(leaves, grads)

        earlier, reference = [leaf.grad for leaf in leaves], None
        with self._carrying_on(), self._rehearsing():
            snapshot = Snapshot(Invocation(tuple, (), {}), self._reporter.phases.bystanders())
            expected = rehearse(snapshot, perform)
            if expected.failure is not None:
                raise Unchecked(f"the backward pass cannot be rehearsed: {expected.failure['message']}")
            # The graph is freed by the real pass, so the reference runs cannot wait for a difference.
            reference = Recorded(Rehearsals(snapshot, perform, expected, None))
        for leaf in leaves:
            leaf.grad = None
        actual = Side([])
        try:
            result = backward.run()
            actual = _gradients(leaves, [leaf.grad for leaf in leaves])
        except Exception as error:
            actual = Side([], failures.describe(error, compiled=True))
            raise
        finally:
            for leaf, grad in zip(leaves, earlier):
                if grad is not None:
                    leaf.grad = grad if leaf.grad is None else grad.add_(leaf.grad)
            if reference is not None:
                with self._carrying_on(), self._rehearsing():
                    self._reporter.submit(Step(expected, actual, reference), notes={"backward": True})
        return result

    def _forward(self, snapshot: Snapshot) -> Perform:
        def perform(rehearsal: Rehearsal, context: ContextManager[Any]) -> Side:
            with context:
                result = rehearsal.invocation.run()
            return observe_call(snapshot, rehearsal, result, self._earlier)

        return perform

    def _thaws_a_parameter(self, snapshot: Snapshot) -> bool:
        if not getattr(sys.modules.get("torch._inductor.config"), "freezing", False):
            return False
        parameters = [tensor for tensor in snapshot.tensors if type(tensor) is torch.nn.Parameter]
        first = [self._frozen.setdefault(parameter, parameter.detach().clone()) for parameter in parameters]
        return not all(map(torch.equal, parameters, first))

    def _conclude_call(self, call: _Call, actual: Side) -> None:
        snapshot, expected = call.region.snapshot, call.expected
        if expected.failure is None and actual.failure is None:
            hold_to_promises(snapshot, expected.observations, actual.observations)
        reference = Rehearsals(snapshot, self._forward(snapshot), expected, call.draws)
        notes = {"suspect": failures.schema_violation(call.violation.message)} if call.violation else {}
        self._reporter.submit(Step(expected, actual, reference), call.subject, notes)

    def _conclude_backward(self, passage: Passage, call: _Call, failure: Json | None) -> None:
        def perform(rehearsal: Rehearsal, context: ContextManager[Any]) -> Side:
            with context:
                result = rehearsal.invocation.run()
            return passage.expected(rehearsal, result)

        snapshot = passage.region.snapshot
        with self._carrying_on(), self._rehearsing():
            actual = Side([], failure)
            if failure is None:
                actual = rehearse(snapshot, lambda rehearsal, _: passage.actual(rehearsal))
                if actual.failure is not None:
                    raise Unchecked(f"the gradients cannot be followed: {actual.failure['message']}")
            expected = rehearse(snapshot, perform)
            if expected.observations or expected.unseen or failure:
                step = Step(expected, actual, Rehearsals(snapshot, perform, expected, call.draws))
                self._reporter.submit(step, call.subject, {"backward": True})


def _gradients(leaves: list[Any], grads: Sequence[Any]) -> Side:
    observer = Observer()
    for i, (leaf, grad) in enumerate(zip(leaves, grads)):
        observer.add_gradient(f"grad{i}", leaf, grad)
    return Side(observer.observations)


def _find_violation(snapshot: Snapshot) -> Violation | None:
    with snapshot.rehearsal() as rehearsal:
        return find_violation(lambda: list(output_tensors(rehearsal.invocation.run(), snapshot).values()))
