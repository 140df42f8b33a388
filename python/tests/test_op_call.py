"""What a call of an operator reads, writes and makes."""

import pytest
import torch

from diverge.op_call import OpCall

aten = torch.ops.aten


def ids(tensors):
    return [id(tensor) for tensor in tensors]


@pytest.mark.parametrize(
    ("op", "name"),
    [
        (aten.add.Tensor, "add"),
        (aten.add_.Tensor, "add"),
        (aten._foreach_add_.List, "add"),
        (aten.__and__.Tensor, "__and__"),
        (torch.ops.prims.add.default, "prims::add"),
    ],
)
def test_the_forms_of_an_op_have_one_name(op, name):
    assert OpCall.of(op, (), None).name == name


def test_a_changed_call_keeps_its_keywords():
    call = OpCall.of(aten.add.Tensor, (torch.tensor(1), torch.tensor(10)), {"alpha": 2})
    assert call.run().item() == 21
    assert call.with_first(torch.tensor(5)).run().item() == 25
    assert call.map(lambda value: value * 3).run().item() == 183


def test_an_in_place_op_reads_what_it_writes_and_an_out_form_does_not():
    a, b, out = torch.ones(2), torch.ones(2), torch.zeros(2)
    in_place = OpCall.of(aten.add_.Tensor, (a, b), None)
    assert (ids(in_place.operands()), ids(in_place.written())) == (ids([a, b]), ids([a]))
    into = OpCall.of(aten.add.out, (a, b), {"out": out})
    assert (ids(into.operands()), ids(into.tensors())) == (ids([a, b]), ids([a, b, out]))
    assert ids(into.results(into.run())) == ids([out])


def test_results_come_from_tuples_and_lists():
    largest = OpCall.of(aten.max.dim, (torch.tensor([3, 7]), 0), None)
    assert [result.item() for result in largest.results(largest.run())] == [7, 1]
    negated = OpCall.of(aten._foreach_neg.default, ([torch.tensor(1), torch.tensor(2)],), None)
    assert [result.item() for result in negated.results(negated.run())] == [-1, -2]


@pytest.mark.parametrize("training", [True, False])
def test_batch_norm_writes_its_statistics_while_training(training):
    mean, var = torch.zeros(2), torch.ones(2)
    args = (torch.ones(3, 2), None, None, mean, var, training, 0.1, 1e-5)
    assert ids(OpCall.of(aten.native_batch_norm.default, args, None).written()) == ids([mean, var] * training)


def test_views():
    views = [aten.t.default, aten.t_.default, aten._unsafe_view.default]
    others = [aten.clone.default, aten.add_.Tensor]
    assert [op for op in views + others if OpCall.of(op, (), None).only_views()] == views
