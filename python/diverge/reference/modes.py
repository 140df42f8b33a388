"""The baseline and the samples, as dispatch modes under which any eager code can run, backward included."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ..channel import Channel, Json
from ..observe import has_memory
from ..op_call import OpCall
from ..program import Program
from . import control_flow
from .accuracy import SELECTIONS, WIDTH_DEPENDENT, Accuracy, accuracy
from .dice import Dice
from .hazards import Hazards, overlaps_itself
from .rounding import NAN_BITS, Rounding, repaint_nans
from .shadows import HALVES, WIDER, Shadows, run_wide

# One of those in which all half intermediates stay wide.
_PAIR_OF_MIXED_READS = 5


class ReferenceMode(TorchDispatchMode):  # type: ignore[misc]
    """The baseline: each op computes in float64, and only what is observed is rounded to its own dtype.

    The mode acts inside `varying()` and during backward, so that inputs and cotangents stay as they are.
    """

    def __init__(self) -> None:
        super().__init__()
        self._shadows = Shadows()
        self._varying = False
        self.draws: list[bool] = []  # for each random op, whether its tensors were contiguous

    def hazards(self) -> list[str]:
        return []

    @contextlib.contextmanager
    def varying(self) -> Iterator[None]:
        before, self._varying = self._varying, True
        try:
            yield
        finally:
            self._varying = before

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = OpCall.of(op, args, kwargs)
        tensors = call.tensors()
        # A wrapper subclass comes back here with its components.
        if any(hasattr(tensor, "__tensor_flatten__") for tensor in tensors):
            return NotImplemented
        active = self._varying or torch._C._current_graph_task_id() != -1
        if not active or call.only_views() or not all(map(_is_ordinary, tensors)):
            return call.run()
        return self._compute(call)

    def _compute(self, call: OpCall) -> Any:
        if torch.Tag.nondeterministic_seeded in call.op.tags and not _is_attention_without_dropout(call):
            self.draws.append(all(tensor.is_contiguous() for tensor in call.tensors()))
            return call.run()
        exactness = accuracy(call)
        rounded = self._read_from_memory(call, exactness)
        wide_call = self._shadows.widen(call, rounded) if self._needs_widening(call, exactness) else None
        adjust = self._adjuster(call, wide_call, exactness) if wide_call else None
        wides = run_wide(wide_call) if wide_call else None
        returned = call.run()
        results = call.results(returned)
        if wides is None or len(wides) != len(results):
            wides = results
        for position, (result, wide) in enumerate(zip(results, wides)):
            if adjust is None or not _is_ordinary(result) or overlaps_itself(result):
                continue
            if result.shape != wide.shape:
                # The size depends on the values, as that of `nonzero` does.
                return wide.to(result.dtype) if result is returned and not call.written() else returned
            if result.dtype in WIDER:
                wide, stays_wide = adjust(position, result, wide.to(WIDER[result.dtype]))
                if stays_wide:
                    self._shadows.write(result, wide)
            result.copy_(wide)
        return returned

    def _needs_widening(self, call: OpCall, exactness: Accuracy) -> bool:
        # A custom op may have effects, so it runs once.
        if call.name in WIDTH_DEPENDENT or "empty" in call.name or "::" in call.name:
            return False
        return exactness is not Accuracy.EXACT or any(map(self._shadows.has, call.tensors()))

    def _read_from_memory(self, call: OpCall, exactness: Accuracy) -> list[Any]:
        """The operands that this op sees rounded, though others may see them wide."""
        return []

    def _adjuster(self, call: OpCall, wide_call: OpCall, exactness: Accuracy) -> Any:
        """A function from a result's position, eager values and wide values to its new wide values, and
        whether later ops see those unrounded."""
        return lambda position, narrow, wide: (wide, True)


class SampleMode(ReferenceMode):
    """Another legitimate run, in which the dice make every choice that is left to an implementation."""

    def __init__(self, index: int, same_random_numbers: bool = False) -> None:
        super().__init__()
        self._dice = Dice(index)
        self._hazards = Hazards(self._dice)
        self._same_random_numbers = same_random_numbers

    def hazards(self) -> list[str]:
        return sorted(self._hazards.met)

    def _compute(self, call: OpCall) -> Any:
        may_draw = torch.Tag.nondeterministic_seeded in call.op.tags or "::" in call.name
        if may_draw and not self._same_random_numbers and not _is_attention_without_dropout(call):
            return self._draw(call)
        amendments = self._hazards.prepare(call)
        call = self._hazards.separate(call)
        with _new_memory_filled() if self._dice.index == 0 else contextlib.nullcontext():
            returned = super()._compute(call)
        for amend in amendments:
            amend(call.results(returned))
        if accuracy(call) is not Accuracy.EXACT or call.name in SELECTIONS:
            for result in call.results(returned):
                if _is_ordinary(result) and result.dtype in NAN_BITS and not overlaps_itself(result):
                    repaint_nans(result, self._dice)
        return returned

    def _draw(self, call: OpCall) -> Any:
        """A compiler has its own stream of random numbers, whatever the program seeds."""
        before = torch.default_generator.manual_seed(self._dice.seed()).get_state()
        returned = super()._compute(call.map(lambda v: None if isinstance(v, torch.Generator) else v))
        results = call.results(returned)
        on_device = "::" not in call.name and any(result.device.type != "cpu" for result in results)
        if results and (on_device or not torch.equal(before, torch.get_rng_state())):
            self._hazards.draw(call, results)
        return returned

    def _needs_widening(self, call: OpCall, exactness: Accuracy) -> bool:
        return super()._needs_widening(call, exactness) or call.name in SELECTIONS

    def _read_from_memory(self, call: OpCall, exactness: Accuracy) -> list[Any]:
        """A half value may reach one operand through a buffer and another in a register, and then does not
        cancel. Comparisons are still held to one width, since a mismatch there is no small error."""
        if self._dice.pair != _PAIR_OF_MIXED_READS or exactness is Accuracy.EXACT:
            return []
        halves = {id(t): t for t in call.operands() if t.dtype in HALVES and self._shadows.has(t)}
        return list(halves.values())[self._dice.mirrored :: 2] if len(halves) > 1 else []

    def _adjuster(self, call: OpCall, wide_call: OpCall, exactness: Accuracy) -> Any:
        rounding = Rounding(call, wide_call, exactness, self._dice)
        # Fusion keeps half intermediates in float32: none of them, all of them, or some.
        fused = (False, True, False, self._dice.flip())[self._dice.pair % 4]

        def adjust(position: int, narrow: Any, wide: Any) -> tuple[Any, bool]:
            stays_wide = narrow.dtype in HALVES and (fused or exactness is Accuracy.EXACT)
            return rounding.move(position, narrow, wide, stays_wide), stays_wide

        return adjust


@contextlib.contextmanager
def _new_memory_filled() -> Iterator[None]:
    """What an eager kernel leaves unwritten in its result then holds NaN, or the largest integer."""
    before = torch._C._get_deterministic_algorithms(), torch._C._get_deterministic_algorithms_warn_only()
    torch._C._set_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(before[0], warn_only=before[1])


def _is_ordinary(tensor: Any) -> bool:
    return has_memory(tensor) and not tensor.is_quantized


def _is_attention_without_dropout(call: OpCall) -> bool:
    return "attention" in call.name and not call.named.get("dropout_p")


def run_program(request: Json, channel: Channel) -> None:
    """A message for each step, and then one with the hazards. A "sample" of None is the baseline."""
    try:
        program = Program(request["program"])
    except Exception:
        return
    index = request["sample"]
    mode = ReferenceMode() if index is None else SampleMode(index, program.shares_random_numbers)

    def function(*args: Any) -> Any:
        with mode.varying():
            return program.function(*args)

    with mode, control_flow.in_plain_python(program.namespace):
        messages = program.messages(function)
    for message in messages:
        channel.send(*message)
    channel.send({"hazards": mode.hazards()})
