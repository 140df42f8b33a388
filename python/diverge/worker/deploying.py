"""A search's shortcuts for AOTInductor and the ONNX exporter. Each redoes, for every program, work that does
not depend on the program."""

from __future__ import annotations

import functools
import importlib
import os
import shlex
from pathlib import Path
from typing import Any, Callable

from .. import patches
from . import identity, places, vectors

# Its constructor uses std::regex, which takes seconds to compile.
_BASE_CLASS = (
    "template class torch::aot_inductor::AOTInductorModelBase<torch::aot_inductor::AOTInductorModel>;\n"
)


def share_aoti_runtime(name: str) -> None:
    """Every model's wrapper begins with the same runtime, which is most of the C++ compiler's work. It is
    built once and linked in. The rest of the wrapper only calls kernels, so it is not optimized."""
    builder: Any = importlib.import_module("torch._inductor.cpp_builder")
    runtime = (Path(builder.__file__).parent / "codegen/aoti_runtime/interface.cpp").read_text()
    headers = [line for line in runtime.splitlines(True) if line.startswith("#include <")]
    includes = "".join(line for line in headers if "torch/" not in line)
    config = importlib.import_module("torch._inductor.config").aot_inductor
    config.compile_wrapper_opt_level = "O0"
    run: Callable[[str, str], None] = builder._run_compile_cmd
    runtimes: dict[str, str] = {}  # by the object that lacks one

    def build_apart(words: list[str], source: Path, cwd: str) -> None:
        before, _, after = source.read_text().partition(runtime)
        output = words[words.index("-o") + 1]
        flags = [word for word in words if word not in (str(source), output)]
        key = places.digest(identity.toolchain_key(), before, runtime, _BASE_CLASS, flags)
        kept = runtimes[output] = os.path.join(places.current.toolchain, f"aoti-{key}.o")
        part = source.with_suffix(".part.cpp")
        command = [str(part) if word == str(source) else word for word in words]
        if not os.path.exists(kept):
            part.write_text(before + runtime + _BASE_CLASS)
            run(shlex.join([*command, "-g0"]), cwd)
            places.publish(output, kept)
        part.write_text(f"{before}{includes}extern {_BASE_CLASS}{after}")
        run(shlex.join(command), cwd)

    def run_command(command: str, cwd: str) -> None:
        words = shlex.split(command)
        source = next((Path(word) for word in words if word.endswith(".wrapper.cpp")), None)
        if source is not None and runtime in source.read_text():
            patches.note_use(name)
            return build_apart(words, source, cwd)
        missing = [runtimes.pop(word) for word in words if word in runtimes]
        if missing:
            vectors.expose_torch_symbols()
            words = [word for word in words if word not in ("-ltorch", "-ltorch_cpu")]
        run(shlex.join(words + missing), cwd)

    builder._run_compile_cmd = run_command


def keep_onnx_registry(name: str) -> None:
    """The exporter parses ONNX Script's whole library for each model. It is imported only when it is used."""
    exporter: Any = importlib.import_module("torch.onnx")

    @functools.lru_cache(None)
    def memoize() -> None:
        registry = importlib.import_module("torch.onnx._internal.exporter._registration").ONNXRegistry
        registry.from_torchlib = staticmethod(functools.lru_cache(None)(registry.from_torchlib))

    def memoizing(export: Any) -> Any:
        def memoized(*args: Any, **options: Any) -> Any:
            memoize()
            return export(*args, **options)

        return memoized

    patches.replace(name, exporter, "export", memoizing)
