import torch


@torch.library.custom_op("demo::scale", mutates_args=())
def scale(x: torch.Tensor, gain: float) -> torch.Tensor:
    return x * gain


scale.register_fake(lambda x, gain: torch.empty_like(x))
scale.register_autograd(lambda ctx, grad: grad * 2)
torch.compile(lambda x: scale(x, 2.0), backend="aot_eager")(torch.ones(3, requires_grad=True))
