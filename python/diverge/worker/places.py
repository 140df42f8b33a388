"""Where a worker keeps things."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import os
import shutil
import sys
import tempfile
import time

# Precompiled headers are large, so the folder of a build that has gone out of use is removed.
_KEEP_SECONDS = 14 * 24 * 3600


@dataclasses.dataclass
class Places:
    private: str = ""  # this process's own; removed when it ends
    toolchain: str = ""  # lasts; for what depends only on the build of PyTorch and the C++ compiler
    results: str = ""  # lasts; for what also depends on this package


current = Places()


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:16]


def enter(folder: str) -> None:
    """Sends this process's temporary files and compile caches to `folder`."""
    current.private = tempfile.tempdir = os.environ["TMPDIR"] = folder
    os.environ["TRITON_CACHE_DIR"] = os.path.join(folder, "triton")
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.join(folder, "inductor")
    # Releases before 2.4 read the variable only once.
    for module in ("torch._inductor.utils", "torch._inductor.codecache"):
        for memo in ("cache_dir", "cpp_prefix_path"):
            getattr(getattr(sys.modules.get(module), memo, None), "cache_clear", lambda: None)()


def open_caches(scratch: str, name: str, package: str) -> None:
    """Under the user's cache folder, or under `scratch` if that cannot be written."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for root in (os.path.join(home, "diverge", "builds"), os.path.join(scratch, "builds")):
        current.toolchain = os.path.abspath(os.path.join(root, name))
        current.results = os.path.join(current.toolchain, package)
        with contextlib.suppress(OSError):
            os.makedirs(current.results, exist_ok=True)
            os.utime(current.toolchain)
            _remove_unused(root)
            return


def _remove_unused(root: str) -> None:
    for entry in os.scandir(root):
        with contextlib.suppress(OSError):  # another process may be removing it too
            if time.time() - entry.stat().st_mtime > _KEEP_SECONDS:
                shutil.rmtree(entry.path)


def publish(source: str, destination: str) -> None:
    """Moves a file to where other processes look for it, and where they never see a part of it."""
    partial = f"{destination}.{os.getpid()}"
    try:
        shutil.move(source, partial)
        os.replace(partial, destination)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(partial)
