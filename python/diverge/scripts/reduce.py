"""Proposes smaller versions of a script's source. oracles/torch/scripts/reduce.cpp tries them."""

from __future__ import annotations

import ast
import copy
import hashlib
import itertools
from typing import Any, Iterator, NamedTuple

from ..channel import BadRequest, Channel, Json
from . import source

_BLOCKS = ("body", "orelse", "finalbody")
_PROPOSED = 8

# For a script that does not itself compare anything.
_OWN_CHECK = """\
import copy, torch
def checked(fn=None, compile=torch.compile, **options):
    if fn is None:
        return lambda fn: checked(fn, **options)
    compiled = compile(fn, **options)
    def call(*args, **kwargs):
        expected = copy.deepcopy(fn)(*copy.deepcopy(args), **copy.deepcopy(kwargs))
        actual = compiled(*args, **kwargs)
        torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-3, equal_nan=True)
        return actual
    return call
torch.compile = checked
"""


class Edit(NamedTuple):
    """Replaces a run of one of a node's lists."""

    field: str
    start: int
    end: int
    items: list[Any]


def propose(request: Json, channel: Channel) -> None:
    """The script as `ast` prints it, and the next few candidates."""
    if not hasattr(ast, "unparse"):
        raise BadRequest("reducing a script's source takes Python 3.9 or later")
    tree = source.parse(request["path"], request["script"].get("text"))
    found = list(itertools.islice(candidates(tree, set(request["tried"])), _PROPOSED))
    channel.send({"text": text_of(tree), "own_check": _OWN_CHECK, "candidates": found})


def text_of(tree: ast.Module) -> str:
    """Without blank lines between statements."""
    return "".join(f"{line}\n" for line in _lines(ast.fix_missing_locations(tree)))


def candidates(tree: ast.Module, tried: set[str]) -> Iterator[Json]:
    """The boldest first. Each has a key for what it does, which stays the same through other edits."""
    ranked = []
    for position, node in enumerate(ast.walk(tree)):
        for edit in _edits(node):
            old, new = _dump(getattr(node, edit.field)[edit.start : edit.end]), _dump(edit.items)
            key = hashlib.sha256(f"{getattr(node, 'name', '')} {old} {new}".encode()).hexdigest()[:12]
            ranked.append((len(new) - len(old), position, key, edit))
    original = text_of(tree)
    for _, position, key, edit in sorted(ranked, key=lambda row: row[0]):
        if key in tried:
            continue
        edited = copy.deepcopy(tree)
        block = getattr(list(ast.walk(edited))[position], edit.field)
        block[edit.start : edit.end] = copy.deepcopy(edit.items)
        block += [ast.Pass()] * (edit.field == "body" and not block)
        _drop_unused(edited)
        text = text_of(edited)
        if len(text) < len(original) and _names_are_bound(edited, tree) and _compiles(text):
            tried.add(key)
            yield {"key": key, "text": text}


def _compiles(text: str) -> bool:
    try:
        compile(text, "<candidate>", "exec", dont_inherit=True)
    except SyntaxError:
        return False
    return True


def _lines(tree: ast.Module) -> list[str]:
    text = vars(ast)["unparse"](tree)
    has_long_string = '"""' in text or "'''" in text
    return [line for line in text.splitlines() if line or has_long_string]


def _edits(node: Any) -> Iterator[Edit]:
    for field in _BLOCKS:
        block = getattr(node, field, None)
        if not isinstance(block, list):
            continue
        yield from (Edit(field, start, end, []) for start, end in _spans(len(block)))
        for i, statement in enumerate(block):
            if isinstance(statement, (ast.If, ast.For, ast.While, ast.With, ast.Try)):
                for arm in filter(None, (statement.body, getattr(statement, "orelse", None))):
                    yield Edit(field, i, i + 1, arm)
            # A layer is skipped by passing on what it was given.
            if isinstance(statement, (ast.Assign, ast.Return)) and statement.value is not None:
                for operand in _operands(statement.value):
                    simpler = copy.copy(statement)
                    simpler.value = operand
                    yield Edit(field, i, i + 1, [simpler])
    yield from (Edit("decorator_list", i, i + 1, []) for i in range(len(getattr(node, "decorator_list", []))))
    if isinstance(node, (ast.Import, ast.ImportFrom)) and len(node.names) > 1:
        yield from (Edit("names", i, i + 1, []) for i in range(len(node.names)))
    # As in nn.Sequential.
    if isinstance(node, ast.Call) and len(node.args) > 2 and all(isinstance(a, ast.Call) for a in node.args):
        yield from (Edit("args", start, end, []) for start, end in _spans(len(node.args)))


def _spans(count: int) -> Iterator[tuple[int, int]]:
    """Halves, then quarters, down to single items."""
    length = count
    while length:
        yield from ((start, min(start + length, count)) for start in range(0, count, length))
        length = (length + 1) // 2 if length > 1 else 0


def _operands(value: ast.expr) -> list[ast.expr]:
    if isinstance(value, ast.BinOp):
        return [value.left, value.right]
    if not isinstance(value, ast.Call):
        return []
    operands = value.args[:1] + ([value.func.value] if isinstance(value.func, ast.Attribute) else [])
    return [operand for operand in operands if isinstance(operand, (ast.Call, ast.BinOp))] + [
        operand for operand in value.args[:1] if isinstance(operand, ast.Name)
    ]


def _dump(nodes: list[Any]) -> str:
    return ";".join(map(ast.dump, nodes))


def _loaded(tree: ast.Module) -> set[str]:
    return {
        node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }


def _bound(tree: ast.Module) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.arg):
            names.add(node.arg)
    return names


def _names_are_bound(edited: ast.Module, original: ast.Module) -> bool:
    return not _loaded(edited) & (_bound(original) - _bound(edited))


def _drop_unused(tree: ast.Module) -> None:
    """Plain definitions that nothing names. A decorator may register one, and pytest finds a test."""
    while True:
        loaded = _loaded(tree)
        unused = [
            node
            for node in tree.body
            if isinstance(node, (ast.FunctionDef, ast.ClassDef))
            and not (node.decorator_list or node.name in loaded or node.name.lower().startswith("test"))
        ]
        if not unused:
            return
        tree.body = [node for node in tree.body if node not in unused]
