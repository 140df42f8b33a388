import torch

x = torch.linspace(1, 2, 4, requires_grad=True)
y = torch.compile(lambda x: (x**3).sum(), backend="aot_eager")(x)
(slope,) = torch.autograd.grad(y, x, create_graph=True)
slope.sum().backward()
