"""Runs a script as its own main module, and hands each call of a compiled function to a listener.

Every spelling (torch.compile, Module.compile, torch._dynamo.optimize) ends by applying one of Dynamo's
contexts to a function, so that is the one place that is patched. The script gets the real objects.
"""

from __future__ import annotations

import ast
import atexit
import contextlib
import enum
import functools
import importlib
import inspect
import mmap
import os
import runpy
import sys
import threading
import traceback
import types
from typing import Any, Callable, Iterator, NamedTuple, Protocol, cast

import torch
from torch._dynamo import eval_frame

from .. import patches
from ..channel import BadRequest, Json
from . import source
from .environment import apply_early_variables
from .ownership import is_users
from .snapshot import Invocation

_TORCH = os.path.dirname(torch.__file__) + os.sep
_OURS = os.path.dirname(__file__) + os.sep
_ENTRY_POINTS = ("__init__.py", "_dynamo/eval_frame.py", "nn/modules/module.py", "compiler/__init__.py")
_ASSERTION_HOOK = "_diverge_assertion_failed"
_LINES_SHOWN = 20
_LONGEST_MESSAGE = 4000


class Compiled(NamedTuple):
    function: Callable[..., Any]
    options: dict[str, Any]  # the arguments of torch._dynamo.optimize


class Backward(NamedTuple):
    """A call of torch.autograd.backward or torch.autograd.grad."""

    roots: list[Any]
    cotangents: list[Any]  # None stands for ones
    inputs: list[Any] | None  # the only tensors whose gradients are wanted
    retains: bool  # the graph, for another pass
    run: Callable[[], Any]


class Listener(Protocol):
    def call(self, eager: Invocation, compiled: Compiled) -> Any:
        """Returns to the script, or raises to it."""

    def backward(self, backward: Backward) -> Any:
        """Returns what `backward.run()` does."""


class Phase(enum.Enum):
    SCRIPT = "calls go to the listener"
    EAGER = "compiled functions run as they were written"
    COMPILED = "compiled functions run compiled"
    BACKWARD = "the same inside a backward pass, where nobody judges them"


class Phases:
    """Whose code each thread is running."""

    def __init__(self) -> None:
        self._thread = threading.local()

    @property
    def phase(self) -> Phase:
        """Of this thread."""
        phase: Phase = getattr(self._thread, "phase", Phase.SCRIPT)
        return phase

    @contextlib.contextmanager
    def entering(self, phase: Phase) -> Iterator[None]:
        before, self._thread.phase = self.phase, phase
        try:
            yield
        finally:
            self._thread.phase = before

    def bystanders(self) -> list[Any]:
        """The script's functions, any of which may be a hook or the body of a custom op."""
        values = list(vars(sys.modules["__main__"]).values())
        values += [getattr(v, "_init_fn", None) for v in values if type(v).__name__ == "CustomOpDef"]
        return [value for value in values if inspect.isfunction(value) and is_users(value.__code__)]


class Interceptor(Phases):
    """Patches PyTorch for good: the process ends with the script."""

    def __init__(self, path: str, backend: str, script: Json | None = None) -> None:
        """`script` is as ScriptCommand in oracles/torch/script.h."""
        super().__init__()
        self.path = path
        self.backend = backend
        self.calls = 0
        self.module = types.ModuleType("__main__")
        self.listener: Listener | None = None
        self.complaint = ""  # the first exception or failed check of the script's
        self._script = script or {}
        self._process = os.getpid()
        self._exited_at_once = False
        self._child_called = mmap.mmap(-1, 1)  # shared with forks
        self._missed: list[str] = []

    def take_missed(self) -> list[str]:
        """Why the listener has not heard of some calls."""
        missed, self._missed = self._missed, []
        missed += ["a child process makes compiled calls"] * self._child_called[0]
        self._child_called[0] = 0
        return missed

    def is_listening(self) -> bool:
        return self.listener is not None and self.phase is Phase.SCRIPT and os.getpid() == self._process

    def install(self) -> None:
        patches.install("script")
        for patch in ("compiled calls", "backward passes"):
            if problem := patches.problem(patch):
                raise RuntimeError(f"{patch} cannot be intercepted: {problem}")
        _active[:] = [self]

    def run(self, listener: Listener) -> BaseException | None:
        """Returns the exception that ended the script. Raises BadRequest if nothing compiled was called."""
        main = self._load_module() if self._script.get("is_module") else self._load()
        self.install()
        self.listener = listener
        self._patch_endings()
        sys.modules["__main__"], sys.argv = self.module, [self.path, *self._script.get("arguments", [])]
        torch.manual_seed(0)
        error = self._execute(main)
        if self.calls > 0 or self._child_called[0] or self._missed:
            return error
        if error is not None:
            raise BadRequest(
                f"{self._place(error)}: the script fails before it compiles anything: {_words(error)}"
            ) from error
        raise BadRequest(f"{self.path}: the script compiles nothing: it calls no result of torch.compile")

    def describe_ending(self, error: BaseException) -> str:
        words = _words(error) if isinstance(error, SystemExit) else _words(error).partition("\n")[0]
        return f"the script stopped at {self._place(error)} with {words}"

    def call(self, eager: Invocation, compiled: Compiled) -> Any:
        if os.getpid() != self._process:
            self._child_called[0] = 1
        elif self.phase is Phase.SCRIPT and self.listener is not None:
            self.calls += 1
            with self.entering(Phase.COMPILED):
                return self.listener.call(eager, compiled)
        elif self.phase is Phase.BACKWARD:
            if not _recomputes_saved_tensors():
                self._missed.append("a backward pass makes a compiled call, as reentrant checkpointing does")
            with self.entering(Phase.COMPILED):
                return eager._replace(function=compiled.function).run()
        return (eager if self.phase is Phase.EAGER else eager._replace(function=compiled.function)).run()

    def backward(self, backward: Backward) -> Any:
        if os.getpid() != self._process or self.listener is None:
            return backward.run()
        self.calls += compiles_autograd()

        def run() -> Any:
            with self.entering(Phase.BACKWARD if self.phase is Phase.COMPILED else self.phase):
                return backward.run()

        with self.entering(Phase.COMPILED):
            return self.listener.backward(backward if compiles_autograd() else backward._replace(run=run))

    def _load(self) -> Callable[[], Any]:
        tree = source.parse(self.path, self._script.get("text"))
        apply_early_variables(tree)
        has_tests = source.has_tests(tree)
        try:
            tree = ast.fix_missing_locations(_SoftAsserts().visit(tree))
            code = compile(tree, self.path, "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            raise source.refusal(self.path, error) from None
        sys.path.insert(0, os.path.dirname(os.path.abspath(self.path)))
        vars(self.module).update({"__file__": self.path, _ASSERTION_HOOK: self._assertion_failed})

        def main() -> None:
            exec(code, vars(self.module))
            if has_tests and self.calls == 0:
                sys.exit(importlib.import_module("pytest").main([*sys.argv, "-p", "no:cacheprovider"]))

        return main

    def _load_module(self) -> Callable[[], Any]:
        sys.path.insert(0, os.getcwd())
        return functools.partial(runpy.run_module, self.path, run_name="__main__", alter_sys=True)

    def _execute(self, main: Callable[[], Any]) -> BaseException | None:
        """Like the interpreter, this waits for the script's threads and runs its exit functions."""
        atexit._clear()
        ending = None
        try:
            main()
        except BaseException as error:
            ending = error if not isinstance(error, SystemExit) or error.code else None
        if os.getpid() != self._process:
            os._exit(0)
        if not self._exited_at_once:
            vars(threading)["_shutdown"]()
            atexit._run_exitfuncs()
        self.complaint = self.complaint or (type(ending).__name__ if ending else "")
        return ending

    def _place(self, error: BaseException) -> str:
        lines = [
            line
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_code.co_filename == self.path
        ]
        return f"{self.path}:{lines[-1]}" if lines else self.path

    def _patch_endings(self) -> None:
        """Once something is compiled the verdict is ours, so the script's own checks do not end it."""
        real_assert_close, real_exit = torch.testing.assert_close, os._exit

        @functools.wraps(real_assert_close)
        def assert_close(*args: Any, **kwargs: Any) -> None:
            try:
                real_assert_close(*args, **kwargs)
            except AssertionError:
                if self.calls == 0 or self.phase is not Phase.SCRIPT:
                    raise
                self._assertion_failed()

        def exit_at_once(code: int) -> None:
            if os.getpid() != self._process or not is_users(sys._getframe(1).f_code):
                real_exit(code)
            self._exited_at_once = True
            sys.exit(code)

        torch.testing.assert_close, vars(os)["_exit"] = assert_close, exit_at_once

    def _assertion_failed(self) -> bool:
        """Whether to carry on."""
        self.complaint = self.complaint or "AssertionError"
        return self.calls > 0


# The interceptor of the script that is running, if one is.
_active: list[Interceptor] = []


@contextlib.contextmanager
def standing_aside() -> Iterator[None]:
    """For `diverge.check` inside a script or a suite that is itself being checked."""
    with _active[0].entering(Phase.COMPILED) if _active else contextlib.nullcontext():
        yield


def patch_compile(name: str) -> None:
    real_optimize, real_apply = torch._dynamo.optimize, eval_frame.OptimizeContext.__call__
    options_of: dict[int, tuple[Any, dict[str, Any]]] = {}  # by context, which is kept alive

    @functools.wraps(real_optimize)
    def optimize(backend: Any = "inductor", **options: Any) -> Any:
        if _active and _active[0].backend and _called_by_user():
            backend = _active[0].backend
        context = real_optimize(backend, **options)
        options_of[id(context)] = (context, {**options, "backend": backend})
        return context

    def apply(context: Any, function: Any) -> Any:
        result = real_apply(context, function)
        if not inspect.isfunction(result) or getattr(context, "export", False):
            return result
        patches.note_use(name)
        if not _active or not _called_by_user():
            return result
        return _wrap(function, Compiled(result, options_of.get(id(context), (None, {}))[1]))

    torch._dynamo.optimize, eval_frame.OptimizeContext.__call__ = optimize, apply
    eval_frame.skip_code(vars(Phases)["phase"].fget.__code__)


def probe_compile() -> None:
    torch._dynamo.optimize("eager")(lambda: None)


def _wrap(function: Callable[..., Any], compiled: Compiled) -> Any:
    @functools.wraps(compiled.function)
    def intercepted(*args: Any, **kwargs: Any) -> Any:
        if _active[0].phase is Phase.COMPILED:
            return compiled.function(*args, **kwargs)
        return _active[0].call(Invocation(function, args, kwargs), compiled)

    # Dynamo looks through the attributes that were copied, as long as they seem to be the wrapper's own.
    vars(intercepted)["_torchdynamo_wrapper_id"] = id(intercepted)
    eval_frame.skip_code(cast(types.FunctionType, intercepted).__code__)
    return intercepted


def patch_backward(name: str) -> None:
    """At the engine's door, since Dynamo knows the public functions by their identity."""
    engine = torch.autograd.Variable._execution_engine

    def run_backward(*args: Any, **kwargs: Any) -> Any:
        roots, cotangents, retains, _, inputs = args[:5]
        if not _active:  # the probe, which must not start the engine's threads
            return patches.note_use(name)
        if _active[0].phase is not Phase.SCRIPT:
            return engine.run_backward(*args, **kwargs)
        run = functools.partial(engine.run_backward, *args, **kwargs)
        return _active[0].backward(
            Backward(list(roots), list(cotangents), list(inputs) or None, retains, run)
        )

    eval_frame.skip_code(run_backward.__code__)
    torch.autograd.Variable._execution_engine = _Engine()
    torch.autograd.Variable._execution_engine.run_backward = run_backward


def probe_backward() -> None:
    torch.zeros((), requires_grad=True).backward()


class _Engine(torch._C._ImperativeEngine):  # type: ignore[misc]
    """Takes attributes, unlike its base class."""


class _SoftAsserts(ast.NodeTransformer):
    """Rewrites `assert x` to `assert x or hook()`, outside functions, where no compiler will see it."""

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        hook = ast.Call(ast.Name(_ASSERTION_HOOK, ast.Load()), [], [])
        node.test = ast.BoolOp(ast.Or(), [node.test, hook])
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return node


def _words(error: BaseException) -> str:
    """The script's own message. One that exits with a number has printed it."""
    words = "".join(traceback.format_exception_only(type(error), error)).strip()
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        with open("/proc/self/fd/2", errors="replace") as log:
            words = "\n".join([f"exit status {error.code}", *log.read().splitlines()[-_LINES_SHOWN:]])
    return words[:_LONGEST_MESSAGE]


def compiles_autograd() -> bool:
    module = sys.modules.get("torch._dynamo.compiled_autograd")
    return bool(getattr(module, "compiled_autograd_enabled", False))


def _recomputes_saved_tensors() -> bool:
    """Such a call repeats one that has been judged, and the gradients go through the first."""
    places = (
        (frame.f_globals.get("__name__"), frame.f_code.co_name) for frame, _ in traceback.walk_stack(None)
    )
    return ("torch.utils.checkpoint", "unpack_hook") in places


def _called_by_user() -> bool:
    """PyTorch compiles for its own purposes too, as in an eager torch.cond, and so do we."""
    frame: types.FrameType | None = sys._getframe(1)
    while frame is not None:
        file = frame.f_code.co_filename
        if file != __file__ and not (file.startswith(_TORCH) and file[len(_TORCH) :] in _ENTRY_POINTS):
            return not file.startswith((_TORCH, _OURS))
        frame = frame.f_back
    return True
