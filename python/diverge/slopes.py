"""Holds the backward of a custom op to the slopes of its forward. Exported scripts carry a copy of this."""

import contextlib
from typing import Any, List, Optional

import torch
from torch.utils._python_dispatch import TorchDispatchMode


class OwnCalls(TorchDispatchMode):  # type: ignore[misc]
    """Collects the calls of ops that are not PyTorch's, and that write to nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: List[Any] = []

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # The backward of an op that a generated program defines is arbitrary on purpose.
        if (
            op.namespace.partition("_")[0] not in ("aten", "prim", "prims", "dvg", "repro")
            and not op._schema.is_mutable
        ):
            self.calls.append((op, args, kwargs or {}))
        return op(*args, **(kwargs or {}))


def wrong_gradient(op: Any, args: Any, kwargs: Any) -> Optional[int]:
    """The position of an argument whose gradient is not the forward's slope, or None.

    A kink or a step may lie near the given operands, so they are moved a little, several times. Only a
    gradient that is off each time counts, and only where two step sizes give one slope.
    """
    dice = torch.Generator().manual_seed(0)

    def noise(like: Any) -> Any:
        return (torch.rand(like.shape, generator=dice, dtype=torch.float64) + 0.5).to(like.device)

    def is_float(value: Any) -> bool:
        return isinstance(value, torch.Tensor) and value.dtype in (torch.float32, torch.float64)

    def outputs(position: int, value: Any) -> List[Any]:
        copies = [arg.detach().clone() if isinstance(arg, torch.Tensor) else arg for arg in args]
        results = op(*copies[:position], value, *copies[position + 1 :], **kwargs)
        return list(filter(is_float, results if isinstance(results, (list, tuple)) else [results]))

    def is_off(position: int) -> bool:
        given = args[position].detach()
        point = (given + 0.1 * noise(given)).to(given.dtype).requires_grad_()
        results = outputs(position, point.clone())
        weights = [noise(result) * result.requires_grad for result in results]
        direction = noise(point)

        def total(results: List[Any]) -> Any:
            return sum((result * weight).sum() for result, weight in zip(results, weights))

        def slope(step: float) -> float:
            ends = [(point.detach() + side * step * direction).to(point.dtype) for side in (1, -1)]
            return float(total(outputs(position, ends[0])) - total(outputs(position, ends[1]))) / (2 * step)

        (gradient,) = torch.autograd.grad(total(results), point, allow_unused=True)
        if gradient is None:  # the op does not claim to be differentiable here
            return False
        claimed, coarse, fine = float((gradient * direction).sum()), slope(1e-2), slope(3e-3)
        rounding = 1e-3 * float(total([result.detach().abs() for result in results]))
        allowed = 0.02 * max(abs(claimed), abs(fine)) + rounding
        # Where the forward is flat, as in rounding, a made-up gradient is the usual way to train through it.
        return fine != 0 and abs(coarse - fine) < allowed / 4 and abs(claimed - fine) > allowed

    for position, arg in enumerate(args):
        with contextlib.suppress(Exception):  # it has no backward, or does not take the moved operands
            if is_float(arg) and arg.requires_grad and all(is_off(position) for _ in range(3)):
                return position
    return None
