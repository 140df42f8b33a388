"""The comparison in exported scripts that have no verdict. Plain functions stand for compiled ones."""

import pytest
import torch

from diverge.compare_all import compare, differs, is_excused


def run(f, step):
    """As the printer writes a call and its backward step."""
    with step("call", 0) as seen:
        a0 = torch.tensor([0.3, 1.7], requires_grad=True)
        a1 = torch.zeros(2)
        out = f(a0, a1)
        seen.call([a0, a1], [out])
    with step("backward", 0) as seen:
        seen.gradients([a0], torch.autograd.grad(out, [a0], torch.ones_like(out), allow_unused=True))


def double(x, y):
    return x * 2


def decline(x, y):
    raise NotImplementedError("this op is not supported yet")


@pytest.mark.parametrize(
    ("compiled", "message"),
    [
        pytest.param(lambda x, y: x * 2 + 0.01, "step 0, value 0", id="value"),
        pytest.param(lambda x, y: (x * 2).double(), "torch.float64, not torch.float32", id="dtype"),
        pytest.param(lambda x, y: (x * 2)[None], r"\[1, 2\]\), not", id="shape"),
        pytest.param(lambda x, y: (y.add_(1), x * 2)[1], "step 0, value 2", id="mutation"),
        pytest.param(lambda x, y: x + x.detach(), "step 1, value 0", id="gradient"),
        pytest.param(decline, "step 0 raises only when run compiled", id="error"),
    ],
)
def test_a_difference_is_found(compiled, message):
    with pytest.raises(AssertionError, match=message):
        compare(run, double, compiled, [])


def test_a_missing_error_is_found():
    with pytest.raises(AssertionError, match="step 0 raises only when run eagerly"):
        compare(run, decline, double, [])


def test_equal_results_equal_errors_and_excused_errors_pass():
    compare(run, double, lambda x, y: x + x, [])
    compare(run, decline, decline, [])
    compare(run, double, decline, [(True, ["op", "not supported"])])


def test_cancellation_excuses_a_difference_of_its_own_size_only():
    def cancel(x, y):
        return (x + 1e4) - 1e4

    x = torch.tensor([0.3, 1.7])
    assert differs(cancel(x, None), x).all()
    compare(run, cancel, lambda x, y: x * 1, [])
    with pytest.raises(AssertionError, match="step 0, value 0"):
        compare(run, cancel, lambda x, y: x + 0.5, [])


def test_with_random_values_only_dtypes_count():
    compare(run, double, lambda x, y: x * 3, [], check_values=False)
    with pytest.raises(AssertionError, match="torch.float16"):
        compare(run, double, lambda x, y: x.half(), [], check_values=False)


@pytest.mark.parametrize(
    ("parts", "excused"),
    [
        (["class LookupError\n"], True),
        (["a (b)", "end"], True),
        (["end", "a (b)"], False),
        (["a .b."], False),
    ],
)
def test_an_excuse_matches_classes_and_plain_words_in_order(parts, excused):
    assert is_excused(IndexError("a (b)\nend"), [(True, parts)]) == excused


def test_the_first_row_that_matches_decides():
    assert not is_excused(IndexError("a b"), [(False, ["b"]), (True, ["a"])])


def test_an_unbound_name_inside_the_compiler_is_no_excuse():
    def broken(x, y):
        raise UnboundLocalError

    with pytest.raises(AssertionError, match="step 0 raises only when run compiled"):
        compare(run, double, broken, [])


def test_tolerances():
    nan = float("nan")
    assert differs(torch.tensor([1 + 1e-6, 1.001, nan, nan]), torch.tensor([1, 1, nan, 1])).tolist() == [
        False,
        True,
        False,
        True,
    ]
    assert differs(torch.tensor([2**60 + 1]), torch.tensor([2**60])).item()
