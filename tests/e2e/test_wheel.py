"""What `pip install` gives: the command, `diverge.check` and `pytest --diverge`."""

import json
import sys
import textwrap
from pathlib import Path

import pytest
from builds import packages_of
from harness import ROOT, run

# The wheel is built in the checkout, as test_install.py's packages are.
pytestmark = pytest.mark.xdist_group("install")

PRELUDE = """\
import pytest, torch, diverge
off = lambda graph, _: lambda *inputs: [result + 1 for result in graph(*inputs)]
"""


@pytest.fixture(scope="module")
def environment(tmp_path_factory, torch_python) -> Path:
    """The commands of a new environment that sees PyTorch's packages."""
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    run(torch_python, "-m", "venv", "--without-pip", "--system-site-packages", folder / "env")
    python = folder / "env" / "bin" / "python"
    (packages_of(python) / "torch.pth").write_text(f"{packages_of(torch_python)}\n")
    run(python, "-m", "pip", "install", "--ignore-installed", *folder.glob("*.whl"), "pytest")
    return python.parent


def test_the_command_uses_its_own_environment(environment, tmp_path):
    command = [environment / "diverge", "--json"]
    assert json.loads(run(*command, "fuzz", "--seed", 1, "--count", 20, cwd=tmp_path).stdout)["compared"] > 0
    (tmp_path / "test_one.py").write_text(
        PRELUDE + "def test_it(): torch.compile(torch.sin, backend=off)(torch.ones(2))\n"
    )
    results = json.loads(run(*command, "check", "test_one.py", cwd=tmp_path, status=1).stdout)["results"]
    assert (results[0]["kind"], results[0]["where"]["line"]) == ("wrong-value", 3)


def test_pytest_fails_only_the_test_with_the_wrong_call(environment, tmp_path):
    tests = """
        @torch.compile(backend=off)
        def wrong(x):
            return x.cos()
        def test_wrong(): wrong(torch.ones(2))
        def test_right():
            torch.compile(torch.sin, backend="aot_eager")(torch.ones(2, requires_grad=True)).sum().backward()
        def test_compiles_nothing(): pass
        """
    (tmp_path / "test_suite.py").write_text(PRELUDE + textwrap.dedent(tests))
    output = run(
        environment / "pytest", "--diverge", "-W", "error::UserWarning", cwd=tmp_path, status=1
    ).stdout
    assert "FAILED test_suite.py::test_wrong" in output and "1 failed, 2 passed" in output
    assert "test_suite.py:6" in output and "1 diverge, 1 agree" in output


def test_pytest_charges_a_wrong_call_on_import_to_its_file(environment, tmp_path):
    tests = "torch.compile(torch.sin, backend=off)(torch.ones(2))\n@pytest.mark.skip\ndef test_it(): pass\n"
    (tmp_path / "test_suite.py").write_text(PRELUDE + tests)
    output = run(environment / "pytest", "--diverge", cwd=tmp_path, status=2).stdout
    assert "ERROR collecting test_suite.py" in output and "wrong-value" in output


def test_check_leaves_the_model_as_it_was(environment, tmp_path):
    script = """
        model = torch.nn.Sequential(torch.nn.Linear(200, 200), torch.nn.BatchNorm1d(200), torch.nn.Dropout())
        x = torch.randn(4, 200)
        state = lambda: [*(t.clone() for t in model.state_dict().values()), torch.get_rng_state()]
        before = state()
        right = diverge.check(torch.compile(model, backend="aot_eager"), x)
        assert (right.verdict, right.kind, right.where) == ("agree", None, None), right
        assert right.evidence["backward_passes"] == 1
        wrong = diverge.check(torch.compile(model, backend=off), x)
        assert (wrong.verdict, wrong.kind) == ("diverge", "wrong-value"), wrong
        assert (wrong.where["module"], wrong.where.op) == ("0", "linear"), wrong
        assert all(map(torch.equal, before, state())) and model[0].weight.grad is None
        hooked = torch.compile(torch.nn.Tanh(), backend="eager")
        hooked.register_forward_hook(lambda module, inputs, result: result * 2)
        assert diverge.check(hooked, x).verdict == "agree"
        assert diverge.check(lambda x, fn: x.sum(0) * fn, x, fn=2).verdict == "agree"
        """
    run(environment / "python", "-c", PRELUDE + textwrap.dedent(script), cwd=tmp_path)
