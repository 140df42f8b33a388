"""Valid calls of the user's custom ops: those that their `diverge_examples()` makes, and guesses from the
schemas."""

from __future__ import annotations

import functools
import itertools
import traceback
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ..channel import BadRequest, Channel, Json
from ..worker import preload
from .foreign import CALLS_PER_OP, Example, as_message, resolve, send_some

_SHAPES = ([4], [3, 4], [4, 4], [2, 3, 4], [2, 4, 4, 4])
_SCALARS: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(("int", "SymInt"), (1, 0, 2)),
    **dict.fromkeys(("float", "number"), (0.5, 2.0, -1.0)),
    "bool": (True, False),
}


def learn(request: Json, channel: Channel) -> None:
    """A message for each call of the op that is called "name", or one with a "problem"."""
    callee = "torch.ops." + request["name"].replace("::", ".")
    place = functools.partial(_moved, request["device"])
    given = [example.map(place) for example in _given_examples() if example.callee == callee]
    torch.manual_seed(0)
    guesses = [example.map(place) for example in _guesses(callee)]
    floats = [example for example in guesses if all(t.is_floating_point() for t in example.operands())]
    # An op may take operands for which it was never meant, so what the user has shown goes first.
    valid = next(
        filter(None, ([each for each in some if as_message(each)] for some in (given, floats, guesses))), []
    )
    if not valid:
        return channel.send({"problem": _why_invalid([*given, *floats, *guesses])})
    widths = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
    dtypes = [dtype for dtype in widths if as_message(valid[0].map(functools.partial(_cast, dtype)))]
    send_some(channel, request["name"], valid, dtypes, CALLS_PER_OP)


class _Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.examples: list[Example] = []

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        callee = "torch.ops." + op._schema.name.replace("::", ".")
        self.examples.append(Example(callee, list(args), kwargs or {}).map(_copy))
        return op(*args, **(kwargs or {}))


@functools.lru_cache(None)
def _given_examples() -> list[Example]:
    torch.manual_seed(0)
    try:
        with _Recorder() as recorder:
            for namespace in preload.namespaces:
                namespace.get("diverge_examples", lambda: None)()
    except Exception:
        raise BadRequest(f"diverge_examples() failed:\n{traceback.format_exc(-3).rstrip()}") from None
    return recorder.examples  # type: ignore[no-any-return]


def _guesses(callee: str) -> list[Example]:
    packet = resolve(callee)
    return [
        example
        for overload in packet.overloads()
        for variation, shape in enumerate(_SHAPES)
        for dtype, later in itertools.product((torch.float32, torch.int64), (shape, shape[-1:]))
        for example in _from_schema(
            callee, getattr(packet, overload)._schema, [shape, later], dtype, variation
        )
    ]


def _why_invalid(examples: list[Example]) -> str:
    if not examples:
        return "its schema has an argument that cannot be guessed"
    try:
        examples[0].map(_copy).run()
    except Exception as error:
        shapes = [list(operand.shape) for operand in examples[0].operands()]
        return f"with operands {shapes} it raises {type(error).__name__}: {str(error).partition(chr(10))[0]}"
    return "a call must draw no random numbers, and have small, finite, dense operands and results"


def _from_schema(
    callee: str, schema: Any, shapes: list[list[int]], dtype: Any, variation: int
) -> list[Example]:
    """The first tensor gets the first shape, and the others the second. Odd variations use the defaults."""
    sizes = itertools.chain(shapes[:1], itertools.repeat(shapes[1]))

    def make(kind: str) -> Any:
        if kind.startswith("Optional["):
            return None if variation % 3 == 1 else make(kind[len("Optional[") : -1])
        if kind.startswith("List["):
            return [make(kind[len("List[") : -1]) for _ in range(1 + variation % 2)]
        if kind == "Tensor":
            return (torch.rand(next(sizes)) * 3 + 0.25).to(dtype)
        return _SCALARS[kind][variation % len(_SCALARS[kind])]

    example = Example(callee, [], {})
    for position, parameter in enumerate(schema.arguments):
        try:
            if parameter.has_default_value() and variation % 2 == 1:
                continue
            value = make(str(parameter.type))
        except KeyError:
            if not parameter.has_default_value():
                return []
            continue
        if parameter.kwarg_only or len(example.args) < position:
            example.kwargs[parameter.name] = value
        else:
            example.args.append(value)
    return [example]


def _cast(dtype: Any, value: Any) -> Any:
    return value.to(dtype) if isinstance(value, torch.Tensor) and value.is_floating_point() else value


def _moved(device: str, value: Any) -> Any:
    return value.to(device) if isinstance(value, torch.Tensor) else value


def _copy(value: Any) -> Any:
    return value.detach().clone() if isinstance(value, torch.Tensor) else value
