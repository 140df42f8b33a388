import torch


@torch.library.custom_op("demo::head", mutates_args=())
def head(x: torch.Tensor) -> torch.Tensor:
    return x[:2].clone()


head.register_fake(lambda x: torch.empty_like(x))
print(torch.compile(lambda x: head(x).mean(), backend="aot_eager")(torch.arange(4.0)))
