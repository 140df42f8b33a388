"""The programs in corpus/regressions. Those in core/ are one for each family of failure, and two controls.

Those in fixed/ are findings that the newest PyTorch has fixed.
"""

import subprocess
from pathlib import Path

import pytest
from harness import NEWEST_TORCH, ROOT

CORE = ROOT / "corpus" / "regressions" / "core"
FIXED = CORE.with_name("fixed")
VIOLATION = {"custom-op-undeclared-mutation": "schema-violation"}

# The right answer to these was to decline them, or to reject them on both sides.
NOT_COMPARED = {
    "bools-written-as-bytes": "inconclusive",
    "contiguous-of-unbacked-size": "inconclusive",
    "contradicting-unbacked-assertions": "inconclusive",
    "dynamic-float-overflows-integer": "invalid",
    "empty-operand-keeps-strides": "invalid",
    "error-after-presumption": "inconclusive",
    "false-presumption-in-chunk": "inconclusive",
    "false-presumption-in-reshape": "inconclusive",
    "floats-written-as-bools": "inconclusive",
    "gradient-through-write-to-expanded-argument": "inconclusive",
    "nan-payload-through-dtype-view": "inconclusive",
}

# For each release, the kind of divergence that a program gives, or None if it agrees.
ON_PYTORCH = {
    "2.1.0": {"zero-tensor-view-sgn": "crash"},
    "2.8.0": {"custom-op-default-args": "compile-error", "unbacked-matmul": "compile-error"},
    NEWEST_TORCH: {
        "custom-op-declared-mutation": None,
        "custom-op-default-args": None,
        "guard-sliced-input": None,
        "guard-subclass-view": "compile-error",
        "unbacked-matmul": None,
        "zero-tensor-view-sgn": None,
        **VIOLATION,
    },
}


def assert_kinds(diverge, expected, *options):
    files = [CORE / f"{name}.dvg" for name in expected]
    results = diverge.json("check", *files, *options, status=1)["results"]
    assert [(result["verdict"], result["kind"] or None) for result in results] == [
        ("diverge" if kind else "agree", kind) for kind in expected.values()
    ]


@pytest.mark.parametrize("backend", ["vm", "cpp"])
def test_no_fixed_bug_of_the_engine_is_back(diverge, backend):
    files = sorted(CORE.parent.glob("*.dvg"))
    results = diverge.json("check", *files, "--backend", backend, status=0)["results"]
    assert len(results) == len(files) > 0
    assert {Path(r["file"]).stem: r["verdict"] for r in results if r["verdict"] != "agree"} == NOT_COMPARED


def test_the_engine_gets_them_right_and_names_the_schema_violation(diverge):
    assert_kinds(diverge, {**{path.stem: None for path in CORE.glob("*.dvg")}, **VIOLATION})


@pytest.mark.parametrize("version", ON_PYTORCH)
def test_pytorch_fails_where_it_was_reported_to(diverge, torch_release, version):
    assert_kinds(diverge, ON_PYTORCH[version], "--python", torch_release(version))


def test_the_engine_has_none_of_pytorchs_bugs_and_the_manual_lists_each(diverge):
    results = diverge.json("check", ROOT / "corpus" / "findings", FIXED, status=0)["results"]
    page = (ROOT / "docs" / "findings.md").read_text()
    assert results
    assert [result["file"] for result in results if Path(result["file"]).name not in page] == []


def test_what_pytorch_has_fixed_agrees(diverge, torch_release):
    results = diverge.json("check", FIXED, "--python", torch_release(NEWEST_TORCH), status=0)["results"]
    assert [result["verdict"] for result in results] == ["agree"] * len(list(FIXED.iterdir()))


def test_minimizing_does_not_slide_from_the_compilers_broadcast_to_the_programs(diverge, torch_release):
    options = ("--python", torch_release("2.8.0"), "--backend", "aot_eager_decomp_partition")
    diverge("minimize", CORE / "unbacked-matmul.dvg", *options, "-o", "small.dvg")
    small = (diverge.directory / "small.dvg").read_text()
    assert "matmul(" in small
    assert 'backend="aot_eager_decomp_partition"' in small


def test_vector_code_is_not_forced_on_a_build_that_lacks_its_headers(diverge, torch_release):
    lines = ["dvg 1", "set inductor.cpp.vec_isa_ok = True", "fn(x) {", "y = mul(x, 2)", "return y", "}"]
    diverge.write("vector.dvg", "\n".join([*lines, "call {", "x = ones([33])", "return x", "}\n"]))
    (result,) = diverge.json("check", "vector.dvg", "--python", torch_release("2.1.0"))["results"]
    assert result["verdict"] == "agree"


def test_one_fault_that_each_op_words_differently_is_one_finding(diverge, torch_python):
    call = ["call {", "x = ones([2, 2])", "v = t(x)", "return v", "}\n"]
    for op in ("sin", "mish"):
        function = ["fn(x) {", "b = base(x)", f"y = {op}(b)", "return y", "}"]
        diverge.write(f"{op}.dvg", "\n".join(["dvg 1", "options backend=aot_eager", *function, *call]))
    results = diverge.json("check", "sin.dvg", "mish.dvg", "--python", torch_python, status=1)["results"]
    assert [result["title"] for result in results] == [
        "TypeError: an op of the captured graph is given None"
    ] * 2


@pytest.mark.parametrize("statements", ["y = masked_select(x, m)", "s = sum(m)\nn = item(s)\ny = ones([n])"])
def test_an_unbacked_size_of_one_that_the_program_broadcasts_is_no_compile_error(
    diverge, torch_python, statements
):
    function = ["fn(x, m) {", statements, "z = add(y, x)", "return z", "}"]
    call = ["call {", "x = arange(0, 5)", "m = eq(x, 0)", "return x, m", "}\n"]
    settings = [
        f"set dynamo.capture_{what} = True" for what in ("dynamic_output_shape_ops", "scalar_outputs")
    ]
    diverge.write("one.dvg", "\n".join(["dvg 1", *settings, *function, *call]))
    (result,) = diverge.json("check", "one.dvg", "--python", torch_python, status=1)["results"]
    assert result["kind"] == "data-dependent"


@pytest.mark.parametrize("release", ["2.3.0", NEWEST_TORCH])
def test_optional_passes_are_no_error_where_a_release_lacks_them(diverge, torch_release, release):
    function = ["fn(x) {", "a, b = split(x, 2)", "y = cat([b, a])", "return y", "}"]
    call = ["call {", "x = arange(0, 4)", "return x", "}\n"]
    setting = "set inductor.pre_grad_fusion_options.split_cat_pass = True"
    diverge.write("passes.dvg", "\n".join(["dvg 1", setting, *function, *call]))
    (result,) = diverge.json("check", "passes.dvg", "--python", torch_release(release))["results"]
    assert result["verdict"] == "agree"


def test_aliased_outputs_beside_a_subclass_are_a_documented_limitation(diverge, torch_python):
    function = ["fn(x) {", "y = mul(x, 2)", "a = slice(y, -1)", "b = conj_physical(a)", "return a, b", "}"]
    call = [
        "call {",
        "x = ones([2])",
        "y = ones([2])",
        "p = pair(x, y)",
        "requires_grad(p)",
        "return p",
        "}\n",
    ]
    diverge.write("aliased.dvg", "\n".join(["dvg 1", *function, *call]))
    (result,) = diverge.json("check", "aliased.dvg", "--python", torch_python, status=4)["results"]
    assert result["verdict"] == "inconclusive"


def test_random_ops_that_backward_draws_again_are_one_finding(diverge, torch_python):
    settings = ["set functorch.activation_memory_budget = 0.0", "set inductor.fallback_random = True"]
    steps = ["call {", "x = ones([16, 2])", "requires_grad(x)", "return x", "}", "backward call=0\n"]
    programs = {
        "op": "fn(x) {\ny = torch.nn.functional.dropout1d(x, 0.5)",
        "module": "state {\nm = torch.nn.Dropout(0.5)\nreturn m\n}\n"
        "fn(x) {\nm = py.state(0)\ny = py.call(m, x)",
    }
    for name, text in programs.items():
        diverge.write(f"{name}.dvg", "\n".join(["dvg 2", *settings, text, "return y", "}", *steps]))
    diverge("check", "op.dvg", "module.dvg", "--python", torch_python, "--store", status=1)
    (finding,) = diverge.json("list")
    assert finding["kind"] == "wrong-grad"


def test_a_minimum_that_needs_an_unbacked_size_is_data_dependent(diverge, torch_python):
    function = ["fn(x) {", "y = nonzero(x)", "z = diagonal(y, dim1=1, dim2=0)", "return z", "}"]
    call = ["call {", "x = ones([1, 3])", "return x", "}\n"]
    setting = "set dynamo.capture_dynamic_output_shape_ops = True"
    diverge.write("minimum.dvg", "\n".join(["dvg 1", setting, *function, *call]))
    (result,) = diverge.json("check", "minimum.dvg", "--python", torch_python, status=1)["results"]
    assert result["kind"] == "data-dependent"


def test_a_directory_gives_a_line_for_each_program_and_a_named_file_its_detail(diverge):
    assert len(diverge("check", CORE, status=1).stdout.splitlines()) == len(list(CORE.glob("*.dvg")))
    named = diverge("check", CORE / "custom-op-undeclared-mutation.dvg", status=1)
    assert len(named.stdout.splitlines()) > 1


def test_the_log_of_generated_code_that_does_not_compile_shows_the_error(diverge, torch_python):
    program = ROOT / "corpus" / "findings" / "vector-bool-index-add.dvg"
    log = diverge("check", program, "--python", torch_python, status=1).stdout.split("\n", 1)[1]
    assert ": error: " in log
    assert ": warning: " not in log


def test_a_backward_that_fails_eagerly_too_is_no_compile_error(diverge, torch_python):
    function = ["fn(x) {", "y = torch.igamma(x, x)", "return y", "}"]
    call = ["call {", "x = ones([2])", "requires_grad(x)", "return x", "}\n"]
    diverge.write("ahead.dvg", "\n".join(["dvg 1", "options backend=aot_eager", *function, *call]))
    (result,) = diverge.json("check", "ahead.dvg", "--python", torch_python, status=4)["results"]
    assert "fails eagerly too" in result["reason"]


def test_an_unbacked_size_that_can_only_broadcast_is_data_dependent(diverge, torch_python):
    setting = "set dynamo.capture_dynamic_output_shape_ops = True"
    function = ["fn(x, y) {", "kinds = unique(x)", "z = logical_or(y, kinds)", "return z", "}"]
    call = ["call {", "x = ones([2])", "y = ones([3])", "return x, y", "}\n"]
    diverge.write("one.dvg", "\n".join(["dvg 1", "options backend=eager", setting, *function, *call]))
    (result,) = diverge.json("check", "one.dvg", "--python", torch_python, status=None)["results"]
    assert result["kind"] == "data-dependent"


@pytest.mark.parametrize(("edit", "verdict"), [(True, "inconclusive"), (False, "agree")])
def test_a_parameter_that_changes_after_freezing_is_no_finding(diverge, torch_python, edit, verdict):
    state = ["state {", "m = torch.nn.Linear(2, 2)", "return m", "}"]
    function = ["fn(x) {", "m = py.state(0)", "y = py.call(m, x)", "return y", "}"]
    start = ["call {", "mode = torch.no_grad()", "py.around(mode)", "x = ones([2, 2])"]
    doubling = ["m = py.state(0)", "w = attr.weight(m)", "d = attr.data(w)", "method.mul_(d, 2)"]
    calls = [*start, "return x", "}", *start, *doubling * edit, "return x", "}\n"]
    diverge.write(
        "frozen.dvg", "\n".join(["dvg 2", "set inductor.freezing = True", *state, *function, *calls])
    )
    (result,) = diverge.json("check", "frozen.dvg", "--python", torch_python, status=None)["results"]
    assert result["verdict"] == verdict


def test_the_random_generator_is_compared_without_host_code(diverge, torch_release):
    function = ["fn(x) {", "y = torch.nn.functional.dropout(x, 1.0)", "return y", "}"]
    head = ["dvg 1", "options backend=aot_eager", "set inductor.fallback_random = True"]
    diverge.write("draws.dvg", "\n".join([*head, *function, "call {", "x = ones([2])", "return x", "}\n"]))
    python = torch_release(NEWEST_TORCH)
    (result,) = diverge.json("check", "draws.dvg", "--python", python, status=1)["results"]
    assert "get_rng_state" in result["title"]
    diverge("export", "draws.dvg", "--python", python, "--format", "py", "-o", "draws.py")
    script = subprocess.run([python, diverge.directory / "draws.py"], capture_output=True, text=True)
    assert "AssertionError" in script.stderr
