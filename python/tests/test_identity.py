"""Which edits make a torch package another build."""

import os
import shutil

import pytest

from diverge.worker.identity import identify

COMMIT = "0123456789abcdef" * 2 + "01234567"
# Each file, and the parts of the identity that an edit of it changes.
FILES = {
    "_inductor/lowering.py": {"build"},
    "include/ATen/cpu/vec/vec.h": {"build", "binaries"},
    "include/c10/core/Device.h": {"binaries"},
    "lib/libtorch_cpu.so": {"build", "binaries"},
    "testing/_internal/opinfo.py": {"samples"},
    "csrc/Module.h": set(),
    "_inductor/__pycache__/lowering.pyc": set(),
}


@pytest.fixture
def root(tmp_path):
    for name in FILES:
        path = tmp_path / "torch" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("stock")
    return tmp_path / "torch"


def identity(root, commit=COMMIT):
    return identify(str(root), "2.16.0", commit)


@pytest.mark.parametrize("name", FILES)
def test_an_edit_changes_what_depends_on_it(root, name):
    before = identity(root)._asdict()
    (root / name).write_text("an edit")
    assert {part for part, value in identity(root)._asdict().items() if value != before[part]} == FILES[name]


def test_an_edit_of_python_counts_even_with_the_same_size_and_time(root):
    path = root / "_inductor/lowering.py"
    before, status = identity(root), path.stat()
    path.write_text("STOCK")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert identity(root).build != before.build


def test_one_wheel_is_one_build_wherever_and_whenever_it_is_installed(root, tmp_path):
    other = shutil.copytree(root, tmp_path / "elsewhere" / "torch")
    for name in FILES:
        os.utime(other / name, (0, 0))
    assert identity(other).build == identity(root).build
    assert identity(other).binaries != identity(root).binaries


def test_a_build_is_named_by_its_version_and_its_commit_if_it_has_one(root):
    version, commit, contents = identity(root).build.split("-")
    assert (version, commit) == ("2.16.0", COMMIT[:12])
    assert identity(root, "Unknown").build == f"2.16.0-{contents}"
