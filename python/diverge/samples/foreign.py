"""Valid calls of ops outside the catalog, from the samples of PyTorch's OpInfo.

A call is sent only after it has run here just as a program would spell it."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from typing import Any, Iterator, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .. import observe, spelling
from ..channel import Channel, Json, Message
from ..internals import lookup
from ..op_call import map_leaves, tensors_in

# The grammar draws calls evenly, so these are weights. There is less to go wrong in an op for which the
# compiler only calls the eager kernel.
CALLS_PER_OP = 9
_CALLS_PER_FALLBACK = 1
_CALLS_PER_TEXT = 3
_SAMPLES_READ = 40
_MAX_ELEMENTS = 1024
_MAX_OPERANDS = 8
_MAX_RANK = 5

# Ops that cannot be judged, or not once their operands are replaced.
_LEFT_OUT = re.compile(
    # Factors are unique only up to signs, order or pivoting.
    r"\b(eig|eigh|eigvals|svd|qr|geqrf|lstsq|lu|lu_\w+|ldl_\w+)$"
    # These expose memory, or what is undefined when indices repeat.
    r"|empty|resize|as_strided|unsafe|max_unpool"
    # After a failure these return unspecified values instead of raising.
    r"|_ex$"
)


class Example(NamedTuple):
    callee: str
    args: list[Any]
    kwargs: dict[str, Any]

    def run(self) -> Any:
        if self.callee.startswith("Tensor."):
            member = getattr(self.args[0], self.callee[len("Tensor.") :])
            return member(*self.args[1:], **self.kwargs) if callable(member) else member
        return resolve(self.callee)(*self.args, **self.kwargs)

    def map(self, function: Any) -> Example:
        kwargs = {keyword: map_leaves(function, value) for keyword, value in self.kwargs.items()}
        return Example(self.callee, map_leaves(function, self.args), kwargs)

    def operands(self) -> list[Any]:
        return list(tensors_in([self.args, list(self.kwargs.values())]))


def learn_from_opinfo(request: Json, channel: Channel) -> None:
    """A message for each call, or one with a "problem"."""
    try:
        from torch.testing._internal import common_methods_invocations as tables
    except Exception as error:
        channel.send({"problem": f"{type(error).__name__}: {error}"})
        return
    kinds = ("unary", "binary", "pointwise", "reduce", "lerp", "other")
    foreach = [info for kind in kinds for info in getattr(tables, f"foreach_{kind}_op_db", ())]
    native = set(request["native"])
    for info in [*tables.op_db, *foreach]:
        name = info.name.replace("nn.functional.", "").replace("linalg.vector_norm", "vector_norm")
        callee = _callee(info.name)
        if name in native or callee is None or _LEFT_OUT.search(info.name):
            continue
        dtypes = sorted(info.supported_dtypes("cpu"), key=str)
        examples = list(
            _foreach_examples(callee) if info.name.startswith("_foreach_") else _samples(info, callee)
        )
        for variant in sorted({example.callee for example in examples}):
            label = info.name + "_" * (variant != callee)
            calls = [example for example in examples if example.callee == variant]
            count = _CALLS_PER_FALLBACK if _falls_back(calls[0]) else CALLS_PER_OP
            send_some(channel, label, calls, dtypes, count)


class _OpRecorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.ops: set[Any] = set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.ops.add(func)
        return func(*args, **(kwargs or {}))


def _falls_back(example: Example) -> bool:
    """Whether the call runs an op that Inductor neither decomposes nor lowers."""
    with contextlib.suppress(Exception), _OpRecorder() as recorder:
        example.map(lambda value: value.clone() if isinstance(value, torch.Tensor) else value).run()
    decomposed = lookup("decompositions", "_inductor.decomposition") or {}
    lowered, called = (lookup(name, "_inductor.lowering") or () for name in ("lowerings", "fallbacks"))
    return any(
        op not in decomposed
        and (op in called or op not in lowered)
        and not op._schema.is_mutable
        and not op.is_view
        for op in recorder.ops
    )


def resolve(callee: str) -> Any:
    return functools.reduce(getattr, callee.split(".")[1:], torch)


def _callee(name: str) -> str | None:
    with contextlib.suppress(AttributeError):
        if callable(resolve(f"torch.{name}")):
            return f"torch.{name}"
    if hasattr(torch.Tensor, name):
        return f"Tensor.{name}"
    return f"torch.ops.aten.{name}" if "." not in name and hasattr(torch.ops.aten, name) else None


def _samples(info: Any, callee: str) -> Iterator[Example]:
    supported = info.supported_dtypes("cpu")
    dtype = next(
        (d for d in (torch.float32, torch.int64, torch.complex64, torch.bool) if d in supported), None
    )
    torch.manual_seed(0)
    with contextlib.suppress(Exception):
        for sample in itertools.islice(info.sample_inputs("cpu", dtype), _SAMPLES_READ):
            kwargs = {
                key: value for key, value in sample.kwargs.items() if key not in ("device", "requires_grad")
            }
            yield Example(callee, [sample.input, *sample.args], kwargs)


def _foreach_examples(callee: str) -> Iterator[Example]:
    """OpInfo's own samples are lists of twenty large tensors, so these are made from the signatures."""
    torch.manual_seed(0)

    def tensors() -> list[Any]:
        return [torch.rand(shape) * 0.75 + 0.125 for shape in ([3, 4], [5])]

    tails: list[list[Any]] = [[], [tensors()], [2.0], [[0.5, 3]], [torch.tensor(1.5)]]
    tails += [[tensors(), tensors()], [tensors(), 0.25], [tensors(), tensors(), 0.5]]
    for variant, tail in itertools.product((callee, f"{callee}_"), tails):
        yield Example(variant, [tensors(), *tail], {})


def send_some(channel: Channel, name: str, examples: list[Example], dtypes: list[Any], count: int) -> None:
    """Calls that differ in their text come first, since the grammar varies operands but not attributes."""
    by_text: dict[str, list[Message]] = {}
    for message in filter(None, map(as_message, examples)):
        by_text.setdefault(message.head["text"], []).append(message)
    groups = [group[:_CALLS_PER_TEXT] for group in by_text.values()]
    groups = groups[:: max(1, len(groups) // count)]
    interleaved = (message for row in itertools.zip_longest(*groups) for message in row if message)
    for head, blob in itertools.islice(interleaved, count):
        channel.send({**head, "op": name, "dtypes": [observe.dtype_name(dtype) for dtype in dtypes]}, blob)


def as_message(example: Example) -> Message | None:
    """None unless the call is small, deterministic and expressible, and gives finite tensors."""
    if not all(map(_is_small, example.operands())) or len(example.operands()) > _MAX_OPERANDS:
        return None
    example = example.map(lambda value: value.detach().clone() if isinstance(value, torch.Tensor) else value)
    operands = example.operands()
    names = {id(operand): f"x{i}" for i, operand in enumerate(operands)}
    head, blob = observe.values(operands)
    before = [observe.values([operand]).blob for operand in operands]
    state = torch.get_rng_state()
    try:
        call = spelling.call_text(*example, lambda value: names.get(id(value)))
        returned = example.run()
    except (Exception, spelling.Inexpressible):
        return None
    results = list(returned) if isinstance(returned, (list, tuple)) else [returned]
    if returned is None or example.callee.endswith("_"):
        results = []
    written = [observe.values([operand]).blob != old for operand, old in zip(operands, before)]
    if not results and not any(written) and "torch.ops" not in example.callee:
        return None
    if len(results) > _MAX_OPERANDS or not torch.equal(state, torch.get_rng_state()):
        return None
    if not all(_is_small(result) and bool(result.isfinite().all()) for result in results):
        return None
    outputs = [f"t{i}" for i in range(len(results))]
    body = [spelling.statement(outputs, call), *spelling.returning(outputs)]
    function = spelling.block(f"fn({', '.join(names.values())})", body)
    # Only the function is read, but a program must have a call.
    step = spelling.block("call", spelling.returning(["None"] * len(names)))
    text = "\n".join(["dvg 1", *function, *step, ""])
    return Message({**head, "callee": example.callee, "text": text, "written": written}, blob)


def _is_small(value: Any) -> bool:
    if type(value) is not torch.Tensor or not observe.has_memory(value):
        return False
    has_dtype = observe.dtype_name(value.dtype) in observe.DTYPES
    return has_dtype and 0 < value.numel() <= _MAX_ELEMENTS and value.dim() <= _MAX_RANK
