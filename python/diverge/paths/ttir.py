"""Reads Triton's IR, as its front end prints it, into a tree of statements."""

import re
from typing import Any, Iterator, List, NamedTuple, Tuple

from .refusal import Unsupported

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_VALUE = re.compile(r"%[\w.$-]+(?:#\d+)?")
_STATEMENT = re.compile(r'(?:(%[^=]*) = )?"?([\w.]+)"?(.*)')
_TYPE = re.compile(r"(?:tensor<((?:\d+x)*))?(!tt\.ptr<)?(bf16|f\d\w*|i\d+)")


class IrType(NamedTuple):
    shape: Tuple[int, ...]
    element: str  # "f32", "i1"; for a pointer, what it points to
    is_pointer: bool


class Region(NamedTuple):
    parameters: List[str]
    statements: List["Statement"]


class Statement:
    """`results = name operands : types`, and its regions. The last of the types is usually the result's."""

    def __init__(self, line: str) -> None:
        match = _STATEMENT.fullmatch(line)
        if match is None:
            raise Unsupported(f"the simulated GPU cannot read `{line}`")
        self.name, self.text = match[2], match[3]
        self.results: List[str] = []
        for result in match[1].split(", ") if match[1] else ():
            name, _, count = result.partition(":")
            self.results += [f"{name}#{i}" for i in range(int(count))] if count else [name]
        bare = _STRING.sub("", self.text)
        self.operands: List[str] = _VALUE.findall(bare)
        self.types = types_in(bare.rpartition(" : ")[2]) if " : " in bare else []
        self.words: List[str] = re.findall(r"\w+", bare.partition("%")[0])  # such as a comparison's predicate
        self.strings = [string[1:-1] for string in _STRING.findall(self.text)]
        self.regions: List[Region] = []
        self.compute: Any = None  # set by whoever runs it

    def number(self, attribute: str) -> int:
        return int(re.findall(rf"\b{attribute} = (-?\d+)", self.text)[0])


def types_in(text: str) -> List[IrType]:
    return [
        IrType(tuple(map(int, sizes.split("x")[:-1])), element, bool(pointer))
        for sizes, pointer, element in _TYPE.findall(text)
    ]


def read_kernel(text: str) -> Statement:
    """The one function of a module in which all calls have been inlined."""
    lines = (line.strip() for line in text.splitlines())
    functions = _read_statement(next(lines), lines).regions[0].statements
    if len(functions) != 1:
        raise Unsupported("the simulated GPU runs no function calls")
    return functions[0]


def _read_statement(line: str, lines: Iterator[str]) -> Statement:
    statement = Statement(line)
    while line.endswith("{"):
        region = Region([], [])
        statement.regions.append(region)
        for line in lines:
            if line.startswith("}"):
                break
            if not line.startswith("^"):
                region.statements.append(_read_statement(line, lines))
            elif region.statements:
                raise Unsupported("the simulated GPU runs no early return")
            else:
                region.parameters.extend(_VALUE.findall(line))
    return statement
