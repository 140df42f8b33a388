import torch

x = torch.ones(6, 3)
torch._dynamo.mark_dynamic(x, 0)
print(torch.compile(lambda x: x + torch.arange(6.0).unsqueeze(1), backend="aot_eager")(x))
