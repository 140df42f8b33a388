"""What a reduced script may do to files. An audit hook stays, so each case has a process of its own."""

import multiprocessing
import os
import shutil
import tempfile
from pathlib import Path

import pytest
import torch

from diverge.scripts.files import Files


def in_child(folder, products, action):
    """Its products, or None if it is refused."""
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()

    def main():
        os.chdir(folder)
        tempfile.tempdir = str(folder / "scratch")
        files = Files(products)
        try:
            action()
            results.put(sorted(map(str, files.products)))
        except PermissionError:
            results.put(None)

    child = context.Process(target=main)
    child.start()
    child.join()
    assert child.exitcode == 0
    return results.get()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "weights").write_text("precious")
    (tmp_path / "log").write_text("old")
    return tmp_path.resolve()


@pytest.mark.parametrize(
    "action",
    [
        lambda: torch.save({}, "data/weights"),
        lambda: Path("data/weights").write_text(""),
        lambda: os.remove("data/weights"),
        lambda: shutil.rmtree("data"),
        lambda: (Path("new").touch(), os.replace("new", "data/weights")),
    ],
)
def test_a_file_that_was_there_stays(folder, action):
    assert in_child(folder, [], action) is None
    assert (folder / "data" / "weights").read_text() == "precious"


def test_what_the_whole_script_writes_unread_may_be_written_again(folder):
    def script():
        Path("log").write_text("new")
        Path("data/weights").write_text(Path("data/weights").read_text())

    products = in_child(folder, None, script)
    assert products == [str(folder / "log")]
    assert in_child(folder, products, lambda: Path("log").write_text("newer")) == products
