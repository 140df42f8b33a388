"""The lines of PyTorch's compiler that run for the first time in this process, as feedback for the fuzzer.

Each line reports once and then switches itself off, so this is nearly free. It needs Python 3.12.
"""

from __future__ import annotations

import os
import sys
import types
import zlib
from typing import Any

import torch

from .. import patches

_ROOT = os.path.dirname(torch.__file__) + os.sep
_PARTS = (
    *("_dynamo", "_functorch", "_higher_order_ops", "_subclasses", "_meta_registrations", "_inductor"),
    *("_decomp", "_refs", "_prims", "fx", "utils/_sympy"),
)
_WATCHED = tuple(_ROOT + part for part in _PARTS)

_new_lines: list[tuple[str, int]] = []


def start(name: str) -> None:
    monitoring: Any = vars(sys)["monitoring"]

    def on_line(code: types.CodeType, line: int) -> Any:
        if code.co_filename.startswith(_WATCHED):
            _new_lines.append((code.co_filename, line))
            patches.note_use(name)
        return monitoring.DISABLE

    # Dynamo would otherwise try to compile the callback when a compiled function's line reports.
    torch._dynamo.eval_frame.skip_code(on_line.__code__)
    monitoring.use_tool_id(monitoring.COVERAGE_ID, "diverge")
    monitoring.register_callback(monitoring.COVERAGE_ID, monitoring.events.LINE, on_line)
    monitoring.set_events(monitoring.COVERAGE_ID, monitoring.events.LINE)


def take_new() -> list[int]:
    """A number for each line since the last call, which is the same in every process."""
    lines = _new_lines[:]
    del _new_lines[: len(lines)]
    return [zlib.crc32(file[len(_ROOT) :].encode()) << 20 | line for file, line in lines]
