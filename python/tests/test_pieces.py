"""A recording, cut into pieces, computes what the call did; and the measures of its error."""

import math

import torch

from diverge.observe import Observer
from diverge.scripts import distances, pieces
from diverge.scripts.recording import Recording


def call(x, w):
    y = (2 - x @ w.T)[:, 1:]
    with torch.autocast("cpu"):
        z = torch.nn.functional.linear(y, w[:, 1:3])
    z[0] = float("-inf")
    first, second = torch.dropout(x, 0.0, True).split(2, dim=-1)
    return torch.einsum("ij,ij->i", [first, second]) + z.float().relu_().max(dim=1).values ** 2


def replay(chosen, apart=False):
    x, w = torch.randn(2, 4), torch.randn(3, 4)
    with Recording() as recording:
        result = call(x, w)
    piece = pieces.cut(recording, chosen(recording.ops), [recording.number(result)], apart, [])
    with Recording(set(piece.inputs)) as again:
        call(x, w)
    with piece.in_its_modes():
        return result, piece, piece.function()(*(again.kept[key] for key in piece.inputs))


def test_every_end_of_a_call_gives_its_result():
    for start in range(12):
        result, _, outputs = replay(lambda ops, start=start: range(start, len(ops)))
        assert torch.equal(outputs[-1], result)


def test_ops_apart_read_only_what_they_really_had():
    result, piece, outputs = replay(lambda ops: range(len(ops)), apart=True)
    assert torch.equal(outputs[-1], result)
    assert len(piece.inputs) > len(piece.lines) - 4


def observed(tensor):
    observer = Observer()
    observer.add("out0", "output", tensor)
    return observer.observations


def test_a_mask_does_not_drown_an_error_and_a_samples_nan_is_unbounded():
    truth = observed(torch.tensor([3.0, 4.0, -3e38, math.inf]))
    runs = {
        "off": observed(torch.tensor([3.0, 4.5, -2e38, math.inf])),
        "nan": observed(torch.full([4], math.nan)),
    }
    (row,) = distances.measure(truth, runs, strict=False)
    assert (row["norm"], row["off"], row["nan"]) == (5, 0.5, 0)
    assert distances.measure(truth, runs, strict=True)[0]["nan"] > 1e20


def test_an_element_borrows_only_its_neighbours_error():
    eager = torch.zeros(1024)
    eager[3] = 0.5
    moved = distances.pooled(observed(eager)[0], observed(torch.zeros(1024))[0])
    spread = torch.frombuffer(bytearray(moved.elements), dtype=torch.float32) - eager
    assert spread[:256].eq(0.5).all() and not spread[256:].any()
