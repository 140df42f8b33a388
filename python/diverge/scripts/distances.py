"""How far the runs of one step lie from its float64 baseline. oracles/torch/scripts/distances.cpp says what
the numbers mean."""

from __future__ import annotations

import math
import warnings
from typing import Any, Iterator, Mapping, Sequence

import torch

from ..channel import Json
from ..observe import Observation, unobserved
from .weights import is_untouched

_FLOATS = ("float16", "bfloat16", "float32", "float64")
_CHUNK = 1 << 18
# Attention masks hold numbers like -3e38, which would drown the rest.
_HUGE = 1e30
_NEIGHBOURS = 256


def measure(
    baseline: Sequence[Observation], runs: Mapping[str, Sequence[Observation]], strict: bool
) -> list[Json]:
    """A row for each floating-point tensor, with its norm and the norm of each run's error. An element that
    is finite only in the baseline is left out, or if `strict` makes the error huge."""
    named = {label: {found.record["name"]: found for found in run} for label, run in runs.items()}
    rows = []
    for truth in filter(_is_measurable, baseline):
        name = truth.record["name"]
        row = {"name": name, "dtype": truth.record["dtype"], "count": math.prod(truth.record["sizes"])}
        others = {label: run.get(name) for label, run in named.items()}
        alike = {label: other for label, other in others.items() if other and _are_alike(other, truth)}
        is_result = truth.record["role"] == "output" or name.startswith("gradient of ")
        if not is_result and all(other.elements == truth.elements for other in alike.values()):
            continue  # most state is not written, and would water down the rest
        with unobserved():
            norms = _norms(_values(truth), {label: _values(other) for label, other in alike.items()}, strict)
        rows.append({**row, **dict.fromkeys(others, _HUGE if strict else 0.0), **norms})
    return rows


def pooled(eager: Observation, truth: Observation | None) -> Observation:
    """Eager's values, each moved by the largest error that eager makes among its neighbours. Deep in a model
    an element's own error is a matter of chance, and theirs says how large it might have been."""
    if truth is None or not _is_measurable(eager) or not _are_alike(eager, truth):
        return eager
    moved = bytearray(eager.elements)
    with unobserved():
        values = torch.frombuffer(moved, dtype=getattr(torch, eager.record["dtype"]))
        for part, best in zip(values.split(_CHUNK), _values(truth).split(_CHUNK)):
            error = torch.where(best.abs() < _HUGE, part.double() - best.double(), 0.0).abs()
            windows = torch.nn.functional.max_pool1d(
                error.nan_to_num(0.0, 0.0)[None], _NEIGHBOURS, ceil_mode=True
            )[0]
            # The last window may be short.
            windows[-1] = error[-_NEIGHBOURS:].nan_to_num(0.0, 0.0).max()
            part.copy_(part.double() + windows.repeat_interleave(_NEIGHBOURS)[: len(part)])
    return Observation(eager.record, bytes(moved))


def _is_measurable(found: Observation) -> bool:
    return found.record.get("dtype") in _FLOATS and len(found.elements) > 0 and not is_untouched(found)


def _are_alike(a: Observation, b: Observation) -> bool:
    return all(a.record.get(key) == b.record.get(key) for key in ("dtype", "sizes"))


def _values(found: Observation) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that the buffer is read-only
        return torch.frombuffer(found.elements, dtype=getattr(torch, found.record["dtype"]))


def _norms(truth: Any, runs: dict[str, Any], strict: bool) -> dict[str, float]:
    squares = dict.fromkeys(["norm", *runs], 0.0)
    for label, error in _errors(truth, runs):
        total = float(error.dot(error))
        if not math.isfinite(total):
            total = _HUGE**2 if strict else float(error.nan_to_num(0.0, 0.0, 0.0).square().sum())
        squares[label] += total
    return {label: min(math.sqrt(total), _HUGE) for label, total in squares.items()}


def _errors(truth: Any, runs: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for start in range(0, len(truth), _CHUNK):
        best = truth[start : start + _CHUNK].double()
        ignored = ~(best.abs() < _HUGE)
        yield "norm", best.masked_fill(ignored, 0)
        for label, values in runs.items():
            yield label, (values[start : start + _CHUNK] - best).masked_fill_(ignored, 0)
