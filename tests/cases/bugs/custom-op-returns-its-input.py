import torch

lib = torch.library.Library("demo", "FRAGMENT")
lib.define("flat(Tensor x) -> Tensor")
lib.impl("flat", lambda x: x.view(-1), "CPU")
lib.impl("flat", lambda x: x.new_empty(x.numel()), "Meta")


def f(x):
    return torch.ops.demo.flat(x).add_(1) * x.flatten()


x = torch.ones(2, 2)
torch.testing.assert_close(torch.compile(f, backend="aot_eager")(x.clone()), f(x.clone()))
