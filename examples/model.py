"""A model whose gradients PyTorch 2.16.0 gets wrong. docs/walkthroughs.md finds the place."""

import torch
from torch import nn

model = nn.Sequential(
    nn.Conv2d(3, 4, 3),
    nn.ReLU(),
    nn.AvgPool2d(2, stride=3, ceil_mode=True),
    nn.Flatten(),
    nn.Linear(36, 2),
)
torch.compile(model)(torch.randn(2, 3, 9, 9)).sum().backward()
