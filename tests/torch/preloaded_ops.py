"""A user's module with custom ops, for --preload."""

# ruff: noqa: UP045 (torch.library reads the annotations)
from typing import Optional

import torch


@torch.library.custom_op("mine::project", mutates_args=())
def project(
    x: torch.Tensor, onto: torch.Tensor, bias: Optional[torch.Tensor] = None, gain: float = 2.0
) -> torch.Tensor:
    return torch.mv(x, onto) * gain + (0 if bias is None else bias.sum())


@torch.library.custom_op("mine::bump", mutates_args={"x"})
def bump(x: torch.Tensor, *, by: int) -> None:
    x.add_(by)


project.register_fake(lambda x, onto, bias=None, gain=2.0: x.new_empty(x.size(0)))
