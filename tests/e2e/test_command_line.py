"""The command line's contract, on the embedded engine."""

import json

import pytest
from harness import run

PROGRAM = """dvg 1
fn(x) {
  y = sin(x)
  return y
}
call {
  x = uniform([4], float32, -1.0, 1.0, 1)
  return x
}
"""
COMMANDS = [
    "fuzz",
    "check",
    "minimize",
    "replay",
    "export",
    "import",
    "gen",
    "list",
    "show",
    "triage",
    "bisect",
    "explain",
    "report",
    "merge",
    "ops",
    "faults",
    "doctor",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_the_shared_options(diverge, command):
    text = diverge(command, "--help").stdout
    assert f"  diverge {command}" in text
    for option in (
        "--corpus",
        "--target",
        "--python",
        "--device",
        "--backend",
        "--preload",
        "--inject",
        "--json",
    ):
        assert option in text


def test_version(diverge):
    assert diverge("--version").stdout.startswith("diverge 0.")


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "a command is required"),
        (["fuz"], "did you mean 'fuzz'"),
        (["fuzz", "--sede", "1"], "did you mean '--seed'"),
        (["fuzz", "--time", "soon"], "--time"),
        (["fuzz", "--count", "-1"], "--count"),
        (["fuzz", "--jobs", "0"], "--jobs"),
        (["fuzz", "--shard", "5/4"], "--shard"),
        (["fuzz", "--focus", "grad,gaurds"], "did you mean 'guards'"),
        (["fuzz", "--ops", "add=x"], "weight"),
        (["fuzz", "--ops", "cumsun"], "did you mean 'cumsum'"),
        (["fuzz", "--inject", "nothing"], "nothing"),
        (["fuzz", "--backend", "nothing"], "nothing"),
        (["fuzz", "--python", "python3", "--inject", "x"], "--inject"),
        (["gen", "--count", "1"], "--output"),
        (["check"], "FILE"),
        (["check", "absent.dvg"], "absent.dvg"),
        (["check", "absent.py"], "absent.py"),
        (["list", "--corpus", "absent"], "absent"),
        (["merge", "absent"], "absent"),
    ],
)
def test_bad_usage_exits_2_and_names_the_cause(diverge, words, message):
    result = diverge(*words, status=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_an_absent_python_exits_3(diverge):
    program = diverge.write("sin.dvg", PROGRAM)
    assert "no-such-python" in diverge.json("fuzz", "--python", "no-such-python", status=3)["error"]
    diverge("doctor", "--python", "no-such-python", status=3)
    diverge("check", program, "--python", "no-such-python", status=3)
    diverge("check", program, "--python", "no-such-python", "--git-bisect", status=125)


def test_check_reports_every_file_although_one_is_bad(diverge):
    bad = diverge.write("bad one.dvg", PROGRAM.replace("sin", "sine"))
    good = diverge.write("g\u00f6\u00f6d.dvg", PROGRAM)
    results = diverge.json("check", bad, good, status=2)["results"]
    assert [(result["file"], result["verdict"]) for result in results] == [
        (str(bad), "error"),
        (str(good), "agree"),
    ]
    assert f"{bad}:3:" in results[0]["reason"]
    assert set(results[1]) >= {"file", "verdict", "kind", "title", "reason"}


def test_a_program_that_agrees_cannot_be_minimized(diverge):
    diverge("minimize", diverge.write("sin.dvg", PROGRAM), "-o", "out.dvg", status=2)
    assert not (diverge.directory / "out.dvg").exists()


def test_gen_is_reproducible_and_its_shards_divide_the_programs(diverge):
    def generate(name, *options):
        diverge("gen", "--seed", 5, "-o", name, *options)
        return {path.name: path.read_text() for path in (diverge.directory / name).iterdir()}

    whole = generate("whole", "--count", 10)
    first, second = (generate(f"shard{i}", "--count", 5, "--shard", f"{i}/2") for i in (1, 2))
    assert len(set(whole.values())) == 10
    assert {**first, **second} == whole


def test_shared_options_may_come_before_the_command(diverge):
    listed = json.loads(diverge("--json", "ops").stdout)
    assert {"name": "add", "native": True}.items() <= next(op for op in listed if op["name"] == "add").items()


def test_bash_completes_commands_options_and_choices(diverge):
    script = diverge.write("completion.bash", diverge("completion", "bash").stdout)
    complete = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _diverge; echo "${COMPREPLY[*]}"'
    for words, expected in (
        (["mi"], "minimize"),
        (["fuzz", "--sh"], "--shard"),
        (["report", "--format", "j"], "junit"),
    ):
        assert run("bash", "-c", complete, script, "diverge", *words).stdout.strip() == expected
