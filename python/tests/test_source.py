"""Scripts as they are saved and pasted."""

import ast
import linecache

import pytest

from diverge.channel import BadRequest
from diverge.scripts import source


@pytest.fixture
def script(tmp_path):
    def write(content):
        path = tmp_path / "repro.py"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return write


def assignments(path):
    """The line and the name of each statement."""
    return [(node.lineno, node.targets[0].id) for node in source.parse(path).body]


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        pytest.param("a = 1\nb = 2\n", (1, 2), id="plain"),
        pytest.param(b"\xef\xbb\xbfa = 1\r\nb = 2", (1, 2), id="windows"),
        pytest.param("    a = 1\n\n    b = 2\n", (1, 3), id="indented"),
        pytest.param("It fails:\n```python\na = 1\nb = 2\n```\nWhy is that?\n", (3, 4), id="fenced"),
        pytest.param("~~~\na = 1\n~~~\nand then\n~~~\nb = 2\n~~~\n", (2, 6), id="two-blocks"),
        pytest.param("```py\na = 1\nb = 2\n", (2, 3), id="one-fence"),
        pytest.param("```Python\na = 1\nb = 2\n```\n```\nc = 3\n```\n", (2, 3), id="output-beside-python"),
        pytest.param("```sh\nc=3\n```\n```\na = 1\nb = 2\n```\n", (5, 6), id="another-language"),
        pytest.param(">>> a = (1,\n...      2)\nan answer\n>>> b = 2\n", (1, 4), id="prompts"),
        pytest.param("  ```pycon\n  >>> a = 1\n  >>> b = 2\n  ```\n", (2, 3), id="all-at-once"),
    ],
)
def test_statements_keep_their_lines(script, content, lines):
    assert assignments(script(content)) == list(zip(lines, "ab"))


def test_valid_python_is_left_alone(script):
    text = "```\n>>> b = 2\n```\n"
    (statement,) = source.parse(script(f'a = """{text}"""\n')).body
    assert ast.literal_eval(statement.value) == text


def test_a_coding_line_counts(script):
    (statement,) = source.parse(script(b"# coding: latin-1\na = '\xe9'\n")).body
    assert ast.literal_eval(statement.value) == "é"


def test_tracebacks_show_the_text_that_runs(script):
    path = script(">>> a = 1\n>>> b = 2\n")
    source.parse(path)
    assert linecache.getline(path, 2) == "b = 2\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("```python\na = 1\nb = = 2\n```\n", r"repro\.py:3:5: not valid Python"),
        ("a = 1\n".encode("utf-16"), "save it as UTF-8"),
        (b"a = 1\0\n", "null bytes"),
    ],
)
def test_refusals_say_what_is_wrong(script, content, message):
    with pytest.raises(BadRequest, match=message):
        source.parse(script(content))


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(BadRequest, match="cannot read it: No such file"):
        source.parse(str(tmp_path / "absent.py"))
