"""Rehearsals leave no trace, and what a call did is observed."""

import functools
import random
import types
from unittest import mock

import numpy
import pytest
import torch

from diverge.scripts.effects import observe_call
from diverge.scripts.snapshot import Invocation, Snapshot

calls = 0


def count(x):
    global calls
    calls += 1
    return x + calls


def snapshot_of(function, *args, **kwargs):
    return Snapshot(Invocation(function, args, kwargs), [])


def rehearse(snapshot):
    with snapshot.rehearsal() as rehearsal:
        return rehearsal.invocation.run()


def observed(function, *args):
    snapshot = snapshot_of(function, *args)
    with snapshot.rehearsal() as rehearsal:
        return observe_call(snapshot, rehearsal, rehearsal.invocation.run(), set())


def scalars(side, role):
    records = [observation.record for observation in side.observations if observation.record["role"] == role]
    return {record["name"]: record.get("int", record.get("text")) for record in records}


def test_arguments_closures_and_containers_are_put_back():
    x, total, steps = torch.ones(1), torch.zeros(1), 0
    state = types.SimpleNamespace(log=[], seen={1}, table={"a": 1})

    def step(x, *, state):
        nonlocal steps
        steps += 1
        state.log.append(x.mul_(2))
        state.seen.add(2)
        state.extra = state.table.pop("a")
        return total.add_(x).item(), steps, len(state.log)

    snapshot = snapshot_of(step, x, state=state)
    assert rehearse(snapshot) == rehearse(snapshot) == (2, 1, 1)
    assert (x.item(), total.item(), steps) == (1, 0, 0)
    assert vars(state) == {"log": [], "seen": {1}, "table": {"a": 1}}


def test_a_rehearsal_after_the_real_call_starts_from_before_it():
    before = calls
    snapshot = snapshot_of(count, 10)
    assert snapshot.invocation.run() == rehearse(snapshot) == before + 11
    assert calls == before + 1


def test_a_module_keeps_its_own_parameters_statistics_and_gradients():
    model = torch.nn.BatchNorm1d(2)
    weight = model.weight
    snapshot = snapshot_of(model, torch.randn(4, 2))
    with snapshot.rehearsal() as rehearsal:
        rehearsal.invocation.run().sum().backward()
        assert (model.num_batches_tracked.item(), model.bias.grad.tolist()) == (1, [4, 4])
    assert model.weight is weight
    assert (model.num_batches_tracked.item(), model.bias.grad) == (0, None)
    assert {"in0", "self.weight", "self.running_mean"} <= set(snapshot.names)


def test_tensors_in_tuples_and_partials_are_copied_too():
    a, b = torch.zeros(1), torch.zeros(1)
    function = functools.partial(lambda first, rest: first.add_(1) + rest[0][0].add_(2), a)
    assert rehearse(snapshot_of(function, ((b,),))).item() == 3
    assert (a.item(), b.item()) == (0, 0)


def test_random_streams_and_iterators_give_the_real_call_what_they_gave_the_rehearsal():
    def draw(generator, own, items):
        tensors = torch.rand(1), torch.rand(1, generator=generator)
        return [*map(float, tensors), random.random(), own.random(), next(items)]

    snapshot = snapshot_of(draw, torch.Generator().manual_seed(1), random.Random(2), iter([5, 6]))
    rehearsed = rehearse(snapshot)
    assert snapshot.invocation.run() == rehearsed
    assert not set(snapshot.invocation.run()) & set(rehearsed)


def test_a_rehearsal_that_raises_leaves_no_state_no_mode_and_no_output(capsys):
    def fail(log):
        print("rehearsing")
        log.append(1)
        torch.set_grad_enabled(False)
        raise KeyError

    log = []
    with pytest.raises(KeyError):
        rehearse(snapshot_of(fail, log))
    assert (log, torch.is_grad_enabled(), capsys.readouterr().out) == ([], True, "")


def test_a_generator_is_an_obstacle():
    assert snapshot_of(next, (i for i in range(3))).obstacle == "in0 is a generator, which cannot be copied"
    assert snapshot_of(next, iter(range(3))).obstacle == ""


def test_only_the_state_that_has_changed_is_observed():
    def step(state):
        state.steps += 1
        state.log.append(7)

    side = observed(step, types.SimpleNamespace(steps=4, log=[], rate=3))
    assert scalars(side, "state") == {"in0.steps": 5, "len(in0.log)": 1, "in0.log.0": 7}


def test_the_modes_that_a_call_leaves_are_observed():
    assert scalars(observed(lambda: None), "mode")["grad mode"] == "True"
    assert scalars(observed(lambda: torch._C._set_grad_enabled(False)), "mode")["grad mode"] == "False"


def test_a_result_is_looked_into_or_else_named():
    side = observed(lambda: {"a": types.SimpleNamespace(n=3), "b": lambda: None})
    assert scalars(side, "output")["out0.a.n"] == 3
    assert side.unseen == ("out0.b is a function, which cannot be looked into",)


def test_a_rehearsal_leaves_alone_a_compiled_module_a_mock_and_numpys_generators():
    norm = torch.compile(torch.nn.BatchNorm1d(2), backend="eager")
    hook, generator = mock.Mock(), numpy.random.default_rng(1)

    def function(x):
        hook(x)
        return norm._orig_mod(x) * generator.random()

    snapshot = snapshot_of(function, torch.arange(4.0).view(2, 2))
    assert torch.equal(rehearse(snapshot), rehearse(snapshot))
    assert (norm.num_batches_tracked, hook.call_count, hook.mock_calls) == (0, 0, [])


def test_a_global_of_another_of_the_users_modules_is_put_back(monkeypatch, tmp_path):
    helpers = types.ModuleType("helpers")
    vars(helpers).update(__file__=str(tmp_path / "helpers.py"), step=0)
    monkeypatch.setitem(globals(), "helpers", helpers)
    rehearse(snapshot_of(eval("lambda: setattr(helpers, 'step', helpers.step + 1)", globals())))
    assert helpers.step == 0


def test_an_iterator_that_cannot_be_copied_is_an_obstacle():
    assert "iterator" in snapshot_of(next, enumerate([1])).obstacle
