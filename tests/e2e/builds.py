"""A second build of an installed PyTorch, with edits in its source."""

import os
import shutil
import subprocess
from pathlib import Path


def packages_of(python):
    question = "import sysconfig; print(sysconfig.get_paths()['purelib'])"
    return Path(subprocess.check_output([python, "-c", question], text=True).strip())


def apply(edit, packages):
    """`edit` has the keys file, old and new. The file is replaced, as it is a link to the stock one."""
    file = packages / edit["file"]
    before, found, after = file.read_text().partition(edit["old"])
    assert found and edit["old"] not in after, f"{edit['file']} must have the old text once"
    file.unlink()
    file.write_text(before + edit["new"] + after)


def edited_build(python, folder, edits):
    """Its Python. Files are hard links, so `folder` must be on the same file system."""
    subprocess.run([python, "-m", "venv", "--clear", "--without-pip", folder], check=True)
    ours = Path(folder).absolute() / "bin" / "python"
    source, destination = packages_of(python), packages_of(ours)
    shutil.copytree(source / "torch", destination / "torch", copy_function=os.link)
    (destination / "stock.pth").write_text(f"{source}\n")
    for edit in edits:
        apply(edit, destination)
    return ours
