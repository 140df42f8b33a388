"""The float64 baseline, and the perturbed runs that say which differences are legitimate."""

import pytest
import torch

from diverge.op_call import OpCall
from diverge.reference.accuracy import Accuracy, accuracy
from diverge.reference.dice import Dice
from diverge.reference.hazards import overlaps_itself
from diverge.reference.modes import ReferenceMode, SampleMode
from diverge.reference.shadows import Shadows

aten = torch.ops.aten
SAMPLES = 8


def under(mode, function, *args):
    with mode, mode.varying():
        return function(*args)


def samples(function, *args):
    """The results, stacked, and the hazards that were met."""
    modes = [SampleMode(index) for index in range(SAMPLES)]
    results = torch.stack([under(mode, function, *args) for mode in modes])
    return results, {hazard for mode in modes for hazard in mode.hazards()}


def test_the_baseline_keeps_what_eager_rounds_away_and_the_dtype_too():
    def cancel(x):
        return (x + 1e8) - 1e8

    x = torch.tensor([1.5])
    result = under(ReferenceMode(), cancel, x)
    assert (cancel(x).item(), result.item(), result.dtype) == (0, 1.5, torch.float32)


def test_the_baseline_leaves_alone_what_is_outside_the_function():
    with ReferenceMode():
        assert ((torch.tensor([1.5]) + 1e8) - 1e8).item() == 0


def test_a_shadow_counts_only_while_it_rounds_to_its_element():
    shadows, tensor = Shadows(), torch.ones(2)
    shadows.write(tensor, torch.full([2], 1 + 1e-12, dtype=torch.float64))
    tensor[1] = 5
    assert shadows.read(tensor).tolist() == [1 + 1e-12, 5]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        pytest.param(lambda x: (x / 3).floor(), [2, 1], id="exact-quotient"),
        pytest.param(lambda x: x.cumsum(0), [6, 9], id="small-sums"),
        pytest.param(lambda x: x.flip(0).neg(), [-3, -6], id="moves"),
        pytest.param(lambda x: x.argmax(), 0, id="no-tie"),
        pytest.param(lambda x: (x * 0).sort(stable=True)[1], [0, 1], id="stable-sort"),
    ],
)
def test_what_every_implementation_agrees_on_stays(function, expected):
    results, hazards = samples(function, torch.tensor([6.0, 3.0]))
    assert (results.tolist(), hazards) == ([expected] * SAMPLES, set())


def test_a_result_that_rounds_moves_both_ways_by_a_few_ulps():
    x = torch.tensor([0.3, 1.7])
    ulps = (samples(torch.exp, x)[0] / x.exp() - 1) / torch.finfo().eps
    assert (ulps.amin(0) < 0).all() and (ulps.amax(0) > 0).all()
    assert ulps.abs().max() <= 5


def test_a_tie_breaks_either_way_and_no_other():
    results, hazards = samples(torch.argmax, torch.tensor([5.0, 1.0, 5.0]))
    assert (set(results.tolist()), hazards) == ({0, 2}, {"ties"})


@pytest.mark.parametrize(("size", "hazards"), [(1, {"a window of padding alone"}), (3, set())])
def test_a_window_without_elements_has_no_index(size, hazards):
    def pool(x):
        options = {"padding": 1, "dilation": 2, "ceil_mode": True, "return_indices": True}
        return torch.nn.functional.max_pool1d(x, 3, **options)[1]

    assert samples(pool, torch.arange(float(size))[None])[1] == hazards


def test_a_tie_between_integers_goes_to_the_first():
    results, hazards = samples(torch.argmax, torch.tensor([3, 1, 3]))
    assert (set(results.tolist()), hazards) == ({0}, set())


@pytest.mark.parametrize(("weight", "hazards"), [(float("nan"), {"padding times NaN"}), (1.0, set())])
def test_a_convolution_may_or_may_not_multiply_by_its_padding(weight, hazards):
    operands = torch.ones(1, 1, 2), torch.tensor([[[weight, 1.0]]])
    assert samples(lambda x, w: torch.conv1d(x, w, padding=1), *operands)[1] == hazards


def test_only_the_element_that_is_written_twice_is_open():
    def write(x):
        return x.index_put((torch.tensor([0, 0, 1]),), torch.tensor([1, 2, 3]))

    results, hazards = samples(write, torch.zeros(2, dtype=torch.int64))
    assert (set(map(tuple, results.tolist())), hazards) == ({(1, 3), (2, 3)}, {"overlapping writes"})


def test_only_the_element_that_a_cast_cannot_hold_is_open():
    results, hazards = samples(lambda x: x.to(torch.int8), torch.tensor([7.0, 1000.0]))
    assert ([len(set(column)) > 1 for column in results.t().tolist()], hazards) == (
        [False, True],
        {"out-of-range cast"},
    )


def test_uninitialized_memory_is_open_until_it_is_written():
    def fill_first(x):
        result = torch.empty_like(x)
        result[0] = 4
        return result

    results, hazards = samples(fill_first, torch.ones(2))
    assert (results[:, 0].tolist(), hazards) == ([4] * SAMPLES, {"uninitialized memory"})
    assert results[0, 1].isnan()


def test_random_numbers_are_open_unless_both_sides_share_them():
    x = torch.ones(3)
    results, hazards = samples(torch.rand_like, x)
    assert (results[0].tolist(), hazards) == ([0, 0, 0], {"random numbers"})
    torch.manual_seed(1)
    expected, mode = torch.rand_like(x), SampleMode(0, same_random_numbers=True)
    torch.manual_seed(1)
    assert (under(mode, torch.rand_like, x).tolist(), mode.hazards()) == (expected.tolist(), [])


def test_the_dice_of_a_pair_choose_in_opposite_ways_and_leave_the_default_generator_alone():
    like, state = torch.ones(50), torch.get_rng_state()
    assert torch.equal(Dice(4).coins(like), ~Dice(5).coins(like))
    assert torch.equal(Dice(4).coins(like), Dice(4).coins(like))
    assert not torch.equal(Dice(4).coins(like), Dice(6).coins(like))
    assert [Dice(index).order(3, "cpu").tolist() for index in (0, 1)] == [[0, 1, 2], [2, 1, 0]]
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("op", "dtype", "keywords", "expected"),
    [
        (aten.neg_.default, torch.float32, {}, Accuracy.EXACT),
        (aten.add.Tensor, torch.float32, {"alpha": -1}, Accuracy.ROUNDED),
        (aten.add.Tensor, torch.float32, {"alpha": 3}, Accuracy.ACCUMULATED),
        (aten.mul.Tensor, torch.float32, {}, Accuracy.ROUNDED),
        (aten.mul.Tensor, torch.complex64, {}, Accuracy.ELEMENTARY),
        (aten.gelu.default, torch.float32, {}, Accuracy.FORMULA),
        (aten.index_put.default, torch.float32, {}, Accuracy.EXACT),
        (aten.index_put.default, torch.float32, {"accumulate": True}, Accuracy.ACCUMULATED),
        (aten._softmax.default, torch.float32, {}, Accuracy.COMPOSITE),
    ],
)
def test_accuracy(op, dtype, keywords, expected):
    assert accuracy(OpCall.of(op, (torch.ones(1, dtype=dtype),), keywords)) is expected


@pytest.mark.parametrize(
    ("sizes", "strides", "overlaps"),
    [((2, 3), (1, 2), False), ((1, 3), (0, 1), False), ((3, 2), (2, 3), False), ((2, 2), (1, 1), True)],
)
def test_overlap(sizes, strides, overlaps):
    assert overlaps_itself(torch.zeros(9).as_strided(sizes, strides)) == overlaps


def test_an_infinite_end_may_cancel_into_nan_or_not():
    results, _ = samples(lambda: torch.linspace(0, float("inf"), 5))
    assert results[:, 2].isnan().any() and results[:, 2].isinf().any()


def test_what_an_eager_kernel_leaves_unwritten_is_open():
    @torch.library.custom_op("reference_test::forgetful", mutates_args=())
    def forgetful(x: torch.Tensor) -> torch.Tensor:
        result = torch.empty_like(x)
        result[0] = 1
        return result

    result = under(SampleMode(0, same_random_numbers=True), forgetful, torch.ones(2))
    assert result[0] == 1 and result[1].isnan()
    assert not torch.are_deterministic_algorithms_enabled()
