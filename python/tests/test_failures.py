"""Exceptions as failures, with the evidence that excuses are matched against."""

import pytest
import torch
import torch._inductor.decomposition

from diverge import failures
from diverge.program import Program


class BackendCompilerFailed(RuntimeError):
    pass


class CppCompileError(RuntimeError):
    pass


def raised(error, cause=None, while_handling=None):
    try:
        try:
            if while_handling:
                raise while_handling
        finally:
            raise error from cause
    except Exception as caught:
        return caught


def test_the_innermost_cause_is_the_failure_and_the_whole_chain_is_evidence():
    failure = failures.describe(raised(RuntimeError("outer"), cause=IndexError("inner")), compiled=True)
    assert (failure["kind"], failure["type"], failure["message"]) == ("raised", "IndexError", "inner")
    lines = failure["evidence"].split("\n")
    assert lines[:2] == ["", "class RuntimeError"]
    assert {"class IndexError", "class LookupError"} <= set(lines)
    assert lines[-3:] == ["outer", "inner", "inner"]


@pytest.mark.parametrize(
    ("outer", "expected"), [(BackendCompilerFailed, "KeyError"), (RuntimeError, "RuntimeError")]
)
def test_what_was_being_handled_is_the_cause_only_of_a_wrapper(outer, expected):
    error = raised(outer("failed"), while_handling=KeyError("miss"))
    assert failures.describe(error, compiled=True)["type"] == expected


def test_a_cycle_of_causes_ends():
    first, second = ValueError("first"), TypeError("second")
    first.__cause__, second.__cause__ = second, first
    assert failures.describe(first, compiled=True)["message"] == "second"


def test_an_exception_without_a_text_goes_by_its_name():
    class Mute(Exception):
        def __str__(self):
            raise NotImplementedError

    assert failures.describe(Mute(), compiled=False)["message"] == "Mute"


def test_only_the_compiled_side_has_a_frame_inside_pytorch():
    with pytest.raises(ValueError) as caught:
        torch.nn.functional.dropout(torch.ones(2), p=2)
    assert failures.describe(caught.value, compiled=True)["frame"] == "nn/functional.py:dropout"
    assert failures.describe(caught.value, compiled=False)["frame"] == ""


def test_an_error_of_the_cpp_compiler_leads_and_names_no_temporary_file():
    file = f"/tmp/cache/ab/c{'x' * 51}.cpp"
    text = f"C++ compile error\nvec.h:1:2: warning: unused\n{file}:7:3: error: no match for 'operator&'\n"
    failure = failures.describe(raised(CppCompileError(text), cause=OSError("exit 1")), compiled=True)
    assert failure["type"] == "CppCompileError"
    assert failure["message"].startswith("no match for 'operator&'\n")
    assert failure["log"].startswith("CppCompileError:\ninductor/generated.cpp:7:3: error: ")
    assert "warning" not in failure["log"]
    assert "/tmp/cache" not in failure["message"]


@pytest.mark.parametrize(
    ("place", "asker"),
    [
        ("_refs/__init__.py:12 in view", "an op"),
        ("_dynamo/variables/tensor.py:3 in ask", "the program's own code"),
    ],
)
def test_the_evidence_says_who_needs_an_unbacked_size(place, asker):
    error = RuntimeError(f"Could not guard on data-dependent expression u0 > 1\nCaused by: x ({place})")
    fact = f"\n{asker} needs the value of an unbacked size\n"
    assert fact in failures.describe(error, compiled=True)["evidence"]
    assert fact not in failures.describe(error, compiled=False)["evidence"]


@pytest.mark.parametrize(("op", "depends"), [("nonzero.default", True), ("sin.default", False)])
def test_the_evidence_says_whether_a_checked_size_depends_on_data(op, depends):
    error = AssertionError(f"expected size 1==5\nError in op: torch.ops.aten.{op}")
    evidence = failures.describe(error, compiled=True)["evidence"]
    assert ("the size of the result depends on data\n" in evidence) == depends


@pytest.mark.parametrize("written_since", [True, False])
def test_only_a_later_write_keeps_the_words_that_excuse_it(written_since):
    words = "modified by an inplace operation"
    failure = failures.describe(RuntimeError(f"a variable has been {words}"), compiled=True)
    failures.charge_own_write(failure, written_since)
    assert (words in failure["message"], words in failure["evidence"]) == (written_since, written_since)


def test_a_traceback_starts_at_the_program():
    source = "def fn():\n    1 / 0\ndef run(f, step):\n    with step('call', 0):\n        f()\n"
    program = Program({"source": source, "library": "dvg_1", "defines_ops": False, "settings": []})
    log = program.messages(program.function)[0].head["failure"]["log"]
    assert [line.split()[-1] for line in log.splitlines() if "File" in line] == ["fn"]


def test_an_error_of_tritons_front_end_has_a_place_of_its_own():
    error = type("CompilationError", (Exception,), {"__module__": "triton.compiler.errors"})("at 3:4")
    failure = failures.describe(raised(error, cause=ValueError("no atomic_add")), compiled=True)
    assert (failure["message"], failure["frame"]) == ("no atomic_add", "triton:compile")
    error.__cause__, error.error_message = None, "shapes differ"
    assert failures.describe(raised(error), compiled=True)["message"] == "shapes differ\nat 3:4"


def test_a_fake_kernels_error_is_placed_in_the_decomposition_that_called_it():
    add = torch._inductor.decomposition.add
    with torch._subclasses.FakeTensorMode(), pytest.raises(RuntimeError) as caught:
        add(torch.ones(0, dtype=torch.complex64), torch.ones(2, 1, dtype=torch.complex64))
    assert failures.describe(caught.value, compiled=True)["frame"] == "_inductor/decomposition.py:add"
