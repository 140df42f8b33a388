"""Looks for trouble in a program without compiling it, in a hundredth of the time.

While the program runs eagerly, each of ATen's ops is also given to the two things that stand for it in the
compiler: its shape function and its decomposition. A mismatch is only a doubt, which makes the program worth
compiling. So the tolerances here decide no verdict.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Iterator

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import fake_tensor
from torch.utils._python_dispatch import TorchDispatchMode

from ..channel import Channel, Json
from ..internals import lookup
from ..observe import has_memory
from ..op_call import OpCall, tensors_in
from ..program import Program

# The compiler breaks its graph at these, or makes a symbol.
_REFUSALS = (
    fake_tensor.DataDependentOutputException,
    fake_tensor.DynamicOutputShapeException,
    fake_tensor.UnsupportedOperatorException,
)


def sift(request: Json, channel: Channel) -> None:
    """Answers with the doubts, each an op and what is the matter with it. None if eager rejects a step."""
    mode = _CrossCheck()
    try:
        program = Program(request["program"])
    except Exception:
        return

    def function(*args: Any) -> Any:
        mode.is_in_function = True
        try:
            return program.function(*args)
        finally:
            mode.is_in_function = False

    with mode:
        messages = program.messages(function)
    if not any("failure" in message.head for message in messages):
        channel.send({"doubts": sorted(mode.doubts)})


@functools.lru_cache(None)
def _decompositions() -> Any:
    return lookup("select_decomp_table", "_inductor.decomposition")()


class _CrossCheck(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.doubts: set[str] = set()
        self.is_in_function = False
        self._fakes = fake_tensor.FakeTensorMode()
        # No two calls here are alike.
        self._fakes.cache_enabled = False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = OpCall.of(op, args, kwargs)
        is_compiled = self.is_in_function or torch._C._current_graph_task_id() != -1
        if not is_compiled or op.namespace != "aten" or not all(map(_is_plain, call.tensors())):
            return call.run()
        # Before the op can resize them.
        faked = call.map(self._fake)
        returned = call.run()
        results = list(tensors_in(returned))
        if all(map(_is_plain, results)):
            trouble = self._of_shape_function(faked, results) or self._of_decomposition(call, faked, results)
            if trouble:
                self.doubts.add(f"{op.overloadpacket.__name__.rstrip('_')}: {trouble}")
        return returned

    def _fake(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        meta = torch.empty(
            value.untyped_storage().nbytes() // value.itemsize, dtype=value.dtype, device="meta"
        )
        view = meta.as_strided(value.shape, value.stride(), value.storage_offset())
        return fake_tensor.FakeTensor(self._fakes, view, value.device)

    @contextlib.contextmanager
    def _tracing(self) -> Iterator[None]:
        with self._fakes, enable_python_dispatcher():
            yield

    def _of_shape_function(self, faked: OpCall, results: list[Any]) -> str:
        try:
            with self._tracing():
                guesses = list(tensors_in(faked.run()))
        except _REFUSALS:
            return ""
        except Exception:
            return "error"
        # Inductor asserts the strides of what it leaves to ATen.
        is_left = faked.op not in _decompositions() and faked.op in lookup("fallbacks", "_inductor.lowering")
        differs = is_left and any(_strides(a) != _strides(b) for a, b in zip(results, guesses))
        return _metadata_trouble(results, guesses) or ("strides" if differs else "")

    def _of_decomposition(self, call: OpCall, faked: OpCall, results: list[Any]) -> str:
        decomposition = _decompositions().get(call.op)
        is_arbitrary = torch.Tag.nondeterministic_seeded in call.op.tags or "empty" in call.name
        if decomposition is None or call.written() or is_arbitrary:
            return ""
        try:
            returned = call._replace(op=decomposition).run()
        except Exception:
            # Eager may only lack a kernel for one of the parts.
            try:
                with self._tracing():
                    faked._replace(op=decomposition).run()
            except _REFUSALS:
                pass
            except Exception:
                return "error"
            return ""
        if returned is NotImplemented:
            return ""
        others = list(tensors_in(returned))
        return _metadata_trouble(results, others) or (
            "" if all(map(_is_close, results, others)) else "values"
        )


def _is_plain(tensor: Any) -> bool:
    return type(tensor) is torch.Tensor and has_memory(tensor) and not tensor.is_quantized


def _strides(tensor: Any) -> list[int]:
    return [stride for size, stride in zip(tensor.shape, tensor.stride()) if size > 1 and tensor.numel()]


def _metadata_trouble(results: list[Any], others: list[Any]) -> str:
    if len(results) != len(others):
        return ""
    if any(a.dtype != b.dtype for a, b in zip(results, others)):
        return "dtype"
    return "shape" if any(a.shape != b.shape for a, b in zip(results, others)) else ""


def _is_close(result: Any, other: Any) -> bool:
    if not (result.is_floating_point() or result.is_complex()):
        return bool(torch.equal(result, other))
    tolerance = max(1e-3, 16 * torch.finfo(result.dtype).eps)
    return bool(torch.isclose(result, other, tolerance, tolerance, equal_nan=True).all())
