import torch


def pad_rows(x):
    out = torch.empty(6, 50)
    out[:2] = x
    return out.abs() + 1, out[:2].sum()


x = torch.ones(2, 50)
torch.full((6, 50), 7.0)
expected = pad_rows(x)
torch.full((6, 50), 9.0)
torch.testing.assert_close(torch.compile(pad_rows)(x), expected)
