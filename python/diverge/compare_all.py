"""The comparison in a script that has no verdict to go by. The printer copies it there.

It is a cautious relative of the judge: an element that other legitimate eager runs move is not compared.
"""

import contextlib
import random
import re
import traceback
from itertools import zip_longest
from types import SimpleNamespace
from typing import Any, Callable, Iterator, List, Tuple

import torch
import torch._dynamo
from torch.utils._python_dispatch import TorchDispatchMode


def is_excused(error: Exception, excuses: List[Tuple[bool, List[str]]]) -> bool:
    """The first row that matches decides. A step after one that failed may meet an unbound name."""
    if isinstance(error, UnboundLocalError) and traceback.extract_tb(error.__traceback__)[-1].name == "run":
        return True
    evidence = "".join(f"class {cls.__name__}\n" for cls in type(error).__mro__) + str(error)
    patterns = ((excused, ".*".join(map(re.escape, parts))) for excused, parts in excuses)
    return next((excused for excused, pattern in patterns if re.search(pattern, evidence, re.S)), False)


class Variation(TorchDispatchMode):  # type: ignore[misc]
    """Another legitimate eager run: in float64 for seed 0, else with new floats moved by a few ulps."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.seed, self.random = seed, random.Random(seed)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if type(result) is not torch.Tensor or not result.is_floating_point() or func.is_view:
            return result
        if result._is_zerotensor() or "rand" in str(func) or 0 in result.stride():
            return result
        if self.seed == 0:
            return result if func._schema.is_mutable else result.double()
        noise = torch.rand(result.shape, generator=torch.Generator().manual_seed(self.random.getrandbits(32)))
        return result.mul_(1 + (noise.to(result) * 2 - 1) * 4 * torch.finfo(result.dtype).eps)


def record(run: Callable[..., None], function: Any) -> List[Any]:
    """For each step, its exception or copies of what it observed."""
    steps: List[Any] = []

    def observe(values: Any) -> None:
        parts = [part for v in values for part in ((v.a, v.b) if hasattr(v, "b") else (v,)) if v is not None]
        with torch._C._DisableTorchDispatch():
            steps[-1] = [torch.as_tensor(part).detach().clone() for part in parts]

    seen = SimpleNamespace(
        call=lambda inputs, outputs: observe([*outputs, *inputs]),
        held=lambda leaves: observe([list(v.encode()) if isinstance(v, str) else v for _, v in leaves]),
        gradients=lambda leaves, grads: observe(
            [torch.zeros_like(leaf) if grad is None else grad for leaf, grad in zip_longest(leaves, grads)]
        ),
        restart=torch._dynamo.reset,
    )

    @contextlib.contextmanager
    def step(kind: str, call: int) -> Iterator[Any]:
        steps.append([])
        try:
            yield seen
        except Exception as error:
            steps[-1] = error

    run(function, step)
    return steps


def differs(a: Any, b: Any, scale: float = 1.0) -> Any:
    """The elements that miss `scale` times the default tolerances for b's dtype."""
    rtol, atol = torch.testing._comparison.default_tolerances(b)
    if not (b.is_floating_point() or b.is_complex()):
        return a != b
    wide = torch.promote_types(b.dtype, torch.float64)
    return ~torch.isclose(a.to(wide), b.to(wide), rtol * scale, atol * scale, equal_nan=True)


def compare(
    run: Callable[..., None],
    function: Any,
    compiled: Any,
    excuses: List[Tuple[bool, List[str]]],
    check_values: bool = True,
) -> None:
    variations: List[List[Any]] = []

    def varied(step: int) -> List[Any]:
        for seed in range(len(variations), 17):
            with Variation(seed):
                variations.append(record(run, function))
        return [steps[step] for steps in variations]

    for step, (expected, actual) in enumerate(zip(record(run, function), record(run, compiled))):
        errors = [side for side in (expected, actual) if isinstance(side, Exception)]
        if len(errors) == 1 and check_values and not is_excused(errors[0], excuses):
            flips = any(isinstance(v, Exception) != isinstance(expected, Exception) for v in varied(step)[1:])
            if not flips:
                side = "eagerly" if errors[0] is expected else "compiled"
                raise AssertionError(f"step {step} raises only when run {side}") from errors[0]
        if errors:
            continue
        assert len(actual) == len(expected), f"step {step} leaves other values"
        for i, (want, got) in enumerate(zip(expected, actual)):
            assert got.dtype == want.dtype, f"step {step}, value {i}: {got.dtype}, not {want.dtype}"
            if not check_values or (got.shape == want.shape and not differs(got, want).any()):
                continue
            others = [v[i] for v in varied(step) if isinstance(v, list) and len(v) == len(expected)]
            if any(other.shape != want.shape for other in others):
                continue
            assert got.shape == want.shape, f"step {step}, value {i}: {got.shape}, not {want.shape}"
            wrong = differs(got, want)
            for other in others:
                # A move excuses a difference of about its size; a jump to NaN or infinity excuses any.
                move, gap = (other.to(torch.cdouble) - want).abs(), (got.to(torch.cdouble) - want).abs()
                wrong &= ~(differs(other, want, 0.1) & (~move.isfinite() | (gap <= 8 * move)))
            torch.testing.assert_close(got[wrong], want[wrong], msg=f"step {step}, value {i}: {{}}".format)
