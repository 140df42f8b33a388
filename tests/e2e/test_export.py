"""Exports of a real PyTorch bug, which 2.8.0 has and the newest release does not."""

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
