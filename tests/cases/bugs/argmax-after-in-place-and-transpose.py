import torch


def peak(x):
    x = x.clone()
    x.sin_()
    return x.t().argmax()


torch.manual_seed(1)
x = torch.randn(5, 7)
assert torch.compile(peak)(x) == peak(x)
