"""Programs with Python around their tensor ops: generated, judged, imported and shrunk."""

import ast
import textwrap

from harness import ROOT, run

USERS = ROOT / "tests" / "cases" / "users"
FOCUSES = "python,modules,autocast,control-flow,transforms,random"

# Dynamo replays a write to a list after the graph has run. This forgets to.
FORGETFUL = """
    from torch._dynamo.side_effects import SideEffects
    SideEffects.codegen_update_mutated = lambda self, *args, **options: None
    """
APPENDING = """
    dvg 2
    options backend="eager"
    state {
      log = py.let([1])
      return log
    }
    fn(x) {
      log = py.state(0)
      y = sin(x)
      for [1, 2] (i) {
        z = mul(y, i)
        method.append(log, z)
      }
      return y
    }
    call {
      x = ones([2])
      return x
    }
    """


def test_the_focuses_give_python_that_is_compared(diverge, torch_python):
    options = ("--python", torch_python, "--focus", FOCUSES, "--seed", "1", "--count", "12")
    diverge("gen", *options, "--format", "py", "-o", "scripts")
    assert len([ast.parse(path.read_text()) for path in (diverge.directory / "scripts").iterdir()]) == 12
    summary = diverge.json("fuzz", *options, "--backend", "eager", "--no-minimize", status=(0, 1))
    assert summary["compared"] >= 9


def test_a_lost_write_to_the_state_is_found_shrunk_and_exported(diverge, torch_python):
    diverge.write("forgetful.py", textwrap.dedent(FORGETFUL))
    diverge.write("append.dvg", textwrap.dedent(APPENDING))
    assert diverge.json("check", "append.dvg", "--python", torch_python)["results"][0]["verdict"] == "agree"
    faulty = ("--python", torch_python, "--preload", "forgetful.py")
    shrunk = diverge.json("minimize", "append.dvg", *faulty, "-o", "small.py")
    assert shrunk["kind"].startswith("wrong-")
    script = (diverge.directory / "small.py").read_text()
    assert ".append(" in script
    assert "for p0" not in script
    assert "AssertionError" in run(torch_python, "small.py", cwd=diverge.directory, status=1).stderr


def test_a_script_that_needs_its_python_is_imported_as_source(diverge, torch_python):
    diverge("import", USERS / "index-error-skips-handler.py", "-o", "bug.dvg", "--python", torch_python)
    assert "try " in (diverge.directory / "bug.dvg").read_text()
    (result,) = diverge.json("check", "bug.dvg", "--python", torch_python, status=1)["results"]
    assert result["kind"] == "compile-error"


def test_the_engine_calls_host_code_inconclusive(diverge):
    diverge.write("append.dvg", textwrap.dedent(APPENDING))
    (result,) = diverge.json("check", "append.dvg", status=4)["results"]
    assert result["verdict"] == "inconclusive"


def test_a_write_that_waits_for_a_graph_which_raises_is_not_missed(diverge, torch_python):
    calls = [f"call {{\nx = tensor([1], int64, [{index}])\nreturn x\n}}" for index in (9, 0)]
    program = (
        APPENDING[: APPENDING.index("      y = sin")]
        + "method.append(log, 2)\ny = gather(x, 0, x)\nreturn y\n}"
    )
    diverge.write("raises.dvg", "\n".join([program, *calls]))
    (result,) = diverge.json("check", "raises.dvg", "--python", torch_python, status=4)["results"]
    assert result["verdict"] == "invalid"
