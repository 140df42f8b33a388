"""Comparing two builds: on the engine, with a user's own code, and with a regression planted in PyTorch."""

import shutil
import tempfile
from pathlib import Path

import pytest
from builds import edited_build
from harness import ROOT, SHALLOW_FAULT, SHORT_HUNT, run, walk_through

FAULTY_OPS = ROOT / "tests" / "torch" / "faulty_ops.py"
# The edit lies before Inductor, so no C++ is compiled for the second build.
EARLY = ("--backend", "aot_eager_decomp_partition")
EDITS = [
    {
        "file": "torch/_decomp/decompositions.py",
        "old": "    return self * torch.clamp(torch.clamp(self + 3, min=0), max=6) / 6",
        "new": "    return self * torch.clamp(torch.clamp(self + 3, min=0), max=5) / 6",
    },
    {
        "file": "torch/_inductor/codegen/wrapper.py",
        "old": 'self.writeline(f"should_loop = {cond_outer_outputs[0]}")',
        "new": 'self.writeline(f"should_loop = bool({cond_outer_outputs[0]})")',
    },
]
# The first result is wrong on the stock build too.
BESIDE_AN_OLD_BUG = """dvg 1
fn(x, y) {
  a = unfold(x, -1, 1, 2)
  add_(a, 2)
  b = neg(x)
  c = hardswish(y)
  return b, c
}
call {
  x = tensor([2], float32, [2.0, -2.0])
  y = tensor([2], float32, [NUMBER, 1.0])
  return x, y
}
"""


@pytest.fixture(scope="module")
def tonight(torch_python):
    folder = tempfile.mkdtemp(dir=Path(torch_python).parents[2], prefix=".edited-")
    yield edited_build(torch_python, folder, EDITS)
    shutil.rmtree(folder)


def test_a_night_on_the_engine(diverge):
    def night(*options, status):
        command = [ROOT / "scripts" / "nightly", "--diverge", diverge.binary, "--baseline", "stock"]
        return run(*command, *SHORT_HUNT, *options, status=status, cwd=diverge.directory).stdout

    assert "0 regressions" in night(status=0)
    assert "1 regression," in night(*SHALLOW_FAULT, status=1)
    (finding,) = diverge.json("list")
    assert finding["regression"] is True
    assert (
        f"The change broke: {finding['id']}"
        in diverge("replay", *SHALLOW_FAULT, "--baseline", "stock", status=1).stdout
    )
    assert diverge.json("minimize", finding["id"], *SHALLOW_FAULT, "--baseline", "stock", "-o", "a.dvg")[
        "regression"
    ]
    assert diverge.json("check", "a.dvg", *SHALLOW_FAULT, status=1)["results"][0]["regression"] is None


@pytest.mark.xdist_group("tonight")
def test_a_planted_regression_is_found_and_traced_to_its_hunk(diverge, torch_python, tonight):
    (diverge.directory / "tonight").symlink_to(tonight.parents[1])
    (diverge.directory / "yesterday").symlink_to(Path(torch_python).parents[1])
    summary = walk_through(diverge, "What did today's commits break?", *EARLY, "--count", "40", "--seed", "1")
    assert "hardswish" in (diverge.directory / "issue.md").read_text()
    assert summary["changed"] == {"lines": 2, "reached": 1}
    (finding,) = [each for each in summary["findings"] if each["regression"] is not False]
    assert finding["regression"] and finding["title"].startswith("hardswish: wrong values in decompositions")
    report = diverge("report").stdout
    assert report.index("## Regressions") < report.index("hardswish (it passes with this hunk undone)")
    assert (
        report.index("## Regressions") < report.index("## The change") < report.index("should_loop = bool(")
    )


@pytest.mark.xdist_group("tonight")
def test_check_sees_a_regression_behind_an_old_bug(diverge, torch_python, tonight):
    builds = ("--python", tonight, "--baseline", torch_python, *EARLY)
    diverge.write("old.dvg", BESIDE_AN_OLD_BUG.replace("NUMBER", "0.5"))
    diverge.write("both.dvg", BESIDE_AN_OLD_BUG.replace("NUMBER", "4.0"))
    diverge.write("new.py", "import torch\ntorch.compile(torch.nn.functional.hardswish)(torch.arange(5.0))\n")
    results = diverge.json("check", "old.dvg", "both.dvg", "new.py", *builds, status=1)["results"]
    assert [result["regression"] for result in results] == [False, True, True]
    assert "[old]" in diverge("check", "old.dvg", *builds, status=0).stdout


def test_a_backend_answers_only_for_what_it_adds(diverge, torch_python):
    shutil.copy(ROOT / "examples" / "my_backend.py", diverge.directory)
    (diverge.directory / ".venv").symlink_to(Path(torch_python).parents[1])
    summary = walk_through(
        diverge, "Does my backend miscompile?", "--ops", "sub", "--count", "12", "--seed", "1"
    )
    finding = next(each for each in summary["findings"] if each["regression"])
    assert "alpha=" in finding["title"] and finding["stage"] == "mine"
    assert summary["changed"]["reached"] == summary["changed"]["lines"] > 0
    assert "No script" not in diverge("report").stdout
    assert "AssertionError" in run(torch_python, "repro.py", cwd=diverge.directory, status=1).stderr


def test_each_fault_of_a_custom_op_is_found_at_once(diverge, torch_python):
    options = (
        "--python",
        torch_python,
        "--preload",
        FAULTY_OPS,
        "--baseline",
        "stock",
        "--backend",
        "aot_eager",
    )
    result = diverge("fuzz", *options, "--count", "30", "--seed", "1", status=1)
    assert "no valid call" not in result.stderr
    findings = [each for each in diverge.json("list") if each["regression"] is not False]
    by_op = {
        op: each for each in findings for op in ("writes to", "strides", "numerical") if op in each["title"]
    }
    assert len(findings) == len(by_op) == 3
    diverge("export", by_op["numerical"]["id"], "-o", "repro.py")
    assert (
        "cubes.default has a wrong backward"
        in run(torch_python, "repro.py", cwd=diverge.directory, status=1).stderr
    )


def test_an_op_that_cannot_be_called_gets_the_reason(diverge, torch_python):
    diverge.write("ops.py", FAULTY_OPS.read_text().replace("diverge_examples", "unused"))
    warning = diverge(
        "gen", "--count", "1", "-o", "out", "--python", torch_python, "--preload", "ops.py"
    ).stderr
    assert "faulty::image" in warning and "needs 7 channels" in warning and "diverge_examples()" in warning
