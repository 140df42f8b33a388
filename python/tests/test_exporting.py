import pytest
import torch

from diverge.paths.exporting import AS_TRACED, Deployment, Exported
from diverge.paths.refusal import Unsupported

CALLS = []


def counting(exports, **abilities):
    return Deployment(lambda program: exports.append(program) or program.module(), **abilities)


def test_one_export_serves_the_sizes_that_its_guards_accept_and_no_others():
    def function(x):
        return x + 1 if x.size(0) < 8 else x - 1

    exports = []
    exported = Exported(function, counting(exports))
    counts = []
    for x in (torch.ones(3), torch.ones(5), torch.ones(9), torch.ones(1), torch.ones(5).double()):
        torch.testing.assert_close(exported(x), function(x))
        counts.append(len(exports))
    assert counts == [1, 1, 2, 3, 4]


def test_numbers_and_writes_reach_the_caller_through_a_runtime_that_has_neither():
    def function(x, n):
        x[0].add_(n)
        return x.size(0) * 2, x.size(0) > 9, None

    exports, x = [], torch.zeros(3)
    exported = Exported(function, counting(exports, returns_numbers=False, writes_inputs=False))
    assert exported(x, 2.0) == (6, False, None)
    assert x.tolist() == [2, 0, 0]
    assert all(torch.is_tensor(result.meta["val"]) for result in exports[0].graph.output_node().args[0])


def remember(x):
    CALLS.append(1)
    return x + len(CALLS)


@pytest.mark.parametrize(
    "function, reason",
    [
        (lambda x, y: remember(x), "no state"),
        (lambda x, y: x.add_(1) + y.sum(), "not to overlap"),
        (lambda x, y: x.as_strided_([4], [0]), "layout of an input"),
        (lambda x, y: x if x.sum() > 0 else y, "torch.export: GuardOnDataDependent"),
    ],
)
def test_what_an_export_does_not_promise_is_declined(function, reason):
    x = torch.ones(4)
    with pytest.raises(Unsupported, match=reason):
        Exported(function, AS_TRACED)(x, x[1:])


def test_a_model_without_layouts_is_not_asked_for_one():
    deployment = counting([], has_layouts=False)
    x = torch.ones(4)
    assert Exported(lambda x: x + x.storage_offset(), deployment)(x).tolist() == [1] * 4
    assert Exported(lambda x: x + 1, deployment)(x[1:]).tolist() == [2] * 3
    with pytest.raises(Unsupported, match="layout"):
        Exported(lambda x: x + x.storage_offset(), deployment)(x[1:])
