"""Keeps a script that has lost some of its statements from harming the user's files.

Such a script may save weights that it no longer loads, or remove the folder above the one that it meant.
So it may change only what is new, and the *products* of the whole script: what that wrote without reading it
first. Writes of other processes, and of C libraries apart from torch.save, are not seen.
"""

from __future__ import annotations

import functools
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch

# For each of Python's audit events, the arguments that are paths which it changes.
_CHANGED = {
    "os.remove": [0],
    "os.rename": [0, 1],
    "os.rmdir": [0],
    "os.truncate": [0],
    "shutil.rmtree": [0],
}
_WRITING = os.O_WRONLY | os.O_RDWR


class Files:
    def __init__(self, products: list[str] | None) -> None:
        """Without products, the script is whole, and they are only noted. This lasts for the process."""
        self.products = {Path(product) for product in products or ()}
        self._is_whole = products is None
        self._read: set[Path] = set()
        cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        self._free = {Path(folder).resolve() for folder in (tempfile.gettempdir(), cache, "/dev", "/proc")}
        real_save = torch.save

        @functools.wraps(real_save)
        def save(obj: Any, f: Any, *args: Any, **kwargs: Any) -> None:
            self._change(f)
            real_save(obj, f, *args, **kwargs)

        torch.save = save
        torch._dynamo.eval_frame.skip_code(Files._hear.__code__)
        sys.addaudithook(self._hear)

    def _hear(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and args[2] & _WRITING:
            self._change(args[0])
        elif event == "open" and self._is_whole and (path := _resolved(args[0])):
            self._read.add(path)
        elif event == "os.mkdir" and not os.path.lexists(args[0]):
            self._change(args[0])
        # rmtree names what it removes from an open folder, and has been heard of already.
        elif event in _CHANGED and not (event in ("os.remove", "os.rmdir") and args[1] != -1):
            for position in _CHANGED[event]:
                self._change(args[position])

    def _change(self, file: Any) -> None:
        path = _resolved(file)
        if path is None or "__pycache__" in path.parts:
            return
        places = (path, *path.parents)
        if not self._free.isdisjoint(places) or not self.products.isdisjoint(places):
            return
        if not path.exists() or (self._is_whole and path not in self._read):
            self.products.add(path)
        elif not self._is_whole:
            raise PermissionError(f"a reduced script may not change {path}")


def _resolved(file: Any) -> Path | None:
    return Path(os.fsdecode(file)).resolve() if isinstance(file, (str, bytes, os.PathLike)) else None
