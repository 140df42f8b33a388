"""Line coverage of PyTorch's compiler, as feedback for the fuzzer. It needs Python 3.12.

Each line reports once and then switches itself off, which is nearly free, and tells which program was the
first to run it. All are switched on again for each large batch, since only a program that agrees is kept. The
lines of a change that is watched stay on.
"""

from __future__ import annotations

import importlib
import os
import sys
import types
import zlib
from typing import Any

import torch

from .. import patches
from ..change import watch
from ..change.hunks import COMPILER

_ROOT = os.path.dirname(torch.__file__) + os.sep
_WATCHED = tuple(_ROOT + part for part in (*COMPILER, "export", "_export", "onnx/_internal"))

_seen: dict[str, set[int] | None] = {}  # None for a file that is not the compiler's
_new_lines: list[tuple[str, int]] = []


def start(name: str) -> None:
    monitoring: Any = vars(sys)["monitoring"]

    def on_line(code: types.CodeType, line: int) -> Any:
        file = code.co_filename
        if (file, line) in watch.settled:
            return None
        if file not in _seen:
            _seen[file] = set() if file.startswith(_WATCHED) else None
            patches.note_use(name)
        seen = _seen[file]
        if seen is not None and line not in seen:
            seen.add(line)
            _new_lines.append((file, line))
        if line not in watch.lines.get(file, ()):
            return monitoring.DISABLE
        watch.note_line(sys._getframe(1), line)
        return None

    # Dynamo would otherwise try to compile these when a compiled function's line reports.
    for function in (on_line, patches.note_use, watch.note_line):
        torch._dynamo.eval_frame.skip_code(function.__code__)
    monitoring.use_tool_id(monitoring.COVERAGE_ID, "diverge")
    monitoring.register_callback(monitoring.COVERAGE_ID, monitoring.events.LINE, on_line)
    monitoring.set_events(monitoring.COVERAGE_ID, monitoring.events.LINE)


def watch_triton_functions(name: str) -> None:
    """Triton compiles Inductor's helpers from their source, so Python never runs a changed line of one."""
    if not any("triton" in os.path.basename(file) for file in watch.lines):
        return

    def watching(visit: Any) -> Any:
        def watched(self: Any, node: Any) -> Any:
            if hasattr(node, "lineno"):
                watch.note_compiled_line(self.file_name, self.begin_line + node.lineno)
            return visit(self, node)

        return watched

    generator = importlib.import_module("triton.compiler.code_generator").CodeGenerator
    patches.replace(name, generator, "visit", watching)


def start_over() -> None:
    if patches.in_force("line coverage"):
        _seen.clear()
        _new_lines.clear()
        vars(sys)["monitoring"].restart_events()


def take_new() -> list[int]:
    """A number for each line since the last call, which is the same in every process."""
    lines = _new_lines[:]
    del _new_lines[: len(lines)]
    return [zlib.crc32(file[len(_ROOT) :].encode()) << 20 | line for file, line in lines]
