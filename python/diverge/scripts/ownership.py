"""Tells the user's code, whose globals and classes are part of a call's state, from installed libraries."""

from __future__ import annotations

import functools
import glob
import os
import sys
import sysconfig
import types

import torch


@functools.lru_cache(None)
def _libraries() -> tuple[str, ...]:
    """Besides the interpreter's own, packages may be installed in any folder that it imports from."""
    folders = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    folders += [entry for entry in sys.path[1:] if glob.glob(os.path.join(glob.escape(entry), "*.dist-info"))]
    folders += [os.path.dirname(torch.__file__), os.path.dirname(os.path.dirname(__file__))]
    return (*(os.path.join(folder, "") for folder in folders), "<frozen")


def is_users(code: types.CodeType) -> bool:
    return _is_users_file(code.co_filename)


def is_users_class(cls: type) -> bool:
    return is_users_module(sys.modules.get(cls.__module__))


def is_users_module(module: types.ModuleType | None) -> bool:
    """A notebook's has no file."""
    file = getattr(module, "__file__", None)
    return module is sys.modules["__main__"] if file is None else _is_users_file(file)


def _is_users_file(file: str) -> bool:
    return file == getattr(sys.modules["__main__"], "__file__", None) or not file.startswith(_libraries())
