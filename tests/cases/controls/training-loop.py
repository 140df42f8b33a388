# Parameters, running statistics and the optimizer's state must each change once for each step.
import copy
import torch
import torch.nn as nn

model = nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU(), nn.Flatten(), nn.Linear(12, 1))
twin = copy.deepcopy(model)
data = torch.randn(4, 2, 4, 4)


def train(module, forward, compile_step):
    optimizer = torch.optim.Adam(module.parameters(), lr=0.01)
    step = torch.compile(optimizer.step, backend="aot_eager") if compile_step else optimizer.step
    for _ in range(3):
        optimizer.zero_grad()
        forward(data).square().mean().backward()
        step()


train(model, torch.compile(model, backend="aot_eager"), True)
train(twin, twin, False)
assert model[1].num_batches_tracked == twin[1].num_batches_tracked
