import torch


def gradient(scale_in_place):
    weights = torch.linspace(1, 2, 4, requires_grad=True)
    hidden = weights * 2
    return torch.autograd.grad(scale_in_place(hidden, weights).sum(), weights)


def scale_in_place(hidden, weights):
    hidden.mul_(weights)
    return hidden + 1


expected = gradient(scale_in_place)
torch.testing.assert_close(gradient(torch.compile(scale_in_place, backend="aot_eager")), expected)
