"""Exit status 0 means that something was compared, and the machine's trouble is exit status 3."""

import os
import resource
import select
import textwrap

import pytest
from harness import ROOT, SHORT_HUNT, TIMEOUT_SECONDS, run

HEALTHY = "dvg 1\nfn(x) {\ny = add(x, 2)\nreturn y\n}\ncall {\nx = ones([3])\nreturn x\n}\n"
FEW_PROGRAMS = ("--ops", "add,mul", "--count", 4, "--seed", 1, "--backend", "inductor", "--no-minimize")


@pytest.mark.parametrize(
    ("variables", "words"),
    [({"TORCH_COMPILE_DISABLE": "1"}, "TORCH_COMPILE_DISABLE"), ({"CXX": "/nonexistent"}, "C++")],
    ids=["disabled", "no-compiler"],
)
def test_a_build_that_cannot_compile_fails_the_canary(diverge, torch_python, variables, words):
    environment = dict(os.environ, **variables)
    assert words in diverge("fuzz", "--python", torch_python, *FEW_PROGRAMS, status=3, env=environment).stderr


def test_a_shortcut_that_breaks_is_switched_off_and_named(diverge, torch_python):
    renaming = """
        import torch._inductor.async_compile as module
        stock = module.AsyncCompile.cpp_pybinding
        class Changed(module.AsyncCompile):
            def cpp_pybinding(self, types, source):
                if stock is Old.cpp_pybinding:
                    return stock(self, types, source)
                return super().cpp_pybinding(types, source, None)
        Old, module.AsyncCompile.__new__ = module.AsyncCompile, lambda cls: object.__new__(Changed)
        """
    diverge.write("moved.py", textwrap.dedent(renaming))
    result = diverge("doctor", "--python", torch_python, "--preload", "moved.py").stdout
    (broken,) = [line for line in result.splitlines() if "switched off" in line]
    assert "batched kernels" in broken


def test_a_limit_on_files_is_no_compile_error(diverge, torch_python):
    diverge.write("healthy.dvg", HEALTHY)
    result = diverge(
        *("check", "healthy.dvg", "--python", torch_python),
        status=3,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000)),
    )
    assert "no room" in result.stderr and "Traceback" not in result.stderr


def test_replay_neither_fixes_nor_hides_what_it_did_not_see(diverge, torch_python):
    def states():
        return [finding["state"] for finding in diverge.json("list", "--sort", "first")]

    def replay(*options, status):
        return diverge("replay", "--python", torch_python, *options, status=status).stderr

    failing = "import torch\n@torch._dynamo.register_backend\ndef mine(graph, _):\n    raise {}('planted')\n"
    diverge.write("mine.py", failing.format("KeyError"))
    diverge.write("healthy.dvg", HEALTHY)
    mine = ("--preload", "mine.py")
    diverge("check", "healthy.dvg", "--store", "--python", torch_python, *mine, "--backend", "mine", status=1)
    (finding,) = diverge.json("list")
    diverge("triage", finding["id"], "--state", "known")
    assert 'run_path("mine.py")' in diverge("export", finding["id"]).stdout

    assert "--backend eager" in replay(*mine, "--backend", "eager", status=2)
    assert states() == ["known"]
    diverge.write("mine.py", failing.format("ZeroDivisionError"))
    replay(*mine, status=1)
    assert states() == ["new", "known"]
    builds = {
        diverge.json("show", each["id"])["sightings"][0]["build"]["id"] for each in diverge.json("list")
    }
    assert len(builds) == 2


def test_a_setting_that_is_not_on_the_list_is_refused_if_pytorch_has_it(diverge, torch_python):
    for name, setting in (("real", "functorch.visualize_memory_budget_pareto"), ("gone", "inductor.no_such")):
        diverge.write(
            f"{name}.dvg", HEALTHY.replace("fn(", f"options backend=eager\nset {setting} = True\nfn(")
        )
    results = diverge.json("check", "real.dvg", "gone.dvg", "--python", torch_python, status=2)["results"]
    assert [result["verdict"] for result in results] == ["error", "agree"]


def test_check_exits_4_if_it_could_judge_nothing(diverge):
    diverge.write("healthy.dvg", HEALTHY)
    diverge.write("random.dvg", HEALTHY.replace("add(x, 2)", "torch.fft.rfft(x)"))
    diverge.write("invalid.dvg", HEALTHY.replace("add(x, 2)", "view(x, [5])"))
    diverge("check", "random.dvg", "invalid.dvg", status=4)
    diverge("check", "random.dvg", "healthy.dvg", status=0)


def test_git_bisect_never_reads_our_own_trouble_as_bad(diverge):
    diverge.write("healthy.dvg", HEALTHY)
    diverge("check", "--git-bisect", "healthy.dvg", "--no-such-option", status=128)
    diverge("check", "--git-bisect", "healthy.dvg", "--backend", "no-such-backend", status=125)
    diverge("check", "--git-bisect", "healthy.dvg", "--python", "no-such-python", status=125)


def test_a_night_that_cannot_write_is_no_finding(diverge):
    (diverge.directory / "out" / "log").mkdir(parents=True)
    command = (ROOT / "scripts" / "nightly", "--diverge", diverge.binary, "--out", "out", *SHORT_HUNT)
    run(*command, status=3, cwd=diverge.directory)


def test_a_known_fault_hides_no_other_in_its_pass(diverge):
    for fault, op in (("floor-divide-truncates", "floor_divide"), ("alpha-lost-on-scalars", "add,sub")):
        hunt = ("fuzz", "--inject", fault, "--ops", op, "--count", 500, "--seed", 1)
        (finding,) = diverge.json(*hunt, status=1)["findings"]
        assert finding["stage"] == "decompose"
        diverge("triage", finding["id"], "--state", "known")
        diverge(*hunt, status=0)


def test_a_killed_run_takes_its_cpp_compiler_with_it(diverge):
    fifo = diverge.directory / "alive"
    os.mkfifo(fifo)
    slow = diverge.write("c++", f"#!/bin/sh\nexec >'{fifo}'\necho started\nexec sleep {TIMEOUT_SECONDS}\n")
    slow.chmod(0o755)
    diverge.write("healthy.dvg", HEALTHY)
    environment = dict(os.environ, PATH=f"{diverge.directory}:{os.environ['PATH']}")
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as alive:
        with diverge.start("check", "healthy.dvg", "--backend", "cpp", env=environment) as process:
            assert select.select([alive], [], [], 120)[0] and alive.read(99) == b"started\n"
            process.kill()
        assert select.select([alive], [], [], 120)[0] and alive.read(99) == b""
