"""Exactly which changed lines each program runs through, and with what sort of values.

A mark is a hunk's index and a number: a line's, or above `_LINES` a hash of what a variable held there.
"""

from __future__ import annotations

import collections
import json
import re
import sys
import types
import zlib
from typing import Any

import torch

from ..channel import Json

_LINES = 1 << 24
# A larger change leaves no time to vary any one hunk, so only its own lines are watched.
_FEW_HUNKS = 500
# In one program, at one line.
_MOST_LOOKS = 12
# A mark that so many programs have made says nothing about the next.
_COMMON = 64

hunks: list[Json] = []
# By file and line: the hunks that it is in or near, each with whether it is a changed line of that hunk.
lines: dict[str, dict[int, list[tuple[int, bool]]]] = {}
# Those of them that can tell nothing more about the program at hand.
settled: set[tuple[str, int]] = set()

_names: dict[int, set[str]] = {}  # of the variables that a hunk mentions
_by_symbol: dict[str, list[int]] = {}
_not_imported: dict[str, list[int]] = {}
_modules_seen = 0
_reports: collections.Counter[tuple[int, int]] = collections.Counter()
_common: set[tuple[int, int]] = set()

_looks: collections.Counter[tuple[str, int]] = collections.Counter()
_reached: set[int] = set()
_marks: set[tuple[int, int]] = set()


def load(path: str) -> None:
    with open(path) as file:
        hunks[:] = json.load(file)
    in_detail = len(hunks) <= _FEW_HUNKS
    for index, hunk in enumerate(hunks):
        for symbol in hunk["symbols"]:
            _by_symbol.setdefault(symbol, []).append(index)
        if not hunk["function"]:
            _not_imported.setdefault(hunk["path"], []).append(index)
        elif not hunk["symbols"]:
            changed = {number for number, _ in hunk["lines"]}
            for number in changed.union(hunk["near"] * in_detail):
                lines.setdefault(hunk["path"], {}).setdefault(number, []).append((index, number in changed))
            if in_detail:
                _names[index] = set(re.findall(r"[A-Za-z_]\w*(?:\.\w+)?", hunk["text"]))


def note_line(frame: types.FrameType, number: int) -> None:
    """For a line that is in `lines`."""
    file = frame.f_code.co_filename
    is_profiled = False
    for index, is_changed in lines[file][number]:
        _marks.add((index, number))
        if is_changed:
            _reached.add(index)
        if is_changed and index in _names:
            is_profiled = True
            _note_values(index, frame.f_locals)
    if is_profiled:
        _looks[file, number] += 1
    if not is_profiled or _looks[file, number] >= _MOST_LOOKS:
        settled.add((file, number))


def note_compiled_line(file: str, number: int) -> None:
    """For a line that Python does not run, such as one of a Triton function."""
    for index, is_changed in lines.get(file, {}).get(number, ()):
        _marks.add((index, number))
        if is_changed:
            _reached.add(index)


def note_kernel(source: str) -> None:
    for symbol in _by_symbol.keys() & re.findall(r"\w+", source) if _by_symbol else ():
        for index in _by_symbol[symbol]:
            _reached.add(index)
            _marks.update((index, number) for number, _ in hunks[index]["lines"])


def take() -> tuple[set[int], set[tuple[int, int]]]:
    """The hunks and the marks since the last call."""
    global _modules_seen
    if _not_imported and len(sys.modules) != _modules_seen:
        _modules_seen = len(sys.modules)
        loaded = {
            vars(module).get("__file__") for module in sys.modules.values() if hasattr(module, "__dict__")
        }
        for path in [
            path for path in _not_imported if path in loaded or not path.startswith(torch.__path__[0])
        ]:
            for index in _not_imported.pop(path):
                _marks.update((index, number) for number, _ in hunks[index]["lines"])
    taken = set(_reached), set(_marks)
    forget()
    return taken


def forget() -> None:
    for collection in (_reached, _marks, _looks, settled):
        collection.clear()


def worth_reporting(marks: set[tuple[int, int]]) -> list[int]:
    """Of one program's marks, flattened."""
    marks = marks - _common
    _reports.update(marks)
    _common.update(mark for mark in marks if _reports[mark] == _COMMON)
    return [number for mark in sorted(marks) for number in mark]


def _note_values(index: int, variables: Any) -> None:
    for name in _names[index]:
        variable, _, attribute = name.partition(".")
        if variable in variables:
            value = variables[variable]
            if attribute:
                value = _fields(value).get(attribute, value)
            _marks.add((index, _LINES | zlib.crc32(f"{name} {sort_of(value)}".encode()) % _LINES))


def _fields(value: Any) -> Any:
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def sort_of(value: Any, depth: int = 2) -> str:
    """Coarse enough that there are few. It runs no code of the value's, which might add a guard."""
    kind = type(value)
    if kind in (int, float):
        return f"{kind.__name__} {'negative' if value < 0 else value if value in (0, 1) else 'more'}"
    if value is None or kind in (bool, torch.dtype):
        return str(value)
    if depth > 0 and kind in (list, tuple):
        return f"{min(len(value), 4)} of {sorted({sort_of(item, depth - 1) for item in value[:4]})}"
    if issubclass(kind, torch.Tensor):
        with torch._C.DisableTorchFunction():
            return f"tensor {value.dtype}"
    if kind.__module__.startswith("sympy.core.numbers") and hasattr(value, "p"):
        return sort_of(value.p)
    return kind.__name__
