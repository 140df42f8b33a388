"""Follows a module through torch.export, AOTInductor and torch.onnx.export, also by way of files, so that
each call of what comes out is judged against the module."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib
import importlib.util
import io
import os
import traceback
import weakref
from typing import Any, Callable

import torch
from torch.utils import _pytree as pytree

from .. import failures
from .artifacts import Artifact, Origin, exporting
from .deployed import leaves
from .effects import Side
from .intercept import Interceptor, Phase
from .reporter import Reporter, Unchecked
from .snapshot import Invocation
from .steps import Step

ONNX_PACKAGES = ("onnx", "onnxscript", "onnxruntime")
_STRANGER = "the deployed model was changed or made elsewhere, so there is no module to hold it to"


class Exporters:
    """Only public functions are replaced."""

    def __init__(self, interceptor: Interceptor, reporter: Callable[[], Reporter]) -> None:
        self._reporter = reporter
        self._interceptor = interceptor
        self._programs: weakref.WeakKeyDictionary[Any, tuple[Origin, str]] = weakref.WeakKeyDictionary()
        self._files: dict[str, Origin] = {}  # by their contents
        self._sessions: weakref.WeakKeyDictionary[Any, Artifact] = weakref.WeakKeyDictionary()
        self._follows_onnx = False
        inductor = importlib.import_module("torch._inductor")
        for owner, name, handler in (
            (torch.export, "export", self._export),
            (torch.export, "export_for_training", self._export),
            (torch.export, "save", self._save),
            (torch.export, "load", self._load),
            (torch.export.ExportedProgram, "run_decompositions", self._decompose),
            (torch.export.ExportedProgram, "module", self._module),
            (inductor, "aoti_compile_and_package", self._package),
            (inductor, "aoti_load_package", self._load_package),
            (torch.onnx, "export", self._convert),
        ):
            if hasattr(owner, name):
                self._replace(owner, name, handler)

    def _replace(self, owner: Any, name: str, handler: Callable[..., Any]) -> None:
        """The handler gets the reporter and the real function before the script's arguments."""
        real = getattr(owner, name)

        @functools.wraps(real)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling() or not self._interceptor.is_listening():
                return real(*args, **kwargs)
            with self._interceptor.entering(Phase.COMPILED):
                return handler(self._reporter(), real, *args, **kwargs)

        setattr(owner, name, replacement)

    def _export(
        self, reporter: Reporter, real: Any, mod: Any, args: Any, kwargs: Any = None, **options: Any
    ) -> Any:
        self._interceptor.calls += 1
        with exporting(reporter, Invocation(mod, args, dict(kwargs or {}))) as origin:
            program = real(mod, args, kwargs, **options)
        return self._adopt(reporter, program, origin[0]) if origin else program

    def _decompose(self, reporter: Reporter, real: Any, program: Any, *args: Any, **kwargs: Any) -> Any:
        origin, result = self._origin(program), real(program, *args, **kwargs)
        return self._adopt(reporter, result, origin) if origin else result

    def _save(self, _: Reporter, real: Any, ep: Any, f: Any, *args: Any, **kwargs: Any) -> None:
        origin = self._origin(ep)
        real(ep, f, *args, **kwargs)
        self._file(f, origin)

    def _load(self, reporter: Reporter, real: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
        origin, program = self._files.get(_digest(f)), real(f, *args, **kwargs)
        return self._adopt(reporter, program, origin) if origin else program

    def _module(self, _: Reporter, real: Any, program: Any, *args: Any, **kwargs: Any) -> Any:
        origin, module = self._origin(program), real(program, *args, **kwargs)
        # Each graph module has a class of its own, whose __call__ is made anew when its graph is changed.
        getattr(module, "real_recompile", lambda: None)()
        self._watch(type(module), origin and Artifact(origin, "export", self._reporter, module))
        self._replace(type(module), "recompile", self._recompile)
        return module

    def _recompile(self, _: Reporter, real: Any, module: Any) -> Any:
        code = real(module)
        getattr(module, "real_recompile", lambda: None)()
        self._watch(type(module), None)
        return code

    def _package(
        self, reporter: Reporter, real: Any, exported_program: Any, *args: Any, **kwargs: Any
    ) -> Any:
        origin = self._origin(exported_program)
        origin = origin and origin.built_in()
        try:
            path = real(exported_program, *args, **kwargs)
        except Exception as error:
            with reporter.carrying_on(), reporter.rehearsing():
                if traceback.extract_tb(error.__traceback__)[-1].name == real.__name__:
                    raise Unchecked(f"AOTInductor refuses its arguments: {error}") from None
                if origin is not None:
                    reporter.submit(Step(Side([]), Side([], failures.describe(error, compiled=True))))
            raise
        self._file(path, origin)
        if origin is not None and not isinstance(path, io.IOBase):
            load = functools.partial(torch._inductor.aoti_load_package, path)
            Artifact(origin, "aoti", self._reporter).try_example(load)
        return path

    def _load_package(self, _: Reporter, real: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        origin, loaded = self._files.get(_digest(path)), real(path, *args, **kwargs)
        self._watch_instance(loaded, origin and Artifact(origin, "aoti", self._reporter))
        return loaded

    def _convert(
        self, reporter: Reporter, real: Any, model: Any, args: Any = (), f: Any = None, **options: Any
    ) -> Any:
        self._interceptor.calls += 1
        self._require_onnx(reporter)
        positional = tuple(args) if isinstance(args, (tuple, list)) else (args,)
        example = Invocation(model, positional, dict(options.get("kwargs") or {}))
        is_program = isinstance(model, torch.export.ExportedProgram)
        known = self._origin(model) if is_program else None
        with exporting(reporter, known.snapshot.invocation if known else example) as origins:
            program = real(model, args, f, **options)
        origin = (known and known.built_in()) if is_program else next(iter(origins), None)
        if origin is None or (program is None and any(part.training for part in origin.snapshot.modules)):
            # The older exporter, which returns nothing, converts a model as it would be after eval().
            reporter.unchecked.append(_STRANGER if origin is None else "the model is traced in training mode")
            return program
        origin = origin._replace(program=getattr(program, "exported_program", None))
        self._file(f, origin)
        artifact = Artifact(origin, "onnxruntime", self._reporter)
        artifact.try_example(lambda: functools.partial(_run_file, f) if program is None else program)
        if program is not None:
            self._watch_instance(program, artifact)
            self._replace(type(program), "save", functools.partial(self._save_onnx, origin))
        return program

    def _save_onnx(
        self, origin: Origin, _: Reporter, real: Any, program: Any, destination: Any, **options: Any
    ) -> None:
        real(program, destination, **options)
        self._file(destination, origin)

    def _run_session(
        self,
        reporter: Reporter,
        real: Any,
        session: Any,
        output_names: Any,
        input_feed: Any,
        *rest: Any,
        **options: Any,
    ) -> Any:
        run = functools.partial(real, session, output_names, input_feed, *rest, **options)
        source = getattr(session, "_model_path", None) or io.BytesIO(
            getattr(session, "_model_bytes", None) or b""
        )
        origin = self._files.get(_digest(source)) if hasattr(session, "get_inputs") else None
        if origin is None:
            reporter.unchecked.append(_STRANGER)
            return run()
        example, structure = pytree.tree_flatten(origin.snapshot.invocation[1:])
        fed = [input_feed.get(each.name) for each in session.get_inputs()]
        if len(fed) != sum(isinstance(leaf, torch.Tensor) for leaf in example) or not all(
            hasattr(each, "dtype") for each in fed
        ):
            reporter.unchecked.append(
                "the inputs of the ONNX model are not the module's tensors, one for one"
            )
            return run()
        values = [torch.tensor(fed.pop(0)) if isinstance(leaf, torch.Tensor) else leaf for leaf in example]
        artifact = self._sessions.setdefault(session, Artifact(origin, "onnxruntime", self._reporter))
        every = artifact.call(
            Invocation(
                lambda *_, **__: real(session, None, input_feed, *rest, **options),
                *pytree.tree_unflatten(values, structure),
            )
        )
        return run() if output_names else every

    def _require_onnx(self, reporter: Reporter) -> None:
        if missing := [name for name in ONNX_PACKAGES if importlib.util.find_spec(name) is None]:
            reporter.channel.send({"missing": missing})
            reporter.channel.receive()
        if not self._follows_onnx:
            self._follows_onnx = True
            self._replace(importlib.import_module("onnxruntime").InferenceSession, "run", self._run_session)

    def _adopt(self, reporter: Reporter, program: Any, origin: Origin) -> Any:
        self._programs[program] = origin._replace(program=None), str(program.graph)
        with reporter.carrying_on():
            module = program.module()
            Artifact(origin, "export", self._reporter, module).try_example(lambda: module)
        return program

    def _origin(self, program: Any) -> Origin | None:
        """None once the script has changed its graph."""
        origin, graph = self._programs.get(program, (None, ""))
        return origin._replace(program=program) if origin and graph == str(program.graph) else None

    def _file(self, file: Any, origin: Origin | None) -> None:
        if origin is not None and (digest := _digest(file)):
            self._files[digest] = origin

    def _watch_instance(self, instance: Any, artifact: Artifact | None) -> None:
        instance.__class__ = type(type(instance).__name__, (type(instance),), {})
        self._watch(type(instance), artifact)

    def _watch(self, cls: type, artifact: Artifact | None) -> None:
        def call(reporter: Reporter, real: Any, instance: Any, /, *args: Any, **kwargs: Any) -> Any:
            if artifact is None:
                reporter.unchecked.append(_STRANGER)
                return real(instance, *args, **kwargs)
            return artifact.call(Invocation(functools.partial(real, instance), args, kwargs))

        self._replace(cls, "__call__", call)


def _run_file(file: Any, *args: Any, **kwargs: Any) -> Any:
    model = file.getvalue() if isinstance(file, io.BytesIO) else os.fspath(file)
    session = importlib.import_module("onnxruntime").InferenceSession(
        model, providers=["CPUExecutionProvider"]
    )
    tensors = [
        leaf.detach().cpu().numpy() for leaf in leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)
    ]
    names = [each.name for each in session.get_inputs()]
    if len(names) != len(tensors):
        raise NotImplementedError(
            "NOT_IMPLEMENTED: the ONNX model's inputs are not the module's tensors, one for one"
        )
    return session.run(None, dict(zip(names, tensors)))


def _digest(file: Any) -> str:
    """Empty if it cannot be read again."""
    if isinstance(file, io.BytesIO):
        return hashlib.sha256(file.getvalue()).hexdigest()
    digest = hashlib.sha256()
    with contextlib.suppress(OSError, TypeError), open(os.fspath(file), "rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
        return digest.hexdigest()
    return ""
