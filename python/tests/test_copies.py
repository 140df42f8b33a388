"""Copies that a program cannot tell from the originals."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.testing._internal.two_tensor import TwoTensor

from diverge.scripts.copies import Copier, is_ready, tangent_of


def test_views_keep_their_layout_and_share_a_base_of_their_own():
    base = torch.arange(6.0)
    copier = Copier()
    odd, matrix = copier.copy(base[1::2]), copier.copy(base.view(2, 3).t())
    assert (odd.stride(), odd.storage_offset(), matrix.stride()) == ((2,), 1, (1, 3))
    assert odd._base is matrix._base is copier.copy(base)
    odd.neg_()
    assert matrix.tolist() == [[0, -3], [-1, 4], [2, -5]]
    assert base.tolist() == [0, 1, 2, 3, 4, 5]


def test_memory_is_shared_without_a_base_too_but_not_between_copiers():
    original = torch.zeros(2)
    copier = Copier()
    first, second, other = copier.copy(original), copier.copy(original.detach()), Copier().copy(original)
    first.fill_(1)
    assert (second.tolist(), other.tolist(), original.tolist()) == ([1, 1], [0, 0], [0, 0])


def test_a_parameter_keeps_its_class_its_gradient_its_hooks_and_its_attributes():
    parameter = torch.nn.Parameter(torch.ones(2))
    parameter.grad, parameter.mark = torch.tensor([1.0, 2.0]), {0}
    parameter.register_hook(lambda grad: grad * 10)
    copy = Copier().copy(parameter)
    assert (type(copy), copy.is_leaf, copy.mark) == (torch.nn.Parameter, True, {0})
    copy.sum().backward()
    assert (copy.grad.tolist(), parameter.grad.tolist()) == ([11, 12], [1, 2])


def test_a_tensor_with_a_history_gets_a_leaf_of_its_own():
    leaf = torch.ones(2, requires_grad=True)
    copier = Copier()
    copy = copier.copy(leaf * 2)
    source = copier.leaf(copy)
    assert (copy.tolist(), copy.is_leaf) == ([2, 2], False)
    copy.mul_(3).sum().backward()
    assert (source.grad.tolist(), leaf.grad) == ([3, 3], None)


def test_lazy_bits_and_overlap_stay():
    conjugate = Copier().copy(torch.tensor([1 + 2j]).conj())
    assert (conjugate.is_conj(), conjugate.item()) == (True, 1 - 2j)
    assert Copier().copy(torch.ones(1).expand(3)).stride() == (0,)


def test_an_inference_tensor_stays_one():
    with torch.inference_mode():
        original = torch.ones(2)
    assert Copier().copy(original).is_inference()


def test_a_subclass_is_copied_through_its_components():
    original = TwoTensor(torch.tensor([1.0]), torch.tensor([2.0]))
    copy = Copier().copy(original).add_(10)
    assert (type(copy), copy.a.item(), copy.b.item(), original.b.item()) == (TwoTensor, 11, 12, 2)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_dual_tensor_keeps_its_tangent():
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(torch.ones(2), torch.tensor([3.0, 4.0]))
        copy = Copier().copy(dual).mul_(2)
        assert (tangent_of(copy).tolist(), tangent_of(dual).tolist()) == ([6, 8], [3, 4])


def test_a_lazy_parameter_is_copied_without_being_asked_anything():
    original = torch.nn.UninitializedParameter()
    copy = Copier().copy(original)
    copy.materialize((2,))
    assert (is_ready(copy), is_ready(original)) == (True, False)
