import torch
import torch.nn as nn

model = nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.05), nn.ReLU())
x = torch.randn(4, 8)


def gradient(module):
    torch.manual_seed(1)
    return torch.autograd.grad(module(x).sum(), model[0].weight)


torch.testing.assert_close(gradient(torch.compile(model)), gradient(model))
