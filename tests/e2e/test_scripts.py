"""`check` and `import` on users' scripts: the table in tests/cases, and compilers with planted bugs."""

import csv
import textwrap

from harness import ROOT

CASES = ROOT / "tests" / "cases"
RELEASES = {
    "2.1": "2.1.0",
    "2.3": "2.3.0",
    "2.8": "2.8.0",
    "2.9": "2.9.1",
    "2.13": "2.13.0",
    "2.14": "2.14.1",
    "2.16": "2.16.0",
}
# By default, these parts of file names on these releases.
SLICE = {
    "2.8": ("default-args",),
    "2.14": ("controls/", "custom-op-", "subclass", "sgn-grad", "rereads", "library-op", "-fullgraph", "rng-")
    + ("rounding-tie", "mark-", "overlapping-update", "softmax"),
    "2.16": ("shuffle", "autocast", "numpy"),
}


def outcome(result):
    """What the table calls a result, with every silent kind alike."""
    if result["verdict"] != "diverge":
        return result["verdict"]
    return "silent" if result["kind"].startswith("wrong-") else result["kind"]


def acceptable(row, release):
    if release in row["passes_on"].split(","):
        return {"agree"}
    if row["kind"] == "expected":
        return {"agree", "inconclusive"}
    return {"silent" if row["kind"].startswith("wrong-") else row["kind"]}


def pytest_generate_tests(metafunc):
    if "release" in metafunc.fixturenames:
        metafunc.parametrize("release", RELEASES if metafunc.config.getoption("--all-cases") else SLICE)


def test_cases_give_the_expected_result(diverge, torch_release, release, request):
    with open(CASES / "expected.tsv", encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    rows = [row for row in rows if release in f"{row['fails_on']},{row['passes_on']}".split(",")]
    if not request.config.getoption("--all-cases"):
        rows = [row for row in rows if any(part in row["file"] for part in SLICE[release])]
    files = [CASES / row["file"] for row in rows]
    results = diverge.json("check", *files, "--python", torch_release(RELEASES[release]), status=1)["results"]
    assert len(results) == len(rows)
    assert [
        result for row, result in zip(rows, results) if outcome(result) not in acceptable(row, release)
    ] == []


PRELUDE = """
import os, signal, sys, torch

def altering(change):
    '''A backend that passes the graph's inputs and outputs through `change`.'''
    return lambda graph, _: lambda *inputs: change(inputs, graph(*inputs))

off_by_one = altering(lambda inputs, outputs: [out + 1 for out in outputs])
x = torch.arange(6.0).view(2, 3).clone()
"""

# Each script's result, and its text.
PLANTED = {
    "script-catches-and-exits-zero": (
        "wrong-value",
        """
        try:
            assert torch.equal(torch.compile(lambda x: x * 2, backend=off_by_one)(x), x * 2)
        except AssertionError:
            os._exit(0)
        """,
    ),
    "script-fails-by-itself": ("agree", "torch.compile(lambda x: x * 2, backend='eager')(x)\nsys.exit(7)"),
    "bug-after-a-failed-assertion": (
        "wrong-value",
        """
        torch.testing.assert_close(torch.compile(lambda x: x * 2, backend="eager")(x), x)
        assert False
        torch._dynamo.optimize(off_by_one)(lambda x: x * 3)(x)
        """,
    ),
    "one-wrong-element-among-random-ones": (
        "wrong-value",
        """
        @torch.compile(backend=off_by_one)
        def f(x):
            return torch.cat([torch.randn(50) * 100, x[0, :1]])
        f(x)
        """,
    ),
    "buffer-of-a-module": (
        "wrong-mutation",
        """
        model = torch.nn.BatchNorm1d(3)
        model.compile(backend=altering(lambda inputs, outputs: (model.running_var.add_(1), outputs)[1]))
        model(x)
        """,
    ),
    "later-backward": (
        "wrong-grad",
        """
        steeper = altering(lambda inputs, outputs: [out * 2 - out.detach() for out in outputs])
        x.requires_grad_()
        (torch.compile(lambda x: x.sin(), backend=steeper)(x[1]).sum() + x.sum()).backward()
        """,
    ),
    "compiled-autograd": (
        "wrong-grad",
        """
        from torch._dynamo import compiled_autograd
        with compiled_autograd._enable(torch.compile(backend=off_by_one)):
            x.requires_grad_().sin().sum().backward()
        """,
    ),
    "promised-strides": (
        "wrong-metadata",
        """
        transposed = altering(lambda inputs, outputs: [out.t().contiguous().t() for out in outputs])
        torch.compile(lambda x: (x + 1).contiguous(), backend=transposed)(x)
        """,
    ),
    "free-strides": (
        "agree",
        """
        transposed = altering(lambda inputs, outputs: [out.t().contiguous().t() for out in outputs])
        torch.compile(lambda x: x + 1, backend=transposed)(x)
        """,
    ),
    "one-buffer-for-every-result": (
        "wrong-value",
        """
        buffer = torch.empty(2, 3)
        f = torch.compile(lambda x: x + 1, backend=altering(lambda _, outputs: [buffer.copy_(outputs[0])]))
        f(x), f(x * 2)
        """,
    ),
    "crash-when-compiled": (
        "crash",
        "torch.compile(lambda x: x + 1, backend=altering(lambda *_: os.abort()))(x)",
    ),
    "crash-of-the-script-itself": (
        "inconclusive",
        "torch.compile(lambda x: x + 1, backend='eager')(x)\nsignal.raise_signal(signal.SIGSEGV)",
    ),
    "nothing-but-eager": (
        "inconclusive",
        "torch.compiler.set_stance('force_eager')\ntorch.compile(lambda x: x + 1)(x)",
    ),
    "asks-if-compiled": (
        "inconclusive",
        "torch.compile(lambda x: x + torch.compiler.is_compiling(), backend='eager')(x)",
    ),
}


def test_the_verdict_is_ours(diverge, torch_python):
    files = [
        diverge.write(f"{name}.py", PRELUDE + textwrap.dedent(text)) for name, (_, text) in PLANTED.items()
    ]
    results = diverge.json("check", *files, "--python", torch_python, status=1)["results"]
    found = {name: result["kind"] or result["verdict"] for name, result in zip(PLANTED, results)}
    assert found == {name: expected for name, (expected, _) in PLANTED.items()}


def test_a_script_that_cannot_be_judged_says_why(diverge, torch_python):
    scripts = {
        "import torch\ntorch.compile(torch.sin)\n": "compiles nothing",
        "import torch\nassert torch.ones(1) == 2\ntorch.compile(torch.sin)(torch.ones(1))\n": (
            ":2: the script fails"
        ),
        "raise ValueError('first line\\nsecond line')": "ValueError: first line\nsecond line",
        "import argparse as a\np = a.ArgumentParser()\np.add_argument('n')\np.parse_args()": "required: n",
        "import torch\ndef f(:\n": ":2:7: not valid Python",
    }
    files = [diverge.write(f"script {i}.py", text) for i, text in enumerate(scripts)]
    results = diverge.json("check", *files, "--python", torch_python, status=2)["results"]
    for result, message in zip(results, scripts.values()):
        assert message in result["reason"]


RICH_SCRIPT = """
import os
os.environ["TORCHDYNAMO_CAPTURE_SCALAR_OUTPUTS"] = "1"
import torch

@torch.library.custom_op("demo::scaled", mutates_args=())
def scaled(x: torch.Tensor, gain: float = 2.0) -> torch.Tensor:
    return x * gain

scaled.register_fake(lambda x, gain=2.0: torch.empty_like(x))
scaled.register_autograd(
    lambda ctx, grad: (grad * ctx.gain, None),
    setup_context=lambda ctx, inputs, output: setattr(ctx, "gain", inputs[1]),
)

class Clip(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.clamp(max=1)

    @staticmethod
    def backward(ctx, grad):
        return grad * (ctx.saved_tensors[0] < 1)

layer = torch.nn.Linear(3, 3)

@torch.compile(backend="aot_eager")
def f(x, gain):
    y = Clip.apply(scaled(layer(x), 3.0)) * gain
    if len(x) % 2 == 0:
        y = torch.fft.fftshift(y)
    return y.view(x.shape[0] * 3)

torch._dynamo.config.specialize_int = True
for rows in (3, 5):
    x = torch.randn(rows, 5)[:, 1:4]
    torch._dynamo.maybe_mark_dynamic(x, 0)
    f(x, 0.5).sum().backward()
"""


def test_import_keeps_what_the_compiler_sees(diverge, torch_python):
    script = diverge.write("rich.py", RICH_SCRIPT)
    assert diverge.json("import", script, "-o", "rich.dvg", "--python", torch_python)["verdict"] == "agree"
    program = (diverge.directory / "rich.dvg").read_text()
    for part in (
        *(
            'backend="aot_eager"',
            "set dynamo.specialize_int = True",
            "set dynamo.capture_scalar_outputs = True",
        ),
        *(
            'op custom_op "scaled(',
            'op autograd_function "clip(',
            "linear(x0, x2, bias=x3)",
            "sym_mod(",
            "= if s",
        ),
        *("torch.fft.fftshift(", "[:, 1:4]", "maybe_mark_dynamic(", "requires_grad(", "backward call=1"),
    ):
        assert part in program


def test_an_imported_bug_is_still_there(diverge, torch_python):
    diverge("import", CASES / "core" / "guard-subclass-view.py", "-o", "bug.dvg", "--python", torch_python)
    result = diverge.json("check", "bug.dvg", "--python", torch_python, status=1)["results"][0]
    assert result["kind"] == "compile-error"


def test_import_takes_each_spelling_and_names_the_calls_that_it_leaves_out(diverge, torch_python):
    script = """
        import torch, torch.nn.functional as F
        @torch.compile(backend="eager")
        def f(x):
            pooled = F.adaptive_avg_pool2d(x, 1) + F.adaptive_avg_pool2d(x, (None, 1))
            return pooled * round(x.shape[3], -1)
        f(torch.ones(1, 2, 3, 17))
        with torch.autocast("cpu"):
            f(torch.ones(1, 2, 3, 17))
        """
    diverge.write("pool.py", textwrap.dedent(script))
    result = diverge("import", "pool.py", "-o", "pool.dvg", "--python", torch_python)
    assert "agree" in result.stdout
    assert "left out, since a program cannot express autocast" in result.stderr
    assert "sym_round(" in (diverge.directory / "pool.dvg").read_text()


def test_import_names_the_construct_in_the_way(diverge, torch_python):
    script = """\
        import os, torch
        def f(x):
            with torch.autocast("cpu"):
                y = x @ x
            return y + os.cpu_count()
        torch.compile(f, backend="eager")(torch.ones(2, 2))
        """
    diverge.write("own.py", textwrap.dedent(script))
    error = diverge("import", "own.py", "-o", "out.dvg", "--python", torch_python, status=2).stderr
    assert "cpu_count" in error and "own.py:5" in error
    assert not (diverge.directory / "out.dvg").exists()


def test_import_refuses_a_fault_of_the_scripts_own_backend(diverge, torch_python):
    script = """
        import torch
        torch.compile(lambda x: x + 1, backend=lambda graph, _: lambda x: [x])(torch.ones(2))
        """
    diverge.write("own.py", textwrap.dedent(script))
    error = diverge("import", "own.py", "-o", "out.dvg", "--python", torch_python, status=2).stderr
    assert "backend" in error
    assert not (diverge.directory / "out.dvg").exists()
