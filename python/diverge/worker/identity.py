"""What tells one build of PyTorch from any other. Maintainers edit a checkout's files without a new commit or
a rebuild, so the version and the commit are not enough."""

from __future__ import annotations

import functools
import hashlib
import os
import shutil
import subprocess
import sys
from typing import Iterable, Iterator, NamedTuple

from .places import digest

# Of the headers, generated kernels are made of these. The others only declare what the libraries hold.
_KERNEL_HEADERS = ("include/torch/csrc/inductor/", "include/ATen/cpu/", "include/ATen/native/", "_inductor/")
_SAMPLES = "testing/_internal/"


class Identity(NamedTuple):
    build: str  # follows the contents, and so is the same for one wheel on two machines
    binaries: str  # changes when a library or a header is touched
    samples: str  # and this when OpInfo is
    commit: str  # empty if it is not known


def identify(root: str, version: str, commit: str) -> Identity:
    """`root` is the folder of the torch package."""
    listed = sorted(files(root, ""))
    sources = [
        path
        for path, _, _ in listed
        if (path.endswith(".py") and not path.startswith(_SAMPLES))
        or (path.endswith((".h", ".cpp")) and path.startswith(_KERNEL_HEADERS))
    ]
    libraries = [(path, size) for path, size, _ in listed if path.startswith("lib/")]
    contents = digest(contents_of(os.path.join(root, path) for path in sources), sources, libraries)
    binaries = [file for file in listed if file[0].startswith("lib/") or file[0].endswith(".h")]
    commit = _commit(os.path.dirname(root), commit)
    return Identity(
        "-".join(filter(None, (version, commit, contents[:8]))),
        f"{version}-{digest(os.path.realpath(os.path.join(root, 'lib')), binaries)}",
        digest([file for file in listed if file[0].startswith(_SAMPLES)]),
        commit,
    )


def contents_of(paths: Iterable[str]) -> str:
    total = hashlib.sha256()
    for path in paths:
        with open(path, "rb") as file:
            total.update(file.read())
    return total.hexdigest()


@functools.lru_cache(None)
def toolchain_key() -> str:
    """Changes with the C++ compiler, the processor, and whatever decides which headers and libraries are
    found."""
    import torch

    compiler = shutil.which(os.environ.get("CXX", "g++")) or sys.executable
    packages = os.path.dirname(os.path.dirname(torch.__file__))
    with open("/proc/cpuinfo") as cpu:
        features = next((line for line in cpu if line.startswith(("flags", "Features"))), "")
    paths = ("LD_LIBRARY_PATH", "LD_PRELOAD", "CPATH", "CPLUS_INCLUDE_PATH")
    hooks = sorted(name for name in os.listdir(packages) if name.endswith(".pth"))
    return digest(compiler, os.stat(compiler).st_mtime, features, list(map(os.environ.get, paths)), hooks)


def files(root: str, folder: str) -> Iterator[tuple[str, int, float]]:
    """The path, size and time of each."""
    for entry in os.scandir(os.path.join(root, folder)):
        path = folder + entry.name
        # A checkout has the C++ sources here, which count once they are built.
        if entry.is_dir() and entry.name != "__pycache__" and path != "csrc":
            yield from files(root, path + "/")
        elif entry.is_file():
            yield path, entry.stat().st_size, entry.stat().st_mtime


def _commit(checkout: str, built_from: str) -> str:
    """A checkout can move on without a rebuild, so its own commit counts."""
    if os.path.exists(os.path.join(checkout, ".git")) and shutil.which("git"):
        head = subprocess.run(["git", "-C", checkout, "rev-parse", "HEAD"], capture_output=True, text=True)
        built_from = head.stdout.strip() or built_from
    return built_from[:12] if len(built_from) == 40 else ""
