"""Values as the records and bytes that the judge reads."""

import struct

import pytest
import torch
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode

from diverge import observe


def by_name(message):
    return {record["name"]: record for record in message.head["observations"]}


def test_a_view_has_its_own_layout_and_its_elements_in_row_major_order():
    view = torch.arange(6, dtype=torch.int16).view(2, 3)[:, 1:].t()
    message = observe.call([], [view])
    assert message.head["observations"] == [
        {
            "name": "out0",
            "role": "output",
            "dtype": "int16",
            "sizes": [2, 2],
            "strides": [1, 3],
            "storage": 0,
            "offset": 1,
            "requires_grad": False,
        }
    ]
    assert struct.unpack("<4h", message.blob) == (1, 4, 2, 5)


def test_tensors_that_share_memory_have_one_number():
    base = torch.zeros(4)
    records = by_name(observe.call([base[1:], 3], [base.clone(), base[:2], base[:0]]))
    assert {name: record["storage"] for name, record in records.items()} == {
        "out0": 0,
        "out1": 1,
        "out2": -1,
        "in0": 1,
        "in0.base": 1,
    }


@pytest.mark.parametrize(
    ("value", "fields"),
    [
        (True, {"bool": True}),
        (-(2**63), {"int": -(2**63)}),
        (2**63, {"text": "0x8000000000000000"}),
        (-0.0, {"float": "-0x0.0p+0"}),
        (float("nan"), {"float": "nan"}),
        (torch.half, {"text": "torch.float16"}),
        (None, {}),
    ],
)
def test_scalars_lose_nothing(value, fields):
    assert observe.call([], [value]).head["observations"] == [{"name": "out0", "role": "output", **fields}]


def test_nested_results_are_named_by_their_places():
    assert list(by_name(observe.call([], [[1, (2, 3j)]]))) == [
        "out0.0",
        "out0.1.0",
        "out0.1.1.real",
        "out0.1.1.imag",
    ]


def test_each_component_of_a_subclass_is_observed():
    message = observe.call([], [TwoTensor(torch.tensor([1.0]), torch.tensor([2.0]))])
    assert list(by_name(message)) == ["out0", "out0.b"]
    assert struct.unpack("<2f", message.blob) == (1, 2)


@pytest.mark.parametrize(
    ("make", "elements"),
    [
        pytest.param(lambda: torch.tensor([1 + 2j]).conj(), (1, -2), id="conjugate"),
        pytest.param(lambda: torch.tensor([0.0, 5.0]).to_sparse(), (0, 5), id="sparse"),
        pytest.param(lambda: torch._efficientzerotensor(2), (0, 0), id="zero-tensor"),
        pytest.param(lambda: torch.tensor([7.0]).expand(2), (7, 7), id="expanded"),
    ],
)
def test_elements_are_what_the_tensor_means(make, elements):
    assert struct.unpack("<2f", observe.call([], [make()]).blob) == elements


def test_a_dtype_that_the_engine_lacks_is_named_beside_its_carrier():
    records = by_name(observe.call([], [torch.tensor([1.5]).to(torch.float8_e5m2)]))
    assert (records["out0.dtype"]["text"], records["out0"]["dtype"]) == ("torch.float8_e5m2", "bfloat16")


def test_an_absent_gradient_is_zeros():
    message = observe.gradients([torch.ones(2), torch.ones(1)], [None, torch.tensor([3.0])])
    assert [(name, record["storage"]) for name, record in by_name(message).items()] == [
        ("grad0", -1),
        ("grad1", -1),
    ]
    assert struct.unpack("<3f", message.blob) == (0, 0, 3)


def test_values_gives_one_observation_for_each_item():
    records = observe.values([torch.ones(2), [1, 2], 4, "text"]).head["observations"]
    assert [record.get("sizes", record.get("int")) for record in records] == [[2], None, 4, None]


def test_a_dispatch_mode_sees_nothing_of_it():
    seen = []

    class Spy(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            seen.append(op)
            return op(*args, **(kwargs or {}))

    tensor = torch.ones(2, 3).t()
    with Spy():
        observe.call([tensor], [tensor])
        tensor.neg()
    assert seen == [torch.ops.aten.neg.default]
