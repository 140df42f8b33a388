"""Which function each line of a source file belongs to, and which line shows that it has run."""

from __future__ import annotations

import ast
import dis
import inspect
import re
import types
from typing import Dict, Iterator, NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)

# A C++ function or class that starts and ends at the left margin.
_DEFINITION = re.compile(r"^(?!namespace|extern)([A-Za-z][^;{}#]*)\{\n.*?^\}", re.MULTILINE | re.DOTALL)
_DEFINED_NAME = re.compile(r"\b(?:struct|class) (\w+)[^>,]*$|(\w+)\(", re.MULTILINE)
_CPP_STATEMENT = re.compile(r"\s*(?![\s#]|//|/?\*).*\w")


class Function(NamedTuple):
    name: str  # "Class.method", or empty for what runs on import
    first: int  # with its decorators
    last: int
    # For C++, which no tool watches: it counts as run by a kernel that has one of these words.
    symbols: tuple[str, ...] = ()


class Place(NamedTuple):
    function: Function
    witness: int


Outline = Dict[int, Place]


def of_python(text: str) -> Outline:
    """Comments, docstrings, imports and whatever compiles to nothing have no entry."""
    tree = ast.parse(text)
    runs = {
        line
        for code in code_objects(compile(tree, "", "exec", dont_inherit=True)).values()
        if code.co_flags & inspect.CO_OPTIMIZED
        for line in lines_of(code)
    }
    outline: Outline = {}

    def visit(node: ast.AST, function: Function, scope: str) -> None:
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.stmt):
                if not isinstance(child, ast.expr):
                    visit(child, function, scope)
                continue
            first = min(part.lineno for part in (child, *getattr(child, "decorator_list", ())))
            span = range(first, (child.end_lineno or first) + 1)
            owner, inner, start = function, scope, first
            if isinstance(child, (*_FUNCTIONS, ast.ClassDef)):
                inner = f"{scope}{child.name}."
            if isinstance(child, _FUNCTIONS):
                owner, start = Function(inner[:-1], first, span[-1]), child.body[0].lineno
            own = range(start, span.stop)
            usual = next((line for line in own if line in runs), None) if owner.name else first
            for line in span:
                if usual is None or _says_nothing(child):
                    outline.pop(line, None)
                else:
                    outline[line] = Place(owner, line if line in own and line in runs else usual)
            visit(child, owner, inner)

    visit(tree, Function("", 1, 1), "")
    lines = text.split("\n")
    return {n: place for n, place in outline.items() if lines[n - 1].strip()[:1] not in ("", "#")}


def of_cpp(text: str) -> Outline:
    found = []
    for match in _DEFINITION.finditer(text):
        if name := _DEFINED_NAME.search(match[1]):
            found.append((name[1] or name[2], match, set(re.findall(r"\w+", match[0]))))
    outline: Outline = {}
    for defined, match, _ in found:
        users = {defined}
        while more := {other for other, _, words in found if words & users} - users:
            users |= more
        first = text.count("\n", 0, match.start()) + 1
        function = Function(defined, first, first + match[0].count("\n"), tuple(sorted(users)))
        for number, line in enumerate(match[0].split("\n"), first):
            if _CPP_STATEMENT.match(line):
                outline[number] = Place(function, number)
    return outline


def code_objects(code: types.CodeType, path: str = "") -> dict[str, types.CodeType]:
    """The code and all that is nested in it, by names that stay the same when lines move."""
    found = {path: code}
    seen: dict[str, int] = {}
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            seen[inner.co_name] = seen.get(inner.co_name, 0) + 1
            found.update(code_objects(inner, f"{path}/{inner.co_name}#{seen[inner.co_name]}"))
    return found


def lines_of(code: types.CodeType) -> Iterator[int]:
    return (line for _, line in dis.findlinestarts(code) if line)


def _says_nothing(statement: ast.stmt) -> bool:
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or isinstance(statement, (ast.Import, ast.ImportFrom))
