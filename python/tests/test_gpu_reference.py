"""What the reference allows on a GPU, with CPU tensors that are taken for a GPU's."""

import math

import pytest
import torch

from diverge.reference import gpu
from diverge.reference.modes import SampleMode


def outcomes(function, x):
    seen = set()
    for sample in range(8):
        with SampleMode(sample) as mode, mode.varying():
            result = function(x)
        seen.update(result.tolist())
    return seen


@pytest.mark.parametrize(
    "function, value, only_on_gpu",
    [(lambda x: (x / x).floor(), 3.0, 0.0), (torch.log, 1e-40, -math.inf)],
    ids=["approximate division", "flushed subnormal"],
)
def test_only_a_gpu_may(function, value, only_on_gpu, monkeypatch):
    x = torch.full([16], value)
    assert only_on_gpu not in outcomes(function, x)
    monkeypatch.setattr(gpu, "is_on_gpu", lambda call: True)
    assert only_on_gpu in outcomes(function, x)
