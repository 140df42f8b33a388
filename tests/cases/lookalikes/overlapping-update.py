import torch


def smear(x):
    x[:, 1:].add_(x[:, :-1])
    return x * 2


x = torch.arange(12.0).view(3, 4)
torch.testing.assert_close(torch.compile(smear, backend="aot_eager")(x.clone()), smear(x.clone()))
