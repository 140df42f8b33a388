"""The registry of patches. Most rows here are stand-ins, since a real patch is never taken back."""

import sys
import types

import pytest

from diverge import patches
from diverge.patches import Patch


@pytest.fixture
def library(monkeypatch):
    """Stands for PyTorch, with a registry of patches of it."""
    library = types.SimpleNamespace(double=lambda x: 2 * x)
    module = types.SimpleNamespace(
        add_one=lambda name: patches.replace(name, library, "double", lambda real: lambda x: real(x) + 1),
        absent=lambda name: patches.replace(name, library, "moved", lambda real: real),
        nothing=lambda name=None: None,
        use=lambda: library.double(0),
        fail=lambda: 1 / 0,
    )
    rows = (
        Patch("works", "server", "double", "stand_ins.add_one", "stand_ins.use"),
        Patch("moved", "server", "moved", "stand_ins.absent"),
        Patch("probe fails", "server", "", "stand_ins.nothing", "stand_ins.fail"),
        Patch("bypassed", "server", "", "stand_ins.nothing", "stand_ins.nothing"),
        Patch("unprobed", "search", "double", "stand_ins.add_one"),
    )
    monkeypatch.setitem(sys.modules, "diverge.stand_ins", module)
    monkeypatch.setattr(patches, "PATCHES", rows)
    monkeypatch.setattr(patches, "_BY_NAME", {row.name: row for row in rows})
    for name, empty in (("_installed", set()), ("_used", set()), ("_problems", {})):
        monkeypatch.setattr(patches, name, empty)
    return library


def test_each_real_row_has_its_own_name_and_names_functions_that_exist():
    assert len({patch.name for patch in patches.PATCHES}) == len(patches.PATCHES)
    assert {patch.scope for patch in patches.PATCHES} == {"server", "search", "script"}
    for patch in patches.PATCHES:
        assert all(callable(patches._resolve(path)) for path in (patch.install, patch.probe) if path), patch


def test_a_scope_is_installed_once_and_alone(library):
    patches.install("server")
    patches.install("server")
    assert library.double(5) == 11
    assert [patches.in_force(name) for name in ("works", "moved", "unprobed")] == [True, False, False]


def test_a_patch_that_is_switched_off_changes_nothing(library):
    patches.install("search", without=["unprobed"])
    assert library.double(5) == 10
    assert not patches.in_force("unprobed")


def test_a_patch_without_a_probe_works_once_it_has_been_used(library):
    patches.install("search")
    assert patches.problem("unprobed") == "the probe never reached it"
    library.double(1)
    assert patches.problem("unprobed") == ""


def test_the_report_names_each_problem(library):
    patches.install("server")
    sent = []
    patches.report({"scope": "server"}, types.SimpleNamespace(send=sent.append))
    assert [(row["name"], row["problem"].partition(":")[0], row["optional"]) for row in sent] == [
        ("works", "", True),
        ("moved", "it does not fit this PyTorch (AttributeError", False),
        ("probe fails", "it does not fit this PyTorch (ZeroDivisionError", False),
        ("bypassed", "the probe never reached it", True),
    ]
    assert not patches.in_force("probe fails")
