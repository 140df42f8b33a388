import torch


@torch.compile(fullgraph=True)
def logged(x):
    print("mean", x.mean())
    return x + 1


logged(torch.ones(3))
