import torch
from torch.autograd import forward_ad

with forward_ad.dual_level():
    x = forward_ad.make_dual(torch.ones(3), torch.full((3,), 2.0))
    y = torch.compile(lambda x: x * x)(x)
    assert forward_ad.unpack_dual(y).tangent is not None
