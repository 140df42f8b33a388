"""`pytest --diverge`: judges every compiled call of a suite, and fails the test that made a wrong one.

pytest loads this wherever the package is installed, so torch is imported only if the option is given.
"""

from __future__ import annotations

from typing import Any


def pytest_addoption(parser: Any) -> None:
    parser.getgroup("diverge").addoption(
        "--diverge",
        action="store_true",
        help="judge every compiled call against eager, and fail the test that makes a wrong one",
    )


def pytest_load_initial_conftests(early_config: Any) -> None:
    """A conftest.py may compile as it is imported."""
    if early_config.known_args_namespace.diverge:
        _register(early_config)


def pytest_configure(config: Any) -> None:
    if config.getoption("--diverge"):
        _register(config)


def _register(config: Any) -> None:
    if config.pluginmanager.has_plugin("diverge-suite"):
        return
    import pytest

    try:
        from .scripts.suite import Suite
    except ModuleNotFoundError as error:
        raise pytest.UsageError(f"--diverge needs PyTorch in this environment: {error}") from None
    config.pluginmanager.register(Suite(), "diverge-suite")
