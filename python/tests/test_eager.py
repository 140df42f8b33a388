"""The values of a function, for the generator and the minimizer."""

import pytest

from diverge.worker import eager

SOURCE = """
import torch

def fn(x0):
    t0 = x0
    while t0 < 3:
        t0 = t0 + STEP
    return t0

def run(f, step):
    with step("call", 0) as seen:
        seen.call([], [f(torch.zeros(()))])
"""


class Recorder(list):
    def send(self, *message):
        self.append(message)


@pytest.mark.parametrize(("step", "answers"), [("1", 1), ("0", 0)])
def test_a_loop_that_does_not_end_has_no_values(step, answers):
    program = {"source": SOURCE.replace("STEP", step), "library": step, "defines_ops": False, "settings": []}
    channel = Recorder()
    eager.inspect({"program": program, "names": ["x0", "t0"]}, channel)
    assert len(channel) == answers
