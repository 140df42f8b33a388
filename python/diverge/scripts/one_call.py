"""`diverge.check`: one call, on copies, with nothing of PyTorch's patched."""

from __future__ import annotations

import contextlib
import functools
import inspect
from typing import Any, Callable, Iterator

import torch
from torch._dynamo import eval_frame

from ..internals import lookup
from ..result import Result
from . import intercept, repro
from .compilers import fresh_caller
from .effects import output_tensors
from .intercept import Backward, Compiled, Phase, Phases
from .reporter import graphs_compiled
from .session import Session
from .snapshot import Invocation, Snapshot


class _Stances(Phases):
    """Keeps whatever is compiled inside the function from running compiled on the eager side."""

    @contextlib.contextmanager
    def entering(self, phase: Phase) -> Iterator[None]:
        stance = lookup("set_stance", "compiler") or contextlib.nullcontext
        with super().entering(phase), stance("force_eager" if phase is Phase.EAGER else "default"):
            yield


def check_call(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Result:
    if not callable(function):
        raise TypeError(f"diverge.check takes a function or a module, and not a {type(function).__name__}")
    original, compiled = _both_ways(function)
    session = Session(_Stances())
    if compiled.function is not function:
        session.reporter.graphs_before = graphs_compiled()
    with contextlib.closing(session), intercept.standing_aside():
        snapshot = Snapshot(Invocation(original, args, kwargs), [])
        with snapshot.rehearsal() as rehearsal:
            result = None
            # The judge has heard of whatever the call raises.
            with contextlib.suppress(Exception):
                result = session.checker.call(rehearsal.invocation, compiled)
            with session.reporter.carrying_on():
                _differentiate(session, list(output_tensors(result, snapshot).values()), rehearsal.leaves)
        return session.result()


def _differentiate(session: Session, results: list[Any], inputs: list[Any]) -> None:
    roots = [tensor for tensor in results if tensor.requires_grad]
    leaves = list({id(leaf): leaf for leaf in inputs if leaf is not None}.values())
    if not roots or not leaves:
        return
    cotangents = list(map(repro.cotangent, roots))
    run = functools.partial(torch.autograd.grad, roots, leaves, cotangents, allow_unused=True)
    with torch.autocast(roots[0].device.type, enabled=False), contextlib.suppress(Exception):
        session.checker.backward(Backward(roots, cotangents, leaves, False, run))


def _both_ways(function: Any) -> tuple[Any, Compiled]:
    if isinstance(function, eval_frame.OptimizedModule):
        # The wrapper may have hooks of its own, and a stance then keeps it from compiling.
        has_hooks = function._forward_hooks or function._forward_pre_hooks
        original = function if has_hooks and lookup("set_stance", "compiler") else function._orig_mod
        context = function.dynamo_ctx
    else:
        inner = getattr(function, "_compiled_call_impl", None) or function
        context = _context_of(inner)
        is_wrapper = context is not None and inner is function and not inspect.ismethod(function)
        original = eval_frame.innermost_fn(function) if is_wrapper else function
    if context is None:
        function = torch.compile(fresh_caller(function))
        context = _context_of(function)
    backend = getattr(context, "callback", "inductor")
    while inner := getattr(backend, "_torchdynamo_orig_backend", None) or getattr(
        backend, "_torchdynamo_orig_callable", None
    ):
        backend = inner
    options = {"backend": backend, "dynamic": getattr(context, "_dynamic", None)}
    return original, Compiled(function, options)


def _context_of(function: Any) -> Any:
    """The Dynamo context that has made this function, if one has."""
    function = getattr(function, "__func__", function)
    while hasattr(function, "_torchdynamo_orig_callable") and inspect.isfunction(function):
        for value in inspect.getclosurevars(function).nonlocals.values():
            if isinstance(value, eval_frame.OptimizeContext):
                return value
        function = getattr(function, "__wrapped__", None)
    return None
