"""The `op` blocks of a program: a script's custom ops and autograd.Functions, traced on their first call."""

from __future__ import annotations

import contextlib
import inspect
import json
from typing import Any, Callable, Iterator, Sequence

import torch

from .. import spelling
from ..op_call import map_leaves, tensors_in
from ..spelling import Inexpressible
from . import paths
from .catalog import Catalog, Spelled
from .scalars import untraced
from .tracer import Tracer

Function = Callable[..., Any]


class Registry:
    """The Python functions that a script registers for its ops. Patches torch.library for good."""

    def __init__(self) -> None:
        self.kernels: dict[tuple[str, str], Function] = {}  # by op and role
        real_impl = torch.library.Library.impl

        def impl(library: Any, op_name: Any, fn: Function, dispatch_key: str = "", **options: Any) -> Any:
            if isinstance(op_name, str):
                role = {"Meta": "shape", "Autograd": "autograd"}.get(
                    dispatch_key or library.dispatch_key, "body"
                )
                self.kernels[f"{library.ns}::{op_name.rpartition('::')[2]}", role] = fn
            return real_impl(library, op_name, fn, dispatch_key, **options)

        torch.library.Library.impl = impl

    def find(self, name: str) -> tuple[str, dict[str, Any]]:
        """How the op is registered, and its functions by role."""
        custom_ops = getattr(getattr(getattr(torch, "_library", None), "custom_ops", None), "OPDEFS", {})
        if name in custom_ops:
            made = custom_ops[name]
            roles = {"body": made._init_fn, "shape": made._abstract_fn}
            return "custom_op", {**roles, "backward": made._backward_fn, "setup": made._setup_context_fn}
        found = {role: self.kernels.get((name, role)) for role in ("body", "shape")}
        if (name, "autograd") in self.kernels:
            generated = _captured(self.kernels[name, "autograd"], "Generated")
            info = _captured(getattr(generated, "backward", None), "info")
            if info is None:
                raise Inexpressible(f"the Autograd kernel of {name}")
            found.update(backward=info._backward_fn, setup=info._setup_context_fn)
        if found["shape"] is not None and not _is_outside_torch(found["shape"]):
            found["shape"] = _captured(found["shape"], "fake_impl_holder", "abstract_impl_holder")
            found["shape"] = getattr(getattr(found["shape"], "kernel", None), "func", None)
        return "library", found


def _captured(function: Any, *names: str) -> Any:
    variables = inspect.getclosurevars(function).nonlocals if inspect.isfunction(function) else {}
    return next((variables[name] for name in names if name in variables), None)


def _is_outside_torch(function: Any) -> bool:
    return not getattr(function, "__globals__", {}).get("__name__", "").startswith("torch.")


class _Context:
    """Stands for the `ctx` of a backward. What is stored on it is traced like any other value."""

    def __init__(self, inputs: int) -> None:
        self.needs_input_grad = (True,) * inputs
        self.saved_tensors: tuple[Any, ...] = ()

    def save_for_backward(self, *tensors: Any) -> None:
        self.saved_tensors = tensors

    def __getattr__(self, name: str) -> Any:
        raise Inexpressible(f"ctx.{name}")


class Definitions:
    def __init__(self, catalog: Catalog, registry: Registry) -> None:
        self.blocks: dict[str, list[str]] = {}  # by name
        self._catalog, self._registry = catalog, registry

    def define_operator(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> str | None:
        schema = (op if isinstance(op, torch._ops.OpOverload) else getattr(op, op.overloads()[0]))._schema
        name = schema.name.partition("::")[2]
        registration, roles = self._registry.find(schema.name)
        if roles["body"] is None:
            return None
        if name not in self.blocks:
            given = {**dict(zip((p.name for p in schema.arguments), args)), **kwargs}
            values = [untraced(given.get(p.name, p.default_value)) for p in schema.arguments]
            keywords = [p.name for p in schema.arguments if p.kwarg_only]
            lines = self._operator_functions(roles, values, keywords, len(schema.returns))
            self.blocks[name] = spelling.block(
                f"op {registration} {json.dumps(str(schema).partition('::')[2])}", lines
            )
        return f"custom.{name}"

    @contextlib.contextmanager
    def following_functions(self, tracer: Tracer) -> Iterator[None]:
        """autograd.Function.apply does not reach a function mode, so it is patched meanwhile."""
        real_apply = vars(torch.autograd.Function)["apply"]

        def apply(cls: Any, *args: Any) -> Any:
            def run() -> Any:
                return real_apply.__get__(None, cls)(*untraced(args))

            if not tracer.is_recording():
                return run()
            spelling.literal(args, tracer.name_of)
            with tracer.paused():
                name = self._define_function(cls, untraced(args))
            return tracer.record_call(Spelled(f"custom.{name}", list(args), {}), run)

        torch.autograd.Function.apply = classmethod(apply)
        try:
            yield
        finally:
            torch.autograd.Function.apply = real_apply

    def _operator_functions(
        self, roles: dict[str, Any], values: list[Any], keywords: list[str], returns: int
    ) -> list[str]:
        positional = len(values) - len(keywords)

        def calling(function: Function) -> Function:
            return lambda *args: function(*args[:positional], **dict(zip(keywords, args[positional:])))

        lines, output = self._trace("body", calling(roles["body"]), values)
        if roles["shape"] is not None:
            lines += self._trace("shape", calling(roles["shape"]), values)[0]
        if roles.get("backward") is None:
            return lines

        def backward(*args: Any) -> Any:
            inputs, context = args[: len(values)], _Context(positional)
            if roles["setup"] is not None:
                extra = {"keyword_only_inputs": dict(zip(keywords, inputs[positional:]))} if keywords else {}
                roles["setup"](
                    ctx=context, inputs=inputs[:positional], output=calling(roles["body"])(*inputs), **extra
                )
            return (*_as_tuple(roles["backward"](context, *args[len(values) :])), *[None] * len(keywords))

        return lines + self._trace("backward", backward, [*values, *(output if returns > 1 else [output])])[0]

    def _define_function(self, cls: Any, values: Sequence[Any]) -> str:
        name = str(cls.__name__).lstrip("_").lower()
        if name in self.blocks:
            return name

        def forward(context: _Context, args: Sequence[Any]) -> Any:
            if not _overrides_setup(cls):
                return cls.forward(context, *args)
            output = cls.forward(*args)
            cls.setup_context(context, args, output)
            return output

        def backward(*args: Any) -> Any:
            context = _Context(len(values))
            forward(context, args[: len(values)])
            return cls.backward(context, *args[len(values) :])

        lines, output = self._trace("body", lambda *args: forward(_Context(len(args)), args), values)
        lines += self._trace("backward", backward, [*values, *_as_tuple(output)])[0]
        parameters = ", ".join(f"{_schema_type(value)} arg{i}" for i, value in enumerate(values))
        results = ", ".join(_schema_type(value) for value in _as_tuple(output))
        self.blocks[name] = spelling.block(
            f'op autograd_function "{name}({parameters}) -> ({results})"', lines
        )
        return name

    def _trace(self, role: str, function: Function, values: Sequence[Any]) -> tuple[list[str], Any]:
        """The function's block, and what it returned. It runs on copies."""
        copies = map_leaves(lambda v: v.detach().clone() if isinstance(v, torch.Tensor) else v, values)
        names = [f"x{i}" for i in range(len(copies))]
        with torch.no_grad():
            tracer = Tracer(self._catalog, self)
            tracer.keeps_unused = False
            args = [tracer.bind(copy, name) for copy, name in zip(copies, names)]
            try:
                with tracer:
                    output = function(*args)
            except Exception as error:
                raise Inexpressible(
                    f"the {role} of a custom op, which raises {type(error).__name__} by itself"
                ) from None
        results = _as_tuple(output) if role == "backward" else list(tensors_in(output))
        body = paths.merge([tracer.finish(results)])
        return spelling.block(f"{role}({', '.join(names)})", body.text()), output


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _overrides_setup(cls: Any) -> bool:
    return cls.setup_context is not torch.autograd.Function.setup_context


def _schema_type(value: Any) -> str:
    for kind, name in (
        (torch.Tensor, "Tensor"),
        (bool, "bool"),
        (int, "SymInt"),
        (float, "float"),
        (str, "str"),
    ):
        if isinstance(value, kind):
            return name
    if value is None:
        return "Tensor?"
    raise Inexpressible(f"an autograd.Function that takes or returns a {type(value).__name__}")
