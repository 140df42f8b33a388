"""Backends that are wrong in known ways, so that tests do not depend on the bugs of a PyTorch release."""

import ctypes
import os
import sys
import time

import sympy
import torch
from torch._dynamo import register_backend


def faulty(run):
    """Registers `run(graph, *args)`, which takes the place of the compiled graph, under its own name."""
    register_backend(lambda graph, _: lambda *args: run(graph, *args), name=run.__name__)


@faulty
def wrong_value(graph, *args):
    return [out + 1 for out in graph(*args)]


@faulty
def wrong_grad(graph, *args):
    return [2 * out - out.detach() for out in graph(*args)]


@faulty
def wrong_mutation(graph, *args):
    return graph(*(arg.clone() for arg in args))


@faulty
def wrong_shape(graph, *args):
    return [out[None] for out in graph(*args)]


@faulty
def wrong_dtype(graph, *args):
    return [out.double() for out in graph(*args)]


@faulty
def wrong_aliasing(graph, *args):
    return [out.clone() for out in graph(*args)]


@faulty
def swallows_errors(graph, *args):
    return graph(*(arg.clamp(0, 1) for arg in args))


@faulty
def raises(graph, *args):
    raise RuntimeError("planted error")


@faulty
def segfaults(graph, *args):
    ctypes.string_at(0)


@faulty
def aborts(graph, *args):
    os.abort()


@faulty
def spins(graph, *args):
    while True:
        pass


@faulty
def sleeps(graph, *args):
    time.sleep(1000)


@faulty
def factors(graph, *args):
    sympy.factorint((2**521 - 1) * (2**607 - 1))


@faulty
def breaks_the_worker(graph, *args):
    sys.modules["diverge.worker.coverage"].take_new = None
    return graph(*args)


@register_backend
def stale(graph, _):
    """Remembers its first result."""
    results = []

    def run(*args):
        results.append(graph(*args))
        return [out.clone() for out in results[0]]

    return run


@torch.library.custom_op("faulty::dies", mutates_args=())
def dies(x: torch.Tensor) -> torch.Tensor:
    os.abort()
