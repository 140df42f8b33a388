"""Exports that run on real PyTorch, most of them of a bug which 2.8.0 has and the newest release does not."""

import os
import re

from harness import ROOT, run

PROGRAM = ROOT / "corpus" / "regressions" / "core" / "custom-op-default-args.dvg"


def test_a_pytest_export_fails_until_the_bug_is_fixed(diverge, torch_release, torch_python):
    diverge("export", PROGRAM, "--format", "pytest", "--backend", "aot_eager", "-o", "test_repro.py")
    # These environments have no pytest, which would do no more than this.
    collect = ("-c", "import test_repro; test_repro.test_repro_custom_op_default_args()")
    failed = run(torch_release("2.8.0"), *collect, status=1, cwd=diverge.directory)
    assert "in test_repro_custom_op_default_args" in failed.stderr
    run(torch_python, *collect, cwd=diverge.directory)


def test_an_issue_draft_holds_a_script_the_log_and_the_blame(diverge, torch_release):
    draft = diverge("export", PROGRAM, "--format", "issue", "--python", torch_release("2.8.0")).stdout
    script, log = re.findall(r"^```\w+\n(.*?)^```$", draft, re.DOTALL | re.MULTILINE)
    compile(script, "repro.py", "exec")
    assert "torch.compile(" in script
    assert "Traceback" in log
    assert "First failing stage: " in draft
    assert "PyTorch: 2.8.0" in draft


VECTOR_PROGRAM = """dvg 1
set inductor.cpp.vec_isa_ok = True
fn(x) {
  y = exp(x)
  return y
}
call {
  x = uniform([33], float32, -2.0, 2.0, 1)
  return x
}
"""


def test_a_program_can_ask_for_vector_code_that_calls_sleef(diverge, torch_python):
    diverge.write("vector.dvg", VECTOR_PROGRAM)
    diverge("explain", "vector.dvg", "--python", torch_python, "-o", "explained")
    files = [path for path in (diverge.directory / "explained").rglob("*") if path.is_file()]
    assert any(b"at::vec" in path.read_bytes() for path in files)
    diverge("export", "vector.dvg", "--format", "py", "--python", torch_python, "-o", "vector.py")
    environment = {**os.environ, "TORCHINDUCTOR_CACHE_DIR": str(diverge.directory / "cache")}
    run(torch_python, "vector.py", cwd=diverge.directory, env=environment)


def test_a_pytest_export_leaves_the_settings_as_they_were(diverge, torch_python):
    settings = "set dynamo.capture_scalar_outputs = True\nset inductor.cpp.vec_isa_ok = True\n"
    diverge.write("settings.dvg", re.sub("set .*\n", settings, VECTOR_PROGRAM))
    diverge("export", "settings.dvg", "--format", "pytest", "--backend", "eager", "-o", "test_repro.py")
    check = (
        "import test_repro, torch; test_repro.test_repro_settings(); "
        "print(torch._dynamo.config.capture_scalar_outputs, torch._inductor.config.cpp.vec_isa_ok)"
    )
    assert run(torch_python, "-c", check, cwd=diverge.directory).stdout == "False None\n"
