"""The variables that a script sets before it imports torch."""

import ast

import pytest

from diverge.scripts.environment import _early_variables


@pytest.mark.parametrize(
    ("line", "is_set"),
    [
        ("os.environ['TORCH_A'] = '1'", True),
        ("os.environ.setdefault('TORCH_A', '1')", True),
        ("environ.update({'TORCH_A': '1', 'OTHER': '2'})", True),
        ("os.environ.update(TORCH_A='1')", True),
        ("eager = os.environ.get('TORCH_A') == '1'", False),
        ("if debug: os.environ['TORCH_A'] = '1'", False),
        ("import torch; os.environ['TORCH_A'] = '1'", False),
    ],
)
def test_only_a_plain_assignment_counts(line, is_set):
    assert _early_variables(ast.parse(line)) == ({"TORCH_A": "1"} if is_set else {})
