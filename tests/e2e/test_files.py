"""Files as people save and paste them, and programs whose cost could outgrow their size."""

import textwrap

PROGRAM = "dvg 1\nfn(x) {\ny = add(x, 2)\nreturn y\n}\ncall {\nx = ones([3])\nreturn x\n}\n"
SCRIPT = "import torch\n\ndef f(x):\n    return x + 1\n\ntorch.compile(f, backend='eager')(torch.ones(3))\n"


def test_programs_in_upper_case_and_in_fences_are_judged(diverge):
    (diverge.directory / "folder").mkdir()
    diverge.write("folder/B.DVG", PROGRAM)
    diverge.write("folder/a.dvg", f"```dvg\n{textwrap.indent(PROGRAM, '    ')}```\n")
    assert [result["verdict"] for result in diverge.json("check", "folder")["results"]] == ["agree"] * 2


def test_a_script_is_read_as_python_reads_it_or_as_it_was_pasted(diverge, torch_python):
    diverge.write("REPRO.PY", f"It fails:\n```python\n{textwrap.indent(SCRIPT, '  ')}```\n")
    (diverge.directory / "latin.py").write_bytes(SCRIPT.encode() + b"# caf\xe9\n")
    pasted, latin = diverge.json("check", "REPRO.PY", "latin.py", "--python", torch_python, status=2)[
        "results"
    ]
    assert pasted["verdict"] == "agree"
    assert "UTF-8" in latin["reason"]


def program_with(statements, results, options=""):
    call = "call {\nx = ones([3, 5])\nreturn x\n}\n"
    return f"dvg 1\n{options}\nfn(x) {{\n{statements}\nreturn {results}\n}}\n{call}"


def test_many_outputs_are_judged(diverge):
    """At a cubic cost this would take a day."""
    names = [f"t{i}" for i in range(20_000)]
    diverge.write(
        "many.dvg", program_with("\n".join(f"{t} = add(x, {t[1:]})" for t in names), ", ".join(names))
    )
    assert diverge.json("check", "many.dvg")["results"][0]["verdict"] == "agree"


def test_sizes_that_double_with_each_statement_are_judged(diverge):
    levels = [f"m{i} = sym_mod(s{i}, w)\ns{i + 1} = sym_max(m{i}, s{i})" for i in range(60)]
    statements = "\n".join(["w = size(x, 1)", "s0 = size(x, 0)", *levels, "y = add(x, s60)"])
    diverge.write("nested.dvg", program_with(statements, "y", "options dynamic=on"))
    assert diverge.json("check", "nested.dvg")["results"][0]["verdict"] == "agree"
