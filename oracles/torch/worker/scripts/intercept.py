"""Runs a script as its own main module, and hands each call of a compiled function to a listener.

Every spelling (torch.compile, Module.compile, torch._dynamo.optimize) ends by applying one of Dynamo's
contexts to a function, so that is the one place that is patched. The script gets the real objects.
"""

from __future__ import annotations

import ast
import contextlib
import enum
import functools
import inspect
import os
import sys
import traceback
import types
from typing import Any, Callable, Iterator, NamedTuple, Protocol, cast

import torch
from torch._dynamo import eval_frame

from ..channel import BadRequest
from .environment import apply_early_variables
from .snapshot import Invocation, is_users

_TORCH = os.path.dirname(torch.__file__) + os.sep
_ENTRY_POINTS = ("__init__.py", "_dynamo/eval_frame.py", "nn/modules/module.py", "compiler/__init__.py")
_ASSERTION_HOOK = "_diverge_assertion_failed"


class Compiled(NamedTuple):
    function: Callable[..., Any]
    options: dict[str, Any]  # the arguments of torch._dynamo.optimize


class Backward(NamedTuple):
    """A call of torch.autograd.backward or torch.autograd.grad."""

    roots: list[Any]
    cotangents: list[Any]  # None stands for ones
    inputs: list[Any] | None  # the only tensors whose gradients are wanted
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


class Interceptor:
    """Patches PyTorch for good: the process ends with the script."""

    def __init__(self, path: str, backend: str) -> None:
        self.path = path
        self.calls = 0
        self.phase = Phase.SCRIPT
        self.module = types.ModuleType("__main__")
        self._backend = backend
        self._options: dict[int, tuple[Any, dict[str, Any]]] = {}  # by context, which is kept alive

    @contextlib.contextmanager
    def entering(self, phase: Phase) -> Iterator[None]:
        before, self.phase = self.phase, phase
        try:
            yield
        finally:
            self.phase = before

    def bystanders(self) -> list[Any]:
        """The script's functions, any of which may be a hook or the body of a custom op."""
        values = list(vars(self.module).values())
        values += [getattr(v, "_init_fn", None) for v in values if type(v).__name__ == "CustomOpDef"]
        return [value for value in values if inspect.isfunction(value) and is_users(value.__code__)]

    def run(self, listener: Listener) -> Exception | None:
        """Returns the exception that ended the script. Raises BadRequest if nothing compiled was called."""
        code = self._load()
        self._patch_compile(listener)
        self._patch_backward(listener)
        self._patch_endings()
        sys.modules["__main__"], sys.argv = self.module, [self.path]
        sys.path.insert(0, os.path.dirname(os.path.abspath(self.path)))
        vars(self.module).update({"__file__": self.path, _ASSERTION_HOOK: self._assertion_failed})
        torch.manual_seed(0)
        try:
            exec(code, vars(self.module))
        except BaseException as error:
            if self.calls > 0:
                return error if isinstance(error, Exception) else None
            if not isinstance(error, SystemExit) or error.code:
                message = f"the script fails before it compiles anything: {_summary(error)}"
                raise BadRequest(f"{self._place(error)}: {message}") from None
        if self.calls == 0:
            raise BadRequest(f"{self.path}: the script compiles nothing: it calls no result of torch.compile")
        return None

    def describe_ending(self, error: Exception) -> str:
        return f"the script stopped at {self._place(error)} with {_summary(error)}"

    def _load(self) -> types.CodeType:
        try:
            with open(self.path, "rb") as file:
                tree = ast.parse(file.read(), self.path)
            apply_early_variables(tree)
            tree = ast.fix_missing_locations(_SoftAsserts().visit(tree))
            return compile(tree, self.path, "exec", dont_inherit=True)
        except OSError as error:
            raise BadRequest(f"{self.path}: cannot read it: {error.strerror}") from None
        except (SyntaxError, ValueError) as error:
            place = f"{self.path}:{getattr(error, 'lineno', None) or 1}:{getattr(error, 'offset', None) or 1}"
            raise BadRequest(f"{place}: not valid Python: {getattr(error, 'msg', error)}") from None

    def _place(self, error: BaseException) -> str:
        lines = [
            line
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_code.co_filename == self.path
        ]
        return f"{self.path}:{lines[-1]}" if lines else self.path

    def _patch_compile(self, listener: Listener) -> None:
        real_optimize, real_apply = torch._dynamo.optimize, eval_frame.OptimizeContext.__call__

        @functools.wraps(real_optimize)
        def optimize(backend: Any = "inductor", **options: Any) -> Any:
            if self._backend and _called_by_user():
                backend = self._backend
            context = real_optimize(backend, **options)
            self._options[id(context)] = (context, {**options, "backend": backend})
            return context

        def apply(context: Any, function: Any) -> Any:
            result = real_apply(context, function)
            if not inspect.isfunction(result) or getattr(context, "export", False) or not _called_by_user():
                return result
            _, options = self._options.get(id(context), (None, {}))
            return self._wrap(function, Compiled(result, options), listener)

        torch._dynamo.optimize, eval_frame.OptimizeContext.__call__ = optimize, apply

    def _wrap(self, function: Callable[..., Any], compiled: Compiled, listener: Listener) -> Any:
        @functools.wraps(compiled.function)
        def intercepted(*args: Any, **kwargs: Any) -> Any:
            if self.phase is not Phase.SCRIPT:
                return (function if self.phase is Phase.EAGER else compiled.function)(*args, **kwargs)
            self.calls += 1
            with self.entering(Phase.COMPILED):
                return listener.call(Invocation(function, args, kwargs), compiled)

        # Dynamo looks through the attributes that were copied, as long as they seem to be the wrapper's own.
        vars(intercepted)["_torchdynamo_wrapper_id"] = id(intercepted)
        eval_frame.skip_code(cast(types.FunctionType, intercepted).__code__)
        return intercepted

    def _patch_backward(self, listener: Listener) -> None:
        """At the engine's door, since Dynamo knows the public functions by their identity."""
        engine = torch.autograd.Variable._execution_engine

        def run_backward(*args: Any, **kwargs: Any) -> Any:
            if self.phase is not Phase.SCRIPT:
                return engine.run_backward(*args, **kwargs)
            roots, cotangents, _, _, inputs = args[:5]
            self.calls += compiles_autograd()
            run = functools.partial(engine.run_backward, *args, **kwargs)
            with self.entering(Phase.COMPILED):
                return listener.backward(Backward(list(roots), list(cotangents), list(inputs) or None, run))

        eval_frame.skip_code(run_backward.__code__)
        torch.autograd.Variable._execution_engine = _Engine()
        torch.autograd.Variable._execution_engine.run_backward = run_backward

    def _patch_endings(self) -> None:
        """Once something is compiled the verdict is ours, so the script's own checks do not end it."""
        real_assert_close = torch.testing.assert_close

        @functools.wraps(real_assert_close)
        def assert_close(*args: Any, **kwargs: Any) -> None:
            try:
                real_assert_close(*args, **kwargs)
            except AssertionError:
                if self.calls == 0 or self.phase is not Phase.SCRIPT:
                    raise

        process, real_exit = os.getpid(), os._exit
        torch.testing.assert_close = assert_close
        vars(os)["_exit"] = lambda code: (
            sys.exit(code)
            if os.getpid() == process and is_users(sys._getframe(1).f_code)
            else real_exit(code)
        )

    def _assertion_failed(self) -> bool:
        """Whether to carry on."""
        return self.calls > 0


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


def _summary(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(type(error), error)).strip().splitlines()[0]


def compiles_autograd() -> bool:
    module = sys.modules.get("torch._dynamo.compiled_autograd")
    return bool(getattr(module, "compiled_autograd_enabled", False))


def _called_by_user() -> bool:
    """PyTorch compiles for its own purposes too, as in an eager torch.cond."""
    frame: types.FrameType | None = sys._getframe(1)
    while frame is not None:
        file = frame.f_code.co_filename
        if file != __file__ and not (file.startswith(_TORCH) and file[len(_TORCH) :] in _ENTRY_POINTS):
            return not file.startswith(_TORCH)
        frame = frame.f_back
    return True
