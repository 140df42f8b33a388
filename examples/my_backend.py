"""A backend with a fault: it loses the `alpha` of a subtraction. docs/walkthroughs.md finds it."""

import torch
from torch._dynamo.backends.common import aot_autograd


def lower(graph: torch.fx.GraphModule, inputs: object) -> torch.fx.GraphModule:
    for node in graph.graph.nodes:
        if node.target is torch.ops.aten.sub.Tensor:
            node.kwargs = {}
    graph.recompile()
    return graph


torch._dynamo.register_backend(aot_autograd(fw_compiler=lower), name="mine")
