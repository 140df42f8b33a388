"""Finding, and undoing, the difference between two builds."""

import runpy
import subprocess
import textwrap

import pytest

from diverge.change import history, hunks, undo, watch

OLD = textwrap.dedent(
    """\
    import math

    LIMIT = 3


    @register(aten.clamp_min)
    def scale(x):
        "Doubles."
        if config.freezing:
            x += 1
        y = x * 2
        return y


    def unrelated():
        return 0
    """
)
HEADER = "template <typename T>\ninline T helper(T x) {\n  // twice\n  return x * 2;\n}\n"
HEADER += "T entry(T x) {\n  return helper(x);\n}\n"


def changed(old, new, text=OLD, file="_inductor/a.py"):
    assert old in text
    return list(hunks.in_file("", file, text, text.replace(old, new)))


def test_a_changed_line_has_its_function_ops_and_settings():
    (hunk,) = changed("x * 2", "x * 3")
    assert (hunk["function"], hunk["lines"]) == ("scale", [[11, "y = x * 3"]])
    assert "-    y = x * 2\n+    y = x * 3" in hunk["text"]
    assert {"scale", "clamp_min"} <= set(hunk["words"])
    assert hunk["settings"] == {"inductor.freezing": True}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Doubles.", "Twice."),
        ("x * 2", "x * 2  # why"),
        ("import math", "import os"),
        ("3\n", "3\n\n# note\n"),
    ],
)
def test_what_does_not_run_is_no_change(old, new):
    assert changed(old, new) == []


@pytest.mark.parametrize(
    ("old", "new", "function", "line"),
    [
        pytest.param("    y = x * 2\n", "", "scale", "return y", id="removal"),
        pytest.param("scale(x)", "scale(x=1)", "scale", "if config.freezing:", id="signature"),
        pytest.param("LIMIT = 3", "LIMIT = 4", "", "LIMIT = 4", id="on import"),
    ],
)
def test_a_line_that_runs_stands_for_one_that_does_not(old, new, function, line):
    (hunk,) = changed(old, new)
    assert (hunk["function"], [text for _, text in hunk["lines"]]) == (function, [line])


def test_a_header_is_reached_through_its_callers_too():
    (hunk,) = changed("x * 2", "x * 3", HEADER, "include/prefix.h")
    assert (hunk["function"], hunk["symbols"], hunk["lines"]) == (
        "helper",
        ("entry", "helper"),
        [[4, "return x * 3;"]],
    )


CLOSURE = "def make(k):\n    def inner(x):\n        return x * k\n    return inner\nf = make(10)\n"


@pytest.fixture
def undo_to(tmp_path, monkeypatch):
    """Maps an older text of CLOSURE to the live function, and the code that undoing has for it."""

    def old_code(old):
        path = tmp_path / "a.py"
        path.write_text(CLOSURE)
        function = runpy.run_path(str(path))["f"]
        monkeypatch.setattr(watch, "hunks", list(hunks.in_file(str(path), "a.py", old, CLOSURE)))
        monkeypatch.setattr(watch, "lines", {str(path): {}})
        undo.old_code.cache_clear()
        undo._functions.cache_clear()
        return function, undo.old_code(0).get(function)

    return old_code


def test_undoing_gives_a_live_closure_its_old_code(undo_to):
    function, code = undo_to(CLOSURE.replace("*", "+"))
    assert function(2) == 20
    function.__code__ = code
    assert function(2) == 12


@pytest.mark.parametrize(("new", "old"), [("inner(x)", "inner(x, y=1)"), ("x * k", "removed(x) * k")])
def test_a_hunk_that_needs_another_is_not_undone(undo_to, new, old):
    assert undo_to(CLOSURE.replace(new, old))[1] is None


def test_sorts_of_values_are_coarse():
    assert watch.sort_of([2, 1]) == watch.sort_of((1, 7)) != watch.sort_of([1, 1])
    assert len({watch.sort_of(value) for value in (-3, 0, 1, 5, 5.0, None, True, "a")}) == 8


def test_a_checkout_gives_the_commits_of_a_hunk(tmp_path):
    def git(*words):
        return subprocess.check_output(
            ["git", "-C", tmp_path, "-c", "user.name=t", "-c", "user.email=t@t", *words], text=True
        )

    def commit(text, title):
        (tmp_path / "torch" / "a.py").write_text(text)
        git("add", ".")
        git("commit", "-m", title)
        return git("rev-parse", "--short=12", "HEAD").strip()

    (tmp_path / "torch").mkdir()
    git("init", "--quiet")
    good = commit(OLD, "start")
    commit(OLD.replace("x * 2", "x * 3"), "triple")
    bad = commit(OLD.replace("x * 2", "x * 3").replace("return 0", "return 1"), "elsewhere")

    class Channel(list):
        send = list.append

    channel = Channel()
    for baseline in (good, "0123456789ab"):
        history.commits(
            {"root": str(tmp_path / "torch"), "baseline": baseline, "places": [["a.py", 11, 11]]}, channel
        )
    assert channel[0]["range"] == f"{good}..{bad}"
    assert [line.split()[1] for line in channel[0]["commits"][0]] == ["triple"]
    assert channel[1] == {"range": "", "commits": [[]]}


def test_floor_division_is_no_comment():
    assert len(changed("// 2", "// 3", OLD.replace("*", "//"))) == 1
