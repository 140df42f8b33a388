"""The paths that calls took through a function, and their merging into one body with branches."""

from __future__ import annotations

import re
from typing import List, NamedTuple, Union

from .. import spelling


class Statement(NamedTuple):
    results: tuple[str, ...]
    call: str
    removable: bool  # if nothing uses its results
    no_grad: bool = False


class Decision(NamedTuple):
    condition: str
    taken: bool


class Return(NamedTuple):
    values: tuple[str, ...]


Path = List[Union[Statement, Decision, Return]]


class Conflict(Exception):
    """Two paths differ, and no recorded branch says why."""


class Body(NamedTuple):
    lines: list[str]
    values: tuple[str, ...]

    def text(self) -> list[str]:
        return [*self.lines, *spelling.returning(self.values)]


def decisions(path: Path) -> list[bool]:
    return [item.taken for item in path if isinstance(item, Decision)]


def merge(paths: list[Path], label: str = "") -> Body:
    """Each arm of a branch runs on to the function's end. A branch that went only one way is left out."""
    statements: list[Statement] = []
    for position, item in enumerate(paths[0]):
        others = [path[position] for path in paths]
        if isinstance(item, Decision) and Decision(item.condition, not item.taken) in others:
            arms = [
                [p[position + 1 :] for p in paths if p[position] == (item.condition, way)]
                for way in (True, False)
            ]
            if sum(map(len, arms)) != len(paths):
                raise Conflict
            return _after(statements, _branch(item.condition, arms, label))
        if any(other != item for other in others):
            raise Conflict
        if isinstance(item, Statement):
            statements.append(item)
        elif isinstance(item, Return):
            return _after(statements, Body([], item.values))
    raise Conflict


def _branch(condition: str, arms: list[list[Path]], label: str) -> Body:
    then, otherwise = merge(arms[0], f"{label}y"), merge(arms[1], f"{label}n")
    if len(then.values) != len(otherwise.values):
        raise Conflict
    results = tuple(f"r{i}_{label}" for i in range(len(then.values)))
    lines = spelling.block(spelling.statement(results, f"if {condition}"), then.text())[:-1]
    return Body([*lines, *spelling.block("} else", otherwise.text())], results)


def _after(statements: list[Statement], rest: Body) -> Body:
    used = set(re.findall(r"\w+", " ".join([*rest.lines, *rest.values])))
    lines = []
    for statement in reversed(statements):
        if not statement.removable or not used.isdisjoint(statement.results):
            used.update(re.findall(r"\w+", statement.call))
            lines.append(
                "no_grad " * statement.no_grad + spelling.statement(statement.results, statement.call)
            )
    return Body([*reversed(lines), *rest.lines], rest.values)
