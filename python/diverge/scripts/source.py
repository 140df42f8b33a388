"""A script's text, as it was saved or as it was pasted from a bug report or an interpreter."""

from __future__ import annotations

import ast
import doctest
import importlib.util
import linecache
import re
import textwrap

from ..channel import BadRequest

_FENCE = re.compile(r"\s*(```|~~~)+\s*(\w*)\s*$")
_PYTHON = ("", "py", "python", "python3", "pycon")


def parse(path: str, text: str | None = None) -> ast.Module:
    """Every line keeps its number. `text` stands in for the file's. Raises BadRequest."""
    if text is not None:
        return _parse_instead(path, text)
    try:
        with open(path, "rb") as file:
            text = importlib.util.decode_source(file.read())
    except OSError as error:
        raise BadRequest(f"{path}: cannot read it: {error.strerror}") from None
    except (SyntaxError, UnicodeError) as error:
        raise BadRequest(f"{path}: Python cannot decode it; save it as UTF-8 ({error})") from None
    try:
        try:
            return ast.parse(text, path)
        except SyntaxError:
            return _parse_instead(path, _without_prompts(textwrap.dedent(_inside_fences(text))))
    except (SyntaxError, ValueError) as error:
        raise refusal(path, error) from None


def has_tests(tree: ast.Module) -> bool:
    names = [node.name for node in tree.body if isinstance(node, (ast.FunctionDef, ast.ClassDef))]
    return any(name.startswith(("test_", "Test")) for name in names)


def _parse_instead(path: str, text: str) -> ast.Module:
    # Tracebacks and Dynamo read the source by the file's name.
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
    return ast.parse(text, path)


def refusal(path: str, error: Exception) -> BadRequest:
    place = f"{path}:{getattr(error, 'lineno', None) or 1}:{getattr(error, 'offset', None) or 1}"
    return BadRequest(f"{place}: not valid Python: {getattr(error, 'msg', error)}")


def _inside_fences(text: str) -> str:
    """Blanks all but Markdown's blocks of Python, if there are any."""
    lines = text.split("\n")
    fences = [(number, fence[2].lower()) for number, fence in enumerate(map(_FENCE.match, lines)) if fence]
    if len(fences) == 1:  # the other one was not copied
        return "\n".join("" if number == fences[0][0] else line for number, line in enumerate(lines))
    blocks = [(start + 1, end, language) for (start, language), (end, _) in zip(fences[::2], fences[1::2])]
    # Beside a block that says that it is Python, one that says nothing is its output.
    named = [block for block in blocks if block[2] in _PYTHON[1:]]
    kept = {
        number
        for start, end, language in named or blocks
        if language in _PYTHON
        for number in range(start, end)
    }
    return "\n".join(line if number in kept else "" for number, line in enumerate(lines)) if fences else text


def _without_prompts(text: str) -> str:
    """Blanks what the interpreter answered."""
    examples = doctest.DocTestParser().get_examples(text)
    lines: list[str] = []
    for example in examples:
        lines += [""] * (example.lineno - len(lines)) + example.source.splitlines()
    return "\n".join([*lines, ""]) if examples else text
