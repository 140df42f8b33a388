"""Modes and random streams."""

import random

import pytest
import torch

from diverge.scripts import ambient
from diverge.scripts.randomness import Draws


@pytest.mark.parametrize(
    ("change", "names"),
    [
        (lambda: torch.set_grad_enabled(False), {"grad mode"}),
        (lambda: torch.set_default_dtype(torch.float64), {"the default dtype"}),
        (lambda: torch.set_anomaly_enabled(True), {"anomaly mode"}),
        (lambda: torch._C._set_deterministic_algorithms(True), {"deterministic mode"}),
        (lambda: torch.overrides.BaseTorchFunctionMode().__enter__(), {"the depth of function modes"}),
        (
            lambda: torch.autocast("cpu", torch.float16).__enter__(),
            {"autocast on cpu", "the dtype of autocast on cpu", "the depth of autocast"},
        ),
    ],
    ids=["grad", "dtype", "anomaly", "deterministic", "function-mode", "autocast"],
)
def test_a_mode_is_seen_and_put_back(change, names):
    saved, before = ambient.Ambient(), dict(ambient.modes())
    try:
        change()
        assert {name for name, value in ambient.modes() if value != before[name]} == names
    finally:
        saved.restore()
    assert dict(ambient.modes()) == before


def test_streams_are_put_back():
    saved, streams = ambient.Ambient(), ambient.torch_streams()
    drawn = torch.rand(1).item(), random.random()
    assert ambient.torch_streams() != streams
    saved.restore()
    assert ambient.torch_streams() == streams
    assert (torch.rand(1).item(), random.random()) == drawn


@pytest.mark.parametrize(("after_eager", "falls_back"), [(b"moved", True), (b"start", False)])
def test_only_a_call_that_draws_is_compiled_with_eagers_stream(after_eager, falls_back):
    with Draws([b"start"], [after_eager], "inductor").compiling():
        assert torch._inductor.config.fallback_random == falls_back
    assert not torch._inductor.config.fallback_random


@pytest.mark.parametrize(
    ("after_compiled", "contiguous", "shared"),
    [(b"moved", [True, True], True), (b"elsewhere", [True], False), (b"moved", [True, False], False)],
)
def test_numbers_are_shared_if_as_many_went_to_the_same_places(after_compiled, contiguous, shared):
    draws = Draws([b"start"], [b"moved"], "aot_eager")
    draws.note([after_compiled])
    assert draws.are_shared(contiguous) == shared
