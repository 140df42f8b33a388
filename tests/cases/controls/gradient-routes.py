# Views of a leaf, a mutated intermediate, hooks, a graph break and checkpointing around a compiled call.
import torch
from torch.utils.checkpoint import checkpoint


@torch.compile(backend="aot_eager")
def mix(row, other, scratch):
    scratch.add_(row)
    hidden = (row * other).sin()
    torch._dynamo.graph_break()
    return hidden, hidden * 2 + scratch, row[1:]


table = torch.randn(3, 4, requires_grad=True)
table.register_hook(lambda grad: grad * 3)
scratch = table[2] * 2
a, b, c = mix(table[0], table[1], scratch)
(a.sum() + b.square().sum() + c.sum() + scratch.sum() + table.sum()).backward()

a, b, c = mix(table[0], table[1], table[2] * 2)
b.register_hook(lambda grad: -grad)
torch.autograd.grad(b.sum(), table)

wave = torch.compile(lambda x, y: (x * y).cos().exp(), backend="aot_eager")
other = torch.randn(4, requires_grad=True)
torch.autograd.grad(wave(table, other).sum(), other)
checkpoint(wave, table, other, use_reentrant=False).sum().backward()
