"""Judges what an exporter makes of a module against the module as it was then, and what it leaves of it."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, ContextManager, Iterator, NamedTuple

import torch
from torch.utils import _pytree as pytree

from .. import failures
from ..channel import Json
from ..observe import Observer
from .compilers import Compiler
from .deployed import leaves, observe_results
from .effects import Side
from .intercept import Phase
from .recording import current_modes
from .reporter import Reporter, Subject, Unchecked
from .snapshot import Invocation, Rehearsal, Snapshot
from .steps import Rehearsals, Step, rehearse

_NO_KERNEL = "NOT_IMPLEMENTED"  # ONNX Runtime's word for an op or a dtype that it lacks


class Origin(NamedTuple):
    snapshot: Snapshot  # of the module's call on the example, before it was exported
    autocast: Any
    program: Any = None  # the ExportedProgram, which knows what other inputs are in range
    state: dict[str, Any] | None = None  # its parameters and buffers, once they have been built in

    def built_in(self) -> Origin:
        """A program shares these with its module, which may have changed them since it was exported."""
        return self._replace(state={name: t.detach().clone() for name, t in self.program.state_dict.items()})


class Artifact:
    """Something that can be called in the module's place."""

    def __init__(
        self, origin: Origin, route: str, reporter: Callable[[], Reporter], module: Any = None
    ) -> None:
        """`module` is the artifact itself, if it has parameters and buffers that the script can change."""
        self._origin, self._route, self._reporter, self._module = origin, route, reporter, module
        self._has_state = False  # that calls change, and that we cannot see

    def try_example(self, function: Callable[[], Callable[..., Any]]) -> None:
        """`function` loads the artifact. The script never hears of this call, and nothing changes."""
        reporter, snapshot = self._reporter(), self._origin.snapshot
        with reporter.carrying_on():
            with reporter.rehearsing(), snapshot.rehearsal() as rehearsal:
                arguments = pytree.tree_map(lambda leaf: leaf, rehearsal.invocation[1:])
                state = Snapshot(Invocation(self._module, (), {}), []) if self._module else None
            with state.rehearsal() if state else contextlib.nullcontext(), contextlib.suppress(Exception):
                self.call(Invocation(lambda *args, **kwargs: function()(*args, **kwargs), *arguments), True)
        self._has_state = False

    def call(self, deployed: Invocation, is_new: bool = False) -> Any:
        reporter, subject = self._reporter(), None
        with reporter.carrying_on(), reporter.rehearsing():
            number, site = reporter.announce(self._origin.snapshot.invocation.function)
            if not reporter.settled:
                snapshot = self._eager_call(deployed)
                expected = rehearse(snapshot, self._perform)
                subject = Subject(snapshot, Compiler(self._route), number, site, is_new)
        actual = Side([])
        try:
            with reporter.phases.entering(Phase.COMPILED):
                result = deployed.run()
            with reporter.carrying_on():
                actual = observe_results(result, self._state(self._module, deployed))
            return result
        except Exception as error:
            failure = failures.describe(error, compiled=True)
            actual = Side(
                [], {**failure, "kind": "limitation"} if _NO_KERNEL in failure["message"] else failure
            )
            raise
        finally:
            with reporter.carrying_on(), reporter.rehearsing():
                if subject is not None:
                    step = Step(expected, actual, Rehearsals(subject.snapshot, self._perform, expected, None))
                    reporter.submit(step, subject, {"graphs": 1})

    def _perform(self, rehearsal: Rehearsal, context: ContextManager[Any]) -> Side:
        module = rehearsal.invocation.function
        before = [tensor.clone() for tensor in _buffers(module).values()]
        with context:
            result = rehearsal.invocation.run()
        after = list(_buffers(module).values())
        self._has_state |= len(before) != len(after) or not all(map(torch.equal, before, after))
        return observe_results(result, self._state(module, rehearsal.invocation))

    def _state(self, module: Any, call: Invocation) -> dict[str, Any]:
        """ONNX writes to no argument."""
        arguments = [] if self._route == "onnxruntime" else leaves(call[1:])
        state = {f"in{i}": leaf for i, leaf in enumerate(arguments) if isinstance(leaf, torch.Tensor)}
        shared = _buffers(self._module).keys() & _buffers(self._origin.snapshot.invocation.function).keys()
        return {**state, **{name: t for name, t in sorted(_buffers(module).items()) if name in shared}}

    def _eager_call(self, deployed: Invocation) -> Snapshot:
        origin = self._origin
        if self._has_state and self._module is None:
            raise Unchecked("the deployed model has buffers of its own, which earlier calls have changed")
        if autocast_now() != origin.autocast:
            raise Unchecked("the deployed model is called under another autocast than it was exported with")
        arguments = pytree.tree_map(lambda leaf: leaf, deployed[1:])
        if _form(arguments) != _form(origin.snapshot.invocation[1:]):
            self._require_in_range(arguments)
        current = _tensors(self._module) if self._module else origin.state or {}
        with origin.snapshot.rehearsal() as rehearsal:
            for name, tensor in _tensors(rehearsal.invocation.function).items():
                if name in current and not torch.equal(tensor, current[name].to(tensor)):
                    tensor.data.copy_(current[name])
            return Snapshot(Invocation(rehearsal.invocation.function, *arguments), [])

    def _require_in_range(self, arguments: Any) -> None:
        if self._origin.program is None:
            raise Unchecked("a traced model is called with other sizes than it was traced with")
        with Snapshot(Invocation(self._origin.program.module(), *arguments), []).rehearsal() as rehearsal:
            try:
                rehearsal.invocation.run()
            except Exception as error:
                # An op that fails is past the program's checks of its inputs.
                if not str(error).startswith(("Guard failed", "Expected input", "Trying to flatten")):
                    return
                raise Unchecked(
                    "the deployed model is called outside the range that it was exported for"
                ) from None


@contextlib.contextmanager
def exporting(reporter: Reporter, example: Invocation) -> Iterator[list[Origin]]:
    """Around an exporter's work on a module. Yields its origin, if that can be had. An exporter may refuse,
    but either way it must leave none of its own tensors in the module."""
    found: list[Origin] = []
    with reporter.carrying_on(), reporter.rehearsing():
        number, site = reporter.announce(example.function, only_exports=True)
        before = _belongings(example.function)
        found.append(Origin(Snapshot(example, []), autocast_now()))
    try:
        with reporter.phases.entering(Phase.COMPILED):
            yield found
    except Exception as error:
        reason = failures.describe(error, compiled=True)["message"].strip().partition("\n")[0]
        reporter.unchecked.append(f"the exporter refuses the model: {reason}")
        raise
    finally:
        with reporter.carrying_on(), reporter.rehearsing():
            if found and not reporter.settled:
                _judge_damage(reporter, example.function, before, {"of_call": number, "damaged_at": site})


def autocast_now() -> Any:
    return current_modes("cpu").autocast, current_modes("cuda").autocast


def _judge_damage(reporter: Reporter, module: Any, before: dict[str, Any], notes: Json) -> None:
    """The module's own code may set a tensor while it is traced, but not to one of the tracer's."""
    after = _belongings(module)
    damaged = [name for name, value in after.items() if _is_tracers(value) and value is not before.get(name)]
    if not damaged:
        return
    sides = []
    for belongings in (before, after):
        observer = Observer()
        for name in damaged:
            value = belongings.get(name)
            observer.add(
                f"{name} after exporting", "state", "None" if value is None else f"a {type(value).__name__}"
            )
        sides.append(Side(observer.observations))
    notes["damaged_at"] = {**notes["damaged_at"], "module": damaged[0].rpartition(".")[0]}
    reporter.submit(Step(sides[0], sides[1]), notes={**notes, "graphs": 1})


def _belongings(module: Any) -> dict[str, Any]:
    """Each parameter, buffer and other tensor attribute, by its dotted path."""
    return {
        f"{path}.{name}".lstrip("."): value
        for path, part in (module.named_modules() if isinstance(module, torch.nn.Module) else ())
        for table in (part._parameters, part._buffers, vars(part))
        for name, value in table.items()
        if isinstance(value, torch.Tensor)
    }


def _is_tracers(value: Any) -> bool:
    return type(value).__name__ in ("FakeTensor", "FunctionalTensor")


def _buffers(module: Any) -> dict[str, Any]:
    return dict(module.named_buffers()) if isinstance(module, torch.nn.Module) else {}


def _tensors(module: Any) -> dict[str, Any]:
    return {**dict(module.named_parameters()), **_buffers(module)}


def _form(arguments: Any) -> list[Any]:
    return [
        (leaf.dtype, leaf.shape) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves(arguments)
    ]
