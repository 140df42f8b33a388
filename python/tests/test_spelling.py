"""Python values as .dvg text."""

import pytest
import torch

from diverge import spelling


def constant(value):
    return None


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "None"),
        (True, "True"),
        (-(2**63), "-9223372036854775808"),
        (2.0, "2.0"),
        (float("-inf"), "-inf"),
        ('say "floor"', r'"say \"floor\""'),
        (torch.bfloat16, "bfloat16"),
        (torch.channels_last, '"channels_last"'),
        (torch.Size([2, 3]), "[2, 3]"),
        ((slice(None), slice(1, None, 2), slice(0, -1), ..., None), "[:, 1::2, 0:-1, ..., None]"),
    ],
)
def test_literals(value, text):
    assert spelling.literal(value, constant) == text


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (2**63, "more than 64 bits"),
        (torch.float8_e5m2, "the dtype torch.float8_e5m2"),
        ([1j], "of type complex"),
        ("two\nlines", "of type str"),
    ],
)
def test_what_a_program_cannot_say_is_named(value, words):
    with pytest.raises(spelling.Inexpressible, match=words) as caught:
        spelling.literal(value, constant)
    assert not isinstance(caught.value, Exception), "a script's `except Exception` would swallow it"


def test_a_function():
    x = torch.ones(2)
    call = spelling.call_text("max", [x], {"dim": 0}, lambda value: "x0" if value is x else None)
    lines = [spelling.statement(["t0", "t1"], call), spelling.statement([], "graph_break()")]
    assert spelling.block("fn(x0)", lines + spelling.returning(["t1"]) + spelling.returning([])) == [
        "fn(x0) {",
        "  t0, t1 = max(x0, dim=0)",
        "  graph_break()",
        "  return t1",
        "}",
    ]
