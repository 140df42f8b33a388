"""The lines in which this build's compiler differs from another's, as the Hunks of oracles/change.h.

The other build is only read as text, so it may be a wheel or a checkout, for any version of Python.
"""

from __future__ import annotations

import difflib
import functools
import importlib
import json
import os
import re
from pathlib import Path
from typing import Any, Iterator

from ..channel import Channel, Json
from ..worker import places
from . import outline

COMPILER = (
    *("_dynamo", "_functorch", "_higher_order_ops", "_subclasses", "_meta_registrations", "_inductor"),
    *("_decomp", "_refs", "_prims", "fx", "utils/_sympy", "_library", "_guards"),
    "include/torch/csrc/inductor",
)

_CONTEXT = 3
_MOST_SHOWN = 40  # lines of a hunk's text
_NEARBY = 40  # lines in which an op or a setting still has to do with the hunk

_PYTHON_COMMENT, _CPP_COMMENT = (re.compile(rf"\s*{mark}[^\"']*$") for mark in ("#", "//"))
_OP = re.compile(r"\b(?:aten|prims|torch|F)\.(\w+)")
_SETTING = re.compile(r"\bconfig\.(\w+(?:\.\w+)?)")
_CONFIGS = {"_dynamo": "dynamo", "_functorch": "functorch", "_inductor": "inductor"}
# Turning one of these round would change what a program means, or make it take minutes.
_NOT_TO_FLIP = re.compile(r"unsafe|fast_math|disable|error|fail|suppress|skip|assert|side_effects|tun|bench")


def describe(request: Json, channel: Channel) -> None:
    """Answers with the path of a JSON file. Without a "baseline" folder, all of the compiler is new."""
    key = places.digest(request)
    path = os.path.join(places.current.results, f"change-{key}.json")
    if not os.path.exists(path):
        hunks = list(between(request["root"], request["baseline"]))
        for file in request["own_files"]:
            hunks += in_file(file, file, "", _read(file))
        draft = os.path.join(places.current.private, key)
        Path(draft).write_text(json.dumps(hunks))
        places.publish(draft, path)
    channel.send({"path": path})


def between(root: str, baseline: str) -> Iterator[Json]:
    """Both are folders of the torch package."""
    if root == baseline:
        return
    for part in COMPILER:
        start = Path(root, part)
        for found in sorted(start.parent.glob(start.name + "*")):
            for path in sorted(found.rglob("*")) if found.is_dir() else [found]:
                if path.suffix in (".py", ".h") and path.is_file():
                    file = str(path.relative_to(root))
                    old = _read(os.path.join(baseline, file)) if baseline else ""
                    yield from in_file(str(path), file, old, _read(str(path)))


def in_file(path: str, file: str, old_text: str, new_text: str) -> Iterator[Json]:
    """One for each function that a hunk of the diff touches."""
    if old_text == new_text:
        return
    old, new = old_text.split("\n") if old_text else [], new_text.split("\n")
    try:
        known = outline.of_cpp(new_text) if file.endswith(".h") else outline.of_python(new_text)
    except SyntaxError:  # a template, or a file for another version of Python
        return
    comment = _CPP_COMMENT if file.endswith(".h") else _PYTHON_COMMENT
    code = [[comment.sub("", line).rstrip() for line in side] for side in (old, new)]
    for group in difflib.SequenceMatcher(None, code[0], code[1]).get_grouped_opcodes(_CONTEXT):
        diff: list[tuple[int, str]] = []
        touched: dict[outline.Function, set[int]] = {}
        for tag, i, i_end, j, j_end in group:
            diff += [(j + 1, "-" + line) for line in old[i:i_end] if tag != "equal"]
            diff += [(n + 1, (" " if tag == "equal" else "+") + new[n]) for n in range(j, j_end)]
            if tag == "equal":
                continue
            numbers = [n for n in range(j + 1, j_end + 1) if n in known]
            if not any(code[1][j:j_end]) and any(code[0][i:i_end]):
                numbers = _beside_removal(known, new, j, next(filter(None, code[0][i:i_end])))
            for number in numbers:
                touched.setdefault(known[number].function, set()).add(known[number].witness)
        (_, i, _, j, _), (_, _, i_end, _, j_end) = group[0], group[-1]
        key = places.digest(file, old[i:i_end], new[j:j_end])
        for function, lines in touched.items():
            near = range(
                max(function.first, min(lines) - _NEARBY), min(function.last, max(lines) + _NEARBY) + 1
            )
            words = "\n".join(new[n - 1] for n in sorted({*near, *lines}))
            heading = "\n".join(new[function.first - 1 : function.first + 5]).partition("def ")[0]
            shown = [line for n, line in diff if min(lines) - _CONTEXT - 3 <= n <= max(lines) + _CONTEXT]
            yield {
                "key": key,
                "path": path,
                "file": file,
                "function": function.name,
                "lines": [[number, new[number - 1].strip()] for number in sorted(lines)],
                "text": "\n".join(shown[:_MOST_SHOWN]),
                "words": [*filter(None, function.name.split(".")), *_OP.findall(heading + words)],
                "settings": _flipped(file, words),
                "symbols": function.symbols,
                "near": [n for n in near if n in known and known[n] == (function, n)],
                "undo": [j, j_end, old[i:i_end]] if old and function.name and not function.symbols else None,
            }


def _beside_removal(known: outline.Outline, new: list[str], before: int, removed: str) -> list[int]:
    """A line that stands for those removed after line `before`: the next in their block, or else the last."""
    indent = len(removed) - len(removed.lstrip())
    following = next((n for n in range(before + 1, len(new) + 1) if new[n - 1].strip()), 0)
    if removed.lstrip().startswith(("import ", "from ", "def ", "class ", "@")):
        return []
    if following in known and new[following - 1].startswith(" " * indent):
        return [following]
    return [before] if before in known else []


def _flipped(file: str, text: str) -> dict[str, bool]:
    """The switches that the text reads or defines, each with the value that is not its default."""
    package = file.partition("/")[0]
    if package not in _CONFIGS:
        return {}
    names = (
        re.findall(r"^(\w+)", text, re.MULTILINE) if file.endswith("/config.py") else _SETTING.findall(text)
    )
    defaults = {name: _default(package, name) for name in names if not _NOT_TO_FLIP.search(name)}
    return {f"{_CONFIGS[package]}.{name}": not now for name, now in defaults.items() if isinstance(now, bool)}


def _default(package: str, name: str) -> Any:
    config: Any = importlib.import_module(f"torch.{package}.config")
    return functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), config)


def _read(path: str) -> str:
    return Path(path).read_text("utf-8-sig", "replace") if os.path.isfile(path) else ""
