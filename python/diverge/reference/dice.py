"""The random choices of one sample. Samples come in pairs that choose in opposite ways, so that a two-way
choice is seen to matter after two of them."""

from __future__ import annotations

from typing import Any

import torch


class Dice:
    def __init__(self, index: int) -> None:
        self.index = index
        self.pair, self.mirrored = index // 2, index % 2 == 1
        self._generator = torch.Generator().manual_seed(self.pair)

    def uniform(self, like: Any) -> Any:
        """In [0, 1], as float64."""
        values = torch.rand(like.shape, generator=self._generator, dtype=torch.float64, device="cpu")
        return (values.neg_().add_(1) if self.mirrored else values).to(like.device)

    def coins(self, like: Any) -> Any:
        return self.uniform(like) < 0.5

    def flip(self) -> bool:
        return bool(self.coins(torch.empty((), device="cpu")))

    def noise(self, like: Any) -> Any:
        """In [-1, 1]. Every third pair moves all elements of a tensor one way, as a biased kernel does."""
        if like.is_complex():
            return torch.complex(self.noise(like.real), self.noise(like.real))
        values = self.uniform(like) * 2 - 1
        if self.pair % 3 == 2:
            return values.abs() * (1 if self.flip() else -1)
        return values.sign() * values.abs().sqrt()

    def order(self, count: int, device: Any) -> Any:
        """A permutation. The first pair has the two that implementations are likeliest to use."""
        if self.pair == 0:
            order = torch.arange(count, device="cpu")
        else:
            order = torch.randperm(count, generator=self._generator, device="cpu")
        return (order.flip(0) if self.mirrored else order).to(device)

    def seed(self) -> int:
        return int(torch.randint(1 << 30, (), generator=self._generator, device="cpu")) + self.index

    def garbage(self, like: Any) -> Any:
        """What undefined elements hold."""
        if like.dtype == torch.bool:
            return self.coins(like)
        if not (like.is_floating_point() or like.is_complex()):
            # Small values too, so that garbage can pass for an index.
            limit = torch.iinfo(like.dtype).max / 2 if self.pair % 2 == 0 else 3
            return ((self.uniform(like) * 2 - 1) * limit).long().to(like.dtype)
        if self.index < 3:
            return torch.full_like(like, (float("nan"), float("nan"), 0.0)[self.index])
        return ((self.uniform(like) * 2 - 1) * 10.0 ** (self.pair % 5)).to(like.dtype)
