"""The triton, export, aoti and onnxruntime compile paths, each with a fault that only it can see."""

import os
import tempfile
from pathlib import Path

import pytest
from builds import edited_build
from harness import run

ONNX = ("onnx", "onnxscript", "onnxruntime")


def program(backend, statement, sizes=(5,), settings=()):
    calls = [f"call {{\nx = integers([2, {n}], float32, 1, 9, 1)\nreturn x\n}}" for n in sizes]
    function = f"fn(x) {{\n{statement}\nreturn y\n}}"
    return "\n".join(["dvg 1", f"options backend={backend}", *settings, function, *calls, ""])


@pytest.fixture(scope="module")
def faulty(torch_python):
    """Triton's sums forget all blocks but the last, and a saved graph has sines for cosines."""
    edits = [
        {
            "file": "torch/_inductor/codegen/triton.py",
            "old": "updated = combine_fn(accumulator, value)",
            "new": "updated = value",
        },
        {
            "file": "torch/_export/serde/serialize.py",
            "old": "target = self.deserialize_operator(serialized_node.target)",
            "new": "target = self.deserialize_operator(serialized_node.target.replace('.cos.', '.sin.'))",
        },
    ]
    with tempfile.TemporaryDirectory(dir=Path(torch_python).parents[2], prefix=".edited-") as folder:
        yield edited_build(torch_python, folder, edits)


@pytest.fixture
def with_triton(torch_python, unavailable):
    if run(torch_python, "-c", "import triton", status=None).returncode != 0:
        unavailable("this build of PyTorch has no Triton")


@pytest.fixture
def with_onnx(torch_python, unavailable, monkeypatch):
    """The environment stays stock, so the packages go into a folder beside it."""
    folder = Path(torch_python).parents[1].with_name("onnx")
    if not (folder / ".complete").exists():
        install = [torch_python, "-m", "pip", "install", "--quiet", "--upgrade", "--target", folder, *ONNX]
        if run(*install, status=None).returncode != 0:
            unavailable("ONNX Runtime cannot be installed")
        (folder / ".complete").touch()
    monkeypatch.setenv("PYTHONPATH", str(folder))


def blame(diverge, python, text):
    diverge.write("program.dvg", text)
    diverge("check", "program.dvg", "--python", python, "--store", status=1)
    (finding,) = diverge.json("list")
    return finding


@pytest.mark.xdist_group("paths")
def test_a_fault_in_the_triton_generator_is_blamed_on_it_and_exported(
    diverge, torch_python, faulty, with_triton
):
    settings = ["set inductor.triton.persistent_reductions = False", "set triton.rblock = 4"]
    finding = blame(diverge, faulty, program("triton", "y = sum(x, dim=[1])", [16], settings))
    assert (finding["kind"], finding["stage"]) == ("wrong-value", "triton")
    assert "not confirmed on a GPU" in diverge("show", finding["id"]).stdout
    assert "No GPU has confirmed this" in diverge("export", finding["id"], "--format", "issue").stdout
    diverge("export", finding["id"], "--format", "py", "-o", "repro.py")
    for python, status in ((faulty, 1), (torch_python, 0)):
        environment = {**os.environ, "TORCHINDUCTOR_CACHE_DIR": str(diverge.directory / str(status))}
        script = run(python, diverge.directory / "repro.py", status=status, env=environment)
        assert "The kernels run on " in script.stdout
        assert (" not close!" in script.stderr) == bool(status)


@pytest.mark.xdist_group("paths")
def test_a_fault_in_loading_an_export_is_blamed_on_that(diverge, faulty):
    finding = blame(diverge, faulty, program("export", "y = cos(x)"))
    assert (finding["kind"], finding["stage"]) == ("wrong-value", "serialization")
    diverge("export", finding["id"], "--format", "py", "-o", "repro.py")
    assert "Mismatched elements" in run(faulty, diverge.directory / "repro.py", status=1).stderr


def test_a_package_serves_a_later_call_of_another_size(diverge, torch_python):
    diverge.write("program.dvg", program("aoti", "y = cos(x)", [5, 7]))
    (result,) = diverge.json("check", "program.dvg", "--python", torch_python)["results"]
    assert result["verdict"] == "agree"


def test_onnx_runtime_runs_a_program_and_declines_a_dtype(diverge, torch_python, with_onnx):
    diverge.write("runs.dvg", program("onnxruntime", "y = cos(x)", [5, 7]))
    diverge.write("lacks.dvg", program("onnxruntime", "b = to(x, bfloat16)\ny = cos(b)"))
    results = diverge.json("check", "runs.dvg", "lacks.dvg", "--python", torch_python)["results"]
    assert [result["verdict"] for result in results] == ["agree", "inconclusive"]


def test_a_missing_package_is_the_machines_trouble(diverge, torch_python, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    diverge.write("program.dvg", program("onnxruntime", "y = cos(x)"))
    error = diverge("check", "program.dvg", "--python", torch_python, status=3).stderr
    assert f"-m pip install {' '.join(ONNX)}`" in error
    (result,) = diverge.json("check", ".", "--python", torch_python, status=4)["results"]
    assert result["verdict"] == "inconclusive" and "onnxruntime" in result["reason"]
