"""What is seen of a program's state."""

import torch

from diverge.holdings import holdings


def test_a_missing_gradient_is_seen_as_zeros():
    layer = torch.nn.Linear(2, 1)
    layer.bias.grad = torch.ones(1)
    seen = dict(holdings([], [], [layer]))
    assert seen["state0.weight:grad"].tolist() == [[0, 0]]
    assert seen["state0.bias:grad"].tolist() == [1]
