"""Plants wrong decompositions, and a shape function that raises."""

import torch
from torch._inductor import decomposition

aten = torch.ops.aten

decomposition.decompositions[aten.erfc.default] = lambda x: 1 + x.erf()
decomposition.decompositions[aten.sinh.default] = lambda x: x.double().sinh()
decomposition.decompositions[aten.tanh_backward.default] = lambda grad, y: grad * (1 - y)


@aten.atan.default.py_impl(torch._subclasses.FakeTensorMode)
def _(*args):
    raise ValueError("planted")
