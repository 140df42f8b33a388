"""`check` says `agree` only of what it has compared: every element, call and thread, and all that a caller
sees."""

import os
import textwrap

import pytest

PRELUDE = """
import itertools, os, random, sys, threading, types, torch
from torch import nn

def altering(change):
    return lambda graph, _: lambda *inputs: change(graph(*inputs))

def wrong_if(condition):
    return altering(lambda outputs: [out + 1 for out in outputs] if condition() else outputs)

def with_effect(effect):
    return altering(lambda outputs: (effect(), outputs)[1])

off_by_one = wrong_if(lambda: True)
in_a_thread = wrong_if(lambda: threading.current_thread() is not threading.main_thread())
x = torch.arange(6.0).view(2, 3).clone()
"""

# Each script's kind or verdict, words of its title or reason, and its text.
WRONG = {
    "last-of-many-elements": (
        "wrong-value",
        "1 of 9000000",
        """
        def spoil(outputs):
            outputs[0][-1] += 1
            return outputs
        torch.compile(lambda x: x + 1, backend=altering(spoil))(torch.zeros(9_000_000, dtype=torch.int8))
        """,
    ),
    "late-call": (
        "wrong-value",
        "",
        """
        calls = itertools.count()
        f = torch.compile(lambda x: x + 1, backend=wrong_if(lambda: next(calls) == 280))
        for _ in range(281):
            f(x)
        """,
    ),
    "thread-that-outlives-the-script": (
        "wrong-value",
        "",
        """
        f = torch.compile(lambda x: x + 1, backend=in_a_thread)
        f(x)
        threading.Thread(target=lambda: (threading.main_thread().join(), f(x))).start()
        """,
    ),
    "thread-that-a-call-waits-for": (
        "wrong-value",
        "",
        """
        def call_from_another_thread():
            thread = threading.Thread(target=torch.compile(lambda x: x + 1, backend=in_a_thread), args=[x])
            thread.start()
            thread.join()
        torch.compile(lambda x: x * 2, backend=with_effect(call_from_another_thread))(x)
        """,
    ),
    "behind-dropout": (
        "wrong-value",
        "",
        "torch.compile(nn.Sequential(nn.Dropout(0.5), nn.Linear(3, 2)), backend=off_by_one)(x)",
    ),
    "backward-with-another-mask": (
        "wrong-grad",
        "",
        """
        def redrawing(graph, _):
            def run(x):
                (out,) = graph(x)
                with torch.random.fork_rng():
                    (other,) = graph(x)
                return [out.detach() + (other - other.detach())]
            return run
        f = torch.compile(lambda x: nn.functional.dropout(x), backend=redrawing)
        f(torch.ones(99, requires_grad=True)).sum().backward()
        """,
    ),
    "first-of-many-calls-before-a-backward": (
        "wrong-grad",
        "",
        """
        calls = itertools.count()
        steeper = altering(lambda outs: [t * 2 - t.detach() for t in outs] if next(calls) == 0 else outs)
        f = torch.compile(lambda x: x.sin(), backend=steeper)
        x.requires_grad_()
        sum(f(x).sum() for _ in range(40)).backward()
        """,
    ),
    "gradient-behind-a-hook": (
        "wrong-grad",
        "",
        """
        steeper = altering(lambda outputs: [out * 2 - out.detach() for out in outputs])
        y = torch.compile(lambda x: x.sin(), backend=steeper)(x.requires_grad_())
        y.register_hook(lambda grad: -grad)
        y.sum().backward()
        """,
    ),
    "object-of-a-library": (
        "wrong-value",
        "out0.loc",
        "torch.compile(lambda x: torch.distributions.Normal(x * 2, 1.0, False), backend=off_by_one)(x)",
    ),
    "deeply-nested": (
        "wrong-value",
        "out0",
        "torch.compile(lambda x: [[[[[[[[[[types.SimpleNamespace(y=x * 2)]]]]]]]]]], backend=off_by_one)(x)",
    ),
    "key-that-only-the-compiled-call-adds": (
        "wrong-mutation",
        "in1",
        """
        table = {"a": 1}
        torch.compile(lambda x, table: x + 1, backend=with_effect(lambda: table.update(b=2)))(x, table)
        """,
    ),
    "list-that-replaces-another": (
        "wrong-mutation",
        "in1.history.1",
        """
        def f(x, state):
            state.history = state.history + [x * 2]
        torch.compile(f, backend=off_by_one)(x, types.SimpleNamespace(history=[0]))
        """,
    ),
    "mode-left-on": (
        "wrong-metadata",
        "the default dtype",
        "torch.compile(lambda x: x + 1, backend=with_effect(lambda: torch.set_default_dtype(torch.half)))(x)",
    ),
    "question-that-changes-nothing": (
        "wrong-value",
        "",
        "torch.compile(lambda x: x * 2 if torch.compiler.is_compiling() else x + x, backend=off_by_one)(x)",
    ),
}

NOT_WRONG = {
    "reentrant-checkpoint": (
        "inconclusive",
        "a backward pass makes a compiled call",
        """
        from torch.utils.checkpoint import checkpoint
        f = torch.compile(torch.sin, backend="eager")
        checkpoint(f, x.requires_grad_(), use_reentrant=True).sum().backward()
        """,
    ),
    "other-checkpoint": (
        "agree",
        "",
        """
        from torch.utils.checkpoint import checkpoint
        f = torch.compile(torch.sin, backend="aot_eager")
        checkpoint(f, x.requires_grad_(), use_reentrant=False).sum().backward()
        """,
    ),
    "compiled-module-inside": (
        "agree",
        "",
        """
        norm = torch.compile(nn.BatchNorm1d(3), backend="eager")
        torch.compile(lambda x: norm(x) + norm.running_mean, backend="eager")(x).sum().backward()
        """,
    ),
    "training-with-dropout": (
        "agree",
        "",
        """
        layers = nn.Linear(3, 9), nn.Dropout(0.3), nn.Linear(9, 9), nn.Dropout(0.3)
        model = torch.compile(nn.Sequential(*layers))
        model(x).sum().backward()
        """,
    ),
    "pythons-random": (
        "agree",
        "",
        """
        random.seed(1)
        f = torch.compile(lambda x: x * random.random(), backend="eager")
        f(x), f(x)
        """,
    ),
    "threads-on-one-model": (
        "agree",
        "",
        """
        from concurrent.futures import ThreadPoolExecutor
        model = torch.compile(nn.Linear(3, 3), backend="aot_eager")
        pool = ThreadPoolExecutor(3)
        for i in range(9):
            pool.submit(lambda i=i: model(x + i).sum().backward())
        """,
    ),
    "random-numbers-of-its-own": (
        "inconclusive",
        "random numbers",
        "torch.compile(lambda x: torch.rand_like(x), backend=altering(lambda _: [torch.rand(2, 3)]))(x)",
    ),
    "one-call-with-a-generator": (
        "inconclusive",
        "1 of 2 calls",
        """
        f = torch.compile(lambda x, _: x + 1, backend="eager")
        f(x, None), f(x, (i for i in range(3)))
        """,
    ),
    "closure-as-the-result": (
        "inconclusive",
        "out0 is a function",
        """
        def f(x):
            y = x + 1
            return lambda: y
        torch.compile(f, backend=off_by_one)(x)
        """,
    ),
    "call-in-a-child-process": (
        "inconclusive",
        "child process",
        """
        f = torch.compile(lambda x: x + 1, backend="eager")
        f(x)
        os.wait() if os.fork() else f(x)
        """,
    ),
}


@pytest.mark.parametrize(("scripts", "status"), [(WRONG, 1), (NOT_WRONG, 0)], ids=["wrong", "not-wrong"])
def test_nothing_goes_unseen(diverge, torch_python, scripts, status):
    files = [diverge.write(f"{name}.py", PRELUDE + textwrap.dedent(row[2])) for name, row in scripts.items()]
    results = diverge.json("check", *files, "--python", torch_python, status=status)["results"]
    assert len(results) == len(scripts)
    assert [
        (name, result["verdict"], result["title"], result["reason"])
        for (name, (outcome, words, _)), result in zip(scripts.items(), results)
        if outcome != (result["kind"] or result["verdict"]) or words not in result["title"] + result["reason"]
    ] == []


def test_a_library_outside_site_packages_is_judged_like_any_other(diverge, torch_python):
    """It asks whether it is being compiled, and keeps a note of its own about that."""
    (diverge.directory / "extra" / "layers-1.0.dist-info").mkdir(parents=True)
    library = """
        import torch
        eager_calls = 0
        def double(x):
            global eager_calls
            if not torch.compiler.is_compiling():
                eager_calls += 1
            return x * 2
        """
    diverge.write("extra/layers.py", textwrap.dedent(library))
    files = [
        diverge.write(
            f"{i}.py", f"{PRELUDE}import layers\ntorch.compile(layers.double, backend={backend})(x)"
        )
        for i, backend in enumerate(["'eager'", "off_by_one"])
    ]
    environment = dict(os.environ, PYTHONPATH=str(diverge.directory / "extra"))
    results = diverge.json("check", *files, "--python", torch_python, status=1, env=environment)["results"]
    assert [result["verdict"] for result in results] == ["agree", "diverge"]
