"""Holds custom ops to their declarations in an eager run. The compiler may believe what an op declares, so
where that is false the op is at fault, whatever the compiled run then does."""

from __future__ import annotations

import contextlib
import inspect
import re
from typing import Any, Callable, Iterator, NamedTuple

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from . import failures, observe, slopes
from .channel import Channel, Json
from .op_call import PYTORCH_LIBRARIES, OpCall, is_written, tensors_in
from .program import Program, Stop


class Violation(NamedTuple):
    message: str
    # Shape functions are often loose about strides, which matters only to a backend that relies on them.
    only_strides: bool = False


def find_violation(run: Callable[[], list[Any]]) -> Violation | None:
    """`run` calls a function eagerly, on arguments that it may change, and returns the tensors it gave."""
    mode = _SchemaMode()
    try:
        with mode:
            outputs = run()
    except Exception:
        outputs = []
    violations = [*mode.violations, *_check_backward(outputs)]
    return min(violations, key=lambda violation: violation.only_strides, default=None)


def check_program(description: Json, channel: Channel) -> None:
    """One message with the first violation, or none."""
    try:
        program = Program(description)
    except Exception:
        return

    def checked(*args: Any) -> None:
        seen = slopes.OwnCalls()

        def run() -> list[Any]:
            with seen:
                return list(tensors_in(program.function(*args)))

        violation = find_violation(run) or next(_check_slopes(seen.calls), None)
        if violation is not None:
            channel.send({"failure": failures.schema_violation(violation.message)})
            raise Stop

    program.run(checked, lambda kind, message: None)


class _SchemaMode(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.violations: list[Violation] = []

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = OpCall.of(op, args, kwargs)
        if op.namespace in PYTORCH_LIBRARIES or not all(map(observe.has_memory, call.tensors())):
            return call.run()
        promised = _run_shape_function(call)
        protected = _protected_arguments(call)
        before = {name: _contents(value) for name, value in protected.items()}
        try:
            returned = call.run()
        except RuntimeError as error:
            # torch.library.custom_op makes this one check itself.
            if "may not alias any inputs" in str(error):
                self._report(call, "returns memory of an argument or of another result; return a clone")
            raise
        written = [name for name, value in protected.items() if _contents(value) != before[name]]
        if written:
            what = f"writes to {', '.join(written)}, which its schema does not declare"
            self._report(call, f"{what}; the schema should be {_declaring_writes(op._schema, written)}")
        self._check_aliases(call, returned)
        if promised is not None:
            self._check_metadata(call, promised, list(tensors_in(returned)))
        return returned

    def _report(self, call: OpCall, what: str, only_strides: bool = False) -> None:
        self.violations.append(Violation(f"{_short_name(call.op)} {what}", only_strides))

    def _check_aliases(self, call: OpCall, returned: Any) -> None:
        schema = call.op._schema
        owners = {observe.address(t): name for name, value in call.named.items() for t in tensors_in(value)}
        for position, (slot, value) in enumerate(
            zip(schema.returns, returned if len(schema.returns) > 1 else [returned])
        ):
            for where in map(observe.address, tensors_in(value) if slot.alias_info is None else ()):
                if where and where in owners:
                    advice = "return a clone"
                    if owners[where] in call.named:
                        advice += (
                            f", or the schema should be {_declaring_alias(schema, owners[where], position)}"
                        )
                    self._report(call, f"returns memory of {owners[where]} without declaring it; {advice}")
                owners[where] = "another result"

    def _check_metadata(self, call: OpCall, promised: list[Any], actual: list[Any]) -> None:
        if len(promised) != len(actual):
            self._report(call, f"returns {len(actual)} tensors, but its shape function {len(promised)}")
        for fake, real in zip(promised, actual):
            sizes = [size if isinstance(size, int) else None for size in fake.shape]
            fits = len(sizes) == real.dim() and all(size in (None, n) for size, n in zip(sizes, real.shape))
            if not fits or fake.dtype != real.dtype:
                given, got = f"{fake.dtype} {list(fake.shape)}", f"{real.dtype} {list(real.shape)}"
                self._report(call, f"returns {got}, but its shape function gives {given}")
            elif (
                None not in sizes
                and real.numel()
                and _significant_strides(fake) != _significant_strides(real)
            ):
                given, got = str(list(fake.stride())), str(list(real.stride()))
                self._report(call, f"returns strides {got}, but its shape function gives {given}", True)


def _short_name(op: Any) -> str:
    return str(op._schema.name).partition("::")[2]


def _significant_strides(tensor: Any) -> list[int]:
    return [stride for size, stride in zip(tensor.shape, tensor.stride()) if size > 1]


def _contents(value: Any) -> list[tuple[Any, bytes]]:
    observer = observe.Observer()
    observer.add("", "input", value)
    return [(found.record.get("sizes"), found.elements) for found in observer.observations]


def _protected_arguments(call: OpCall) -> dict[str, Any]:
    """Those that the op promises to leave alone, unless they share memory with one that it may write."""
    writable = {observe.address(tensor) for tensor in call.written()}
    return {
        name: value
        for name, value in call.named.items()
        if not any(observe.address(tensor) in writable for tensor in tensors_in(value))
    }


def _run_shape_function(call: OpCall) -> list[Any] | None:
    """None if the op has none, or if it does not run."""
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    try:
        mode = FakeTensorMode(shape_env=ShapeEnv(), allow_fallback_kernels=False)
        with torch._C._ForceDispatchKeyGuard(*_default_dispatch_keys()), mode, torch.no_grad():

            def fake(value: Any) -> Any:
                if not isinstance(value, torch.Tensor):
                    return value
                return torch.empty_strided(
                    value.shape, value.stride(), dtype=value.dtype, device=value.device
                )

            return list(tensors_in(call.map(fake).run()))
    except Exception:
        return None


def _default_dispatch_keys() -> tuple[Any, Any]:
    """Inside a mode, dispatch skips the keys that fake tensors need."""
    keys, key = torch._C.DispatchKeySet, torch._C.DispatchKey
    return keys(key.BackendSelect) | keys(key.ADInplaceOrView), keys(key.AutocastCPU) | keys(key.AutocastCUDA)


def _annotate(text: str, name: str, annotation: str) -> str:
    return re.sub(rf"Tensor(\([^)]*\))?([?\[\]]* {name})\b", rf"Tensor({annotation})\2", text, count=1)


def _unqualified(schema: Any) -> tuple[str, Iterator[str]]:
    """The schema's text, and the alias letters that it does not use."""
    text = str(schema).partition("::")[2]
    return text, (letter for letter in "abcdefghijklmnopqrstuvwxyz" if f"Tensor({letter}" not in text)


def _declaring_writes(schema: Any, names: list[str]) -> str:
    text, letters = _unqualified(schema)
    for name, letter in zip(names, list(letters)):
        text = _annotate(text, name, f"{letter}!")
    return text


def _declaring_alias(schema: Any, name: str, position: int) -> str:
    text, letters = _unqualified(schema)
    annotation = next(letters) + "!" * any(p.name == name and is_written(p) for p in schema.arguments)
    parameters, _, results = _annotate(text, name, annotation).rpartition(" -> ")
    slots = results.split(", ")
    slots[position] = slots[position].replace("Tensor", f"Tensor({annotation})", 1)
    return f"{parameters} -> {', '.join(slots)}"


def _check_backward(outputs: list[Any]) -> list[Violation]:
    """A backward of the wrong arity is a violation once it makes eager's backward fail. The count is of what
    the user's function returned, since PyTorch can itself miscount the slots."""
    roots = []
    for output in outputs:
        # Autograd refuses to say for some views whose base has been written.
        with contextlib.suppress(RuntimeError):
            roots += [] if output.grad_fn is None else [output]
    nodes = list(graph_nodes([root.grad_fn for root in roots]))
    custom = [node for node in nodes if hasattr(node, "_forward_cls")]
    leaves = [node.variable for node in nodes if hasattr(node, "variable")]
    if not custom or not leaves:
        return []
    miscounts: list[Violation] = []
    try:
        with contextlib.ExitStack() as stack:
            for function in {node._forward_cls for node in custom}:
                stack.enter_context(_counting_slots(function, miscounts))
            torch.autograd.grad(roots, leaves, [torch.ones_like(root) for root in roots], allow_unused=True)
    except Exception as error:
        found = re.search(
            r"function (\w+)Backward returned an incorrect number of gradients (\(.*?\))", str(error)
        )
        if found and not found[1].startswith(("Generated", "Compiled")):
            miscounts.append(Violation(f"the backward of {found[1]} has the wrong arity {found[2]}"))
        return miscounts
    return []


def _check_slopes(calls: list[Any]) -> Iterator[Violation]:
    for op, args, kwargs in calls:
        position = slopes.wrong_gradient(op, args, kwargs)
        if position is not None:
            name = op._schema.arguments[position].name
            yield Violation(f"the backward of {_short_name(op)} differs from numerical gradients for {name}")


def graph_nodes(roots: list[Any], stop: Callable[[Any, int], bool] = lambda node, slot: False) -> set[Any]:
    """The autograd nodes that gradients reach from `roots`, without crossing an edge at which to `stop`."""
    seen = {root for root in roots if root is not None}
    pending = list(seen)
    while pending:
        for node, slot in pending.pop().next_functions:
            if node is not None and node not in seen and not stop(node, slot):
                seen.add(node)
                pending.append(node)
    return seen


@contextlib.contextmanager
def _counting_slots(function: Any, miscounts: list[Violation]) -> Iterator[None]:
    """For the autograd.Function that torch.library makes around a registered backward."""
    captured = (
        inspect.getclosurevars(function.backward).nonlocals if inspect.isfunction(function.backward) else {}
    )
    info, op = captured.get("info"), captured.get("op")
    backward = getattr(info, "_backward_fn", None)
    if info is None or op is None or backward is None:
        yield
        return
    slots = [parameter.name for parameter in op._schema.arguments if not parameter.kwarg_only]

    def counted(*args: Any) -> Any:
        result = backward(*args)
        count = len(result) if isinstance(result, tuple) else 1
        if count != len(slots):
            wanted = f"one for each of ({', '.join(slots)})"
            miscounts.append(
                Violation(f"the backward of {_short_name(op)} returns {count} gradients, not {wanted}")
            )
        return result

    info._backward_fn = counted
    try:
        yield
    finally:
        info._backward_fn = backward
