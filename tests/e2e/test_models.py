"""Where a model goes wrong, what an agreement rests on, and scripts as their users run them."""

import os
import shutil
import textwrap
from pathlib import Path

import pytest
from harness import ROOT, run, walk_through

# A backend that makes each GELU 2% too large, or only its gradient, or a product only where a sine feeds it.
FAULTS = """
import torch, torch.nn.functional as F

def editing(edit):
    def backend(graph, _):
        for node in list(graph.graph.nodes):
            edit(node)
        graph.recompile()
        return graph
    return backend

def high_gelu(x, **options):
    return F.gelu(x, **options) * 1.02

def steep_gelu(x, **options):
    return high_gelu(x, **options) - (high_gelu(x, **options) - F.gelu(x, **options)).detach()

def replacing_gelu(wrong):
    return editing(lambda node: node.target is F.gelu and setattr(node, "target", wrong))

def fuse_badly(node):
    if node.target is torch.mul and getattr(node.args[0], "target", None) is torch.sin:
        node.target = torch.add

high, steep, fusing = replacing_gelu(high_gelu), replacing_gelu(steep_gelu), editing(fuse_badly)
"""

MODEL = """\
import sys, torch, torch.nn as nn, faults

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.act = nn.LayerNorm(16), nn.Linear(16, 16), nn.GELU()

    def forward(self, x):
        hidden = self.act(self.up(self.norm(x)))
        return x + torch.mul(torch.sin(hidden), 0.25)

if __name__ == "__main__":
    model = nn.Sequential(Block(), Block())
    compiled = torch.compile(model, backend=getattr(faults, sys.argv[1], sys.argv[1]))
    for _ in range(3):
        with torch.autocast("cpu", enabled="half" in sys.argv):
            result = compiled(torch.randn(8, 16))
        result.sum().backward()
"""


@pytest.fixture
def check(diverge, torch_python):
    diverge.write("faults.py", FAULTS)
    diverge.write("model.py", MODEL)

    def result(*words, status):
        return diverge.json("check", "--python", torch_python, *words, status=status)["results"][0]

    return result


def place(result):
    return tuple(result["where"][key] for key in ("module", "op", "file", "line", "direction"))


def test_the_first_wrong_op_is_named_and_a_workaround_is_tried(check):
    result = check("model.py", "--", "high", status=1)
    assert place(result) == ("0.act", "gelu", "model.py", 9, "forward")
    assert result["where"]["fails_alone"]
    assert result["where"]["workaround"] == "GELU.forward = torch.compiler.disable(GELU.forward)"


def test_backward_meets_the_last_layer_first(check):
    result = check("model.py", "--", "steep", status=1)
    assert (result["kind"], *place(result)) == ("wrong-grad", "1.act", "gelu", "model.py", 9, "backward")


def test_a_fault_that_takes_two_ops_is_found_by_halves(check):
    result = check("model.py", "--", "fusing", status=1)
    assert place(result) == ("0", "mul", "model.py", 10, "forward")
    assert result["where"]["ops"] == ["sin", "mul"]


def test_the_walk_through_finds_a_real_bug_and_cuts_it_out(diverge, torch_python):
    shutil.copy(ROOT / "examples" / "model.py", diverge.directory)
    (diverge.directory / ".venv").symlink_to(Path(torch_python).parents[1])
    (result,) = walk_through(diverge, "Where does my model go wrong?")["results"]
    assert place(result)[:2] == ("2", "avg_pool2d")
    assert "AssertionError" in run(torch_python, "small.py", cwd=diverge.directory, status=1).stderr


def test_bfloat16_does_not_hide_a_small_fault(check):
    assert place(check("model.py", "--", "high", "half", status=1))[:2] == ("0.act", "gelu")


def test_an_agreement_has_evidence_and_says_where_it_stopped(check, diverge):
    result = check("-m", "model", "--calls", 2, "--html", "layers.html", "--", "aot_eager", "half", status=0)
    evidence = result["evidence"]
    assert (evidence["calls"], evidence["backward_passes"], evidence["stopped_early"]) == (2, 2, True)
    assert 0 < evidence["compiled_error"] < evidence["unseen"] < 0.05
    assert evidence["ops_alone"] > 0 and evidence["amplifier"]["module"].startswith(("0", "1"))
    assert result["where"] is None
    assert "1.act: gelu" in (diverge.directory / "layers.html").read_text()


def test_large_weights_are_watched_without_being_copied(check, diverge):
    script = """
        import sys, torch
        layer = torch.nn.Linear(600, 600)
        def backend(graph, _):
            def run(*inputs):
                results = graph(*inputs)
                layer.weight.data[599, 599] += int(sys.argv[1])
                return results
            return run
        torch.compile(layer, backend=backend)(torch.randn(2, 600))
        """
    diverge.write("large.py", textwrap.dedent(script))
    assert check("large.py", "--", 0, status=0)["verdict"] == "agree"
    assert "weight: 1 of 360000 values" in check("large.py", "--no-locate", "--", 1, status=1)["title"]


def test_a_model_is_minimized_to_its_op_and_none_of_its_data(diverge, torch_python):
    diverge.write("faults.py", FAULTS + "torch._dynamo.register_backend(high, name='acme')\n")
    diverge.write(
        "model.py",
        MODEL.replace(", faults", "").replace("getattr(faults, sys.argv[1], sys.argv[1])", "'acme'"),
    )
    shared = ("model.py", "--python", torch_python, "--preload", "faults.py")
    result = diverge.json("minimize", *shared, "-o", "small.py")
    assert (result["ops_after"], result["tensors"]) == (1, None) and result["lines"] <= 25
    alone = [torch_python, "-c", "import faults, small"]
    assert "AssertionError" in run(*alone, cwd=diverge.directory, status=1).stderr
    diverge.write("faults.py", FAULTS + "torch._dynamo.register_backend(editing(id), name='acme')\n")
    run(*alone, cwd=diverge.directory)


def test_what_no_program_can_express_is_reduced_as_source(diverge, torch_python):
    script = """
        import json, torch
        def backend(graph, _):
            return lambda *inputs: [result + 1 for result in graph(*inputs)]
        def unrelated():
            return json.dumps([1, 2])
        print(unrelated())
        kept = {}
        kept.update(torch.load("kept.pt"))
        torch.save(kept, "kept.pt")
        open("log.txt", "w").close()
        def f(x):
            x = x.cos()
            return x.sin()
        print(torch.compile(f, backend=backend)(torch.ones(3)))
        """
    diverge.write("own.py", textwrap.dedent(script))
    run(torch_python, "-c", "import torch; torch.save({'precious': 1}, 'kept.pt')", cwd=diverge.directory)
    assert diverge.json("minimize", "own.py", "--python", torch_python, "-o", "small.py")["lines"] <= 25
    assert b"precious" in (diverge.directory / "kept.pt").read_bytes()
    text = (diverge.directory / "small.py").read_text()
    assert "json" not in text and ("cos" in text) != ("sin" in text)
    assert "AssertionError" in run(torch_python, "small.py", cwd=diverge.directory, status=1).stderr


EXPORTED = """
import torch
class Ramp(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("ramp", None)
    def forward(self, x):
        {}
x, rows = torch.randn(4, 3), torch.export.Dim("rows", max=9)
program = torch.export.export(Ramp(), (x,), dynamic_shapes=[{{0: rows}}])
torch.export.save(program, "ramp.pt2")
{}
"""
LOADED = "torch.export.load('ramp.pt2').module()(torch.randn({}, 3))"
EXPORTS = {
    "healthy": ("agree", "return x.sin()", LOADED.format(7)),
    "out-of-range": ("inconclusive", "return x.sin()", LOADED.format(70)),
    "edited": (
        "inconclusive",
        "return x.sin()",
        "edited = program.module(); edited.recompile(); edited(x)",
    ),
    "misnamed-package": (
        "inconclusive",
        "return x.sin()",
        "torch._inductor.aoti_compile_and_package(program, package_path='ramp.so')",
    ),
    "refused": ("inconclusive", "return x if x.sum() > 0 else -x", ""),
    "size-baked-in": (
        "wrong-value",
        "return x * getattr(getattr(x.shape[0], 'node', 0), 'hint', x.shape[0])",
        LOADED.format(7),
    ),
    "damaged": ("wrong-mutation", "self.ramp = torch.arange(3.0); return x + self.ramp", ""),
}


def test_exports_are_held_to_their_module(diverge, torch_python):
    files = [diverge.write(f"{name}.py", EXPORTED.format(*parts)) for name, (_, *parts) in EXPORTS.items()]
    results = diverge.json("check", *files, "--no-locate", "--python", torch_python, status=1)["results"]
    assert [result["kind"] or result["verdict"] for result in results] == [row[0] for row in EXPORTS.values()]


def test_a_missing_exporter_is_the_machines_trouble(diverge, torch_python):
    diverge.write("onnx_script.py", "import torch\ntorch.onnx.export(torch.nn.ReLU(), (torch.ones(1),))\n")
    result = diverge(
        "check", "onnx_script.py", "--python", torch_python, status=3, env={**os.environ, "PYTHONPATH": ""}
    )
    assert "-m pip install onnx" in result.stderr
