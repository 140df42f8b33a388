import torch

torch._dynamo.config.capture_dynamic_output_shape_ops = True


def halves(x):
    return x[x > 0].chunk(2)[0] + torch.diff(x[x > 0], n=2).sum()


x = torch.arange(-2.0, 6.0)
torch.testing.assert_close(torch.compile(halves, backend="aot_eager", fullgraph=True)(x), halves(x))
