"""For --preload: three custom ops with a fault each, and three sound ones that are hard to judge or call."""

import torch
from torch import Tensor


def define(body, fake=torch.empty_like, gradient=None):
    op = torch.library.custom_op(f"faulty::{body.__name__}", body, mutates_args=())
    op.register_fake(fake)
    if gradient:
        op.register_autograd(
            lambda ctx, grad: gradient(grad, *ctx.saved_tensors),
            setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
        )
    return op


def writes(x: Tensor) -> Tensor:
    return x.abs_().clone()


def transposes(x: Tensor) -> Tensor:
    return x.t().contiguous().t().clone()


def cubes(x: Tensor) -> Tensor:
    return (x * x * x).contiguous()


def kinked(x: Tensor) -> Tensor:
    return x.relu().contiguous()


def rounds(x: Tensor) -> Tensor:
    return x.round().contiguous()


def image(x: Tensor) -> Tensor:
    if x.dim() != 4 or x.shape[1] != 7:
        raise ValueError("needs 7 channels")
    return (x * 2).contiguous()


def dense(x):
    return x.new_empty(x.shape)


define(writes)
define(transposes, dense)
define(cubes, dense, lambda grad, x: grad * 2 * x * x)
define(kinked, dense, lambda grad, x: grad * (x > 0))
define(rounds, dense, lambda grad, x: grad)
image_op = define(image, dense)


def diverge_examples():
    image_op(torch.rand(1, 7, 2, 2))
