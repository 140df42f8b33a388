import torch


def balance(x):
    return (x * 1000).sum(0), (x * 1000).cumsum(0)[-1].floor()


torch.manual_seed(0)
half = torch.randn(3000)
x = torch.cat([half, -half])
torch.testing.assert_close(torch.compile(balance)(x), balance(x))
