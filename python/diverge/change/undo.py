"""Takes one hunk back in a running process, by giving its functions the code that they would have without."""

from __future__ import annotations

import builtins
import dis
import functools
import gc
import inspect
import types
from pathlib import Path

from . import outline, watch


@functools.lru_cache(None)
def old_code(index: int) -> dict[types.FunctionType, types.CodeType]:
    """Empty for a hunk that does not stand by itself, and for one that took effect on import."""
    hunk = watch.hunks[index]
    if hunk["undo"] is None:
        return {}
    path, (start, end, old_lines) = hunk["path"], hunk["undo"]
    lines = Path(path).read_text("utf-8-sig").split("\n")
    try:
        now, before = (
            outline.code_objects(compile("\n".join(text), path, "exec", dont_inherit=True))
            for text in (lines, [*lines[:start], *old_lines, *lines[end:]])
        )
    except SyntaxError:
        return {}
    replacements = {
        (code.co_name, code.co_firstlineno): before[name]
        for name, code in now.items()
        if name in before and code.co_firstlineno <= end and max(outline.lines_of(code), default=0) > start
    }
    undone = {
        function: replacements[place]
        for function in _functions().get(path, [])
        if (place := (function.__code__.co_name, function.__code__.co_firstlineno)) in replacements
    }
    # Code that does not fit raises, and the compiler may take that as a reason to go another way, and pass.
    return undone if all(_fits(function, code) for function, code in undone.items()) else {}


def _fits(function: types.FunctionType, code: types.CodeType) -> bool:
    """Whether it takes the same arguments, and finds the variables that it needs."""
    current = function.__code__
    needed = {
        step.argval
        for part in outline.code_objects(code).values()
        for step in dis.get_instructions(part)
        if step.opname == "LOAD_GLOBAL"
    }
    same_call = inspect.getargs(code) == inspect.getargs(current) and code.co_freevars == current.co_freevars
    return same_call and needed <= {*function.__globals__, *vars(builtins)}


@functools.lru_cache(None)
def _functions() -> dict[str, list[types.FunctionType]]:
    gc.unfreeze()  # or those that came with the imports would not be listed
    by_file: dict[str, list[types.FunctionType]] = {}
    for found in gc.get_objects():
        if type(found) is types.FunctionType and found.__code__.co_filename in watch.lines:
            by_file.setdefault(found.__code__.co_filename, []).append(found)
    gc.freeze()
    return by_file
