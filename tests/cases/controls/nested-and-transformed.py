# A compiled function inside another, torch.cond, a lazy module, numpy, and backward inside the function.
import numpy as np
import torch
import torch.nn as nn

inner = torch.compile(lambda x: x.sin(), backend="eager")
outer = torch.compile(lambda x: torch.cond(x.sum() > 0, torch.cos, torch.exp, (inner(x),)), backend="aot_eager", fullgraph=True)
outer(torch.ones(3))

lazy = nn.LazyLinear(2)
lazy.compile(backend="eager")
lazy(torch.ones(1, 3))


@torch._dynamo.optimize("aot_eager")
def step(x):
    loss = lazy(x).sum()
    loss.backward()
    return loss.detach()


step(torch.ones(2, 3))
step(torch.ones(2, 3))
torch.compile(lambda a: np.sum(np.add(a, 1, out=a)), backend="eager")(np.arange(4.0))
with torch.inference_mode():
    torch.compile(lambda x: x.add_(1)[1:], backend="aot_eager")(torch.ones(3))
