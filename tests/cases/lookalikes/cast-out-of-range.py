import torch


def quantize(x):
    return (x * 4).to(torch.int8), torch.full((3,), float("inf")).to(torch.int32) + 1


x = torch.tensor([1.5, 1e10, float("nan"), -1e4] * 8)
torch.testing.assert_close(torch.compile(quantize)(x), quantize(x))
