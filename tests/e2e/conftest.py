"""Fixtures for the binary and for PyTorch releases."""

import functools
import os
import shutil
from pathlib import Path

import pytest
from harness import NEWEST_TORCH, ROOT, Diverge, run


def pytest_addoption(parser):
    parser.addoption("--binary", type=Path, default=ROOT / "build" / "diverge", help="the diverge to test")
    parser.addoption("--all-cases", action="store_true", help="check tests/cases on every listed release")


@pytest.fixture(scope="session")
def binary(request) -> Path:
    path = request.config.getoption("--binary").resolve()
    if not path.is_file():
        pytest.fail(f"{path} is not built; scripts/test builds it", pytrace=False)
    return path


@pytest.fixture
def diverge(binary, tmp_path) -> Diverge:
    return Diverge(binary, tmp_path)


@pytest.fixture(scope="session")
def unavailable():
    """Skips a test for want of something that could not be installed. In CI it fails the test instead."""

    def give_up(reason: str):
        if os.environ.get("CI"):
            pytest.fail(reason, pytrace=False)
        pytest.skip(f"NOT TESTED: {reason}")

    return give_up


@pytest.fixture(scope="session")
def torch_release(unavailable):
    """Maps a version to the Python of that PyTorch release, which is installed on first use."""

    @functools.lru_cache(maxsize=None)
    def install(version: str):
        return run(ROOT / "scripts" / "get-torch", version, status=(0, 3))

    def python_of(version: str) -> str:
        result = install(version)
        if result.returncode != 0:
            unavailable(f"PyTorch {version} cannot be installed: {result.stderr[-500:]}")
        return result.stdout.strip()

    return python_of


@pytest.fixture(scope="session")
def torch_python(torch_release) -> str:
    """The Python of the newest release."""
    return torch_release(NEWEST_TORCH)


@pytest.fixture(scope="session")
def tool(unavailable):
    """Maps a command's name to its path. These are tools that only .ci/run installs."""

    def path_of(name: str) -> str:
        return shutil.which(name) or unavailable(f"{name} is not installed")

    return path_of
