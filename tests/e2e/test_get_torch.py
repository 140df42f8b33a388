"""scripts/get-torch."""

import os

import pytest
from harness import NEWEST_TORCH, ROOT, run

GET_TORCH = ROOT / "scripts" / "get-torch"


def test_the_printed_python_has_that_release(torch_python):
    program = "import importlib.metadata as m; print(m.version('torch'))"
    assert run(torch_python, "-c", program).stdout.startswith(NEWEST_TORCH)


@pytest.mark.parametrize("args", [(), ("newest",), ("../2.8.0",), ("2.8.0", "2.9.1")])
def test_bad_usage(args):
    result = run(GET_TORCH, *args, status=2)
    assert result.stdout == ""
    assert "usage" in result.stderr


def test_a_release_that_conda_lacks_comes_as_a_wheel_and_first_as_the_cpu_one(tmp_path):
    manager = tmp_path / "bin" / "micromamba"
    manager.parent.mkdir()
    python = f'#!/bin/sh\\necho "$*" >>{tmp_path}/log\\n'
    manager.write_text(
        f'#!/bin/sh\ncase $* in *pytorch=*) exit 1; esac\nmkdir -p "$4/bin"\n'
        f'printf \'{python}\' >"$4/bin/python"\nchmod +x "$4/bin/python"\n'
    )
    manager.chmod(0o755)
    environment = dict(
        os.environ, PATH=f"{manager.parent}:{os.environ['PATH']}", XDG_CACHE_HOME=str(tmp_path)
    )

    assert run(GET_TORCH, "2.99.0", env=environment).stdout.endswith("2.99.0/bin/python\n")

    (install,) = [line for line in (tmp_path / "log").read_text().splitlines() if "torch==2.99.0" in line]
    assert "/whl/cpu" in install


def test_a_failed_installation_leaves_no_environment(tmp_path):
    manager = tmp_path / "bin" / "micromamba"
    manager.parent.mkdir()
    manager.write_text('#!/bin/sh\nmkdir -p "$4"\necho no such release\nexit 1\n')
    manager.chmod(0o755)
    environment = dict(
        os.environ, PATH=f"{manager.parent}:{os.environ['PATH']}", XDG_CACHE_HOME=str(tmp_path)
    )

    result = run(GET_TORCH, "2.0.99", status=3, env=environment)

    assert result.stdout == ""
    assert "no such release" in result.stderr
    assert not (tmp_path / "diverge" / "torch" / "2.0.99").exists()
