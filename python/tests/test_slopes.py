"""Backward functions against numerical gradients."""

import pytest
import torch

from diverge.slopes import wrong_gradient


def with_backward(forward, backward):
    class Op(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return forward(x)

        @staticmethod
        def backward(ctx, grad):
            return grad * backward(*ctx.saved_tensors)

    return Op.apply


@pytest.mark.parametrize(
    ("op", "position"),
    [
        pytest.param(with_backward(torch.sin, torch.sin), 0, id="wrong"),
        pytest.param(with_backward(torch.square, lambda x: 2.2 * x), 0, id="a tenth too steep"),
        pytest.param(with_backward(torch.sin, torch.cos), None, id="right"),
        pytest.param(with_backward(torch.relu, lambda x: x > 0), None, id="at a kink"),
        pytest.param(with_backward(torch.round, torch.ones_like), None, id="straight through"),
        pytest.param(lambda x: x + 1e6, None, id="lost in rounding"),
        pytest.param(lambda x: x.half().float(), None, id="coarse"),
    ],
)
def test_only_a_wrong_gradient_is_found(op, position):
    assert wrong_gradient(op, [torch.tensor([0.0, 1.0, 2.0], requires_grad=True)], {}) == position
