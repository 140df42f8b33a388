"""Builds Inductor's C++ kernels many at a time, while searching.

Nearly all of the compiler's time for one kernel goes to headers, Python bindings and linking against
libtorch. So a kernel is built only when it is first called, in one file with all that are waiting, mostly
without optimization, and is called through ctypes. Whatever does not build that way is left to Inductor,
which also gives a faulty kernel its usual error.
"""

from __future__ import annotations

import contextvars
import ctypes
import functools
import os
import re
import shlex
import signal
import subprocess
import tempfile
from typing import Any, Callable

import torch

from .. import patches
from ..change import watch
from ..internals import lookup
from . import identity, lockstep, places, toolchain, vectors

_SIGNATURE = re.compile(r'extern "C"\s+void\s+kernel\(([^)]+)\)')
_PREFIX_INCLUDE = re.compile(r'^\s*#include [<"](.*(?:cpp_prefix|/c[a-z0-9]{51})\.h)[>"]$', re.MULTILINE)
_CULPRIT = re.compile(r"^kernel(\d+):\d+", re.MULTILINE)
# Whether the program that is running gets Inductor's own level of optimization.
optimized = contextvars.ContextVar("optimized", default=False)

_FLOATS = {"float": ctypes.c_float, "double": ctypes.c_double}

# While a Trap exists, a fault jumps back to the kernel's entry point, and so spares the rest of the batch.
_HEADER = """
#include "{prefix}"
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <exception>
struct Trap {{
  static inline sigjmp_buf entry;
  static void leave(int signal) {{ siglongjmp(entry, signal); }}
  struct sigaction ours = {{}}, on_segv, on_fpe;
  Trap() {{
    ours.sa_handler = leave;
    sigaction(SIGSEGV, &ours, &on_segv);
    sigaction(SIGFPE, &ours, &on_fpe);
  }}
  ~Trap() {{
    sigaction(SIGSEGV, &on_segv, nullptr);
    sigaction(SIGFPE, &on_fpe, nullptr);
  }}
}};
"""

# Returns the signal of a fault, or 0.
_ENTRY = """
#line 1 "kernel{number}"
namespace kernel{number} {{ {body} }}
extern "C" __attribute__((visibility("default"))) int call{number}({parameters}, char** thrown) {{
  Trap trap;
  if (int signal = sigsetjmp(Trap::entry, 1)) return signal;
  try {{ kernel{number}::kernel({arguments}); }}
  catch (const std::exception& error) {{ *thrown = strdup(error.what()); }}
  return 0;
}}
"""


class Fault(Exception):
    """A kernel got the signal that the text names. It would have killed a stock process."""


class Kernel:
    """Stands in for a compiled kernel in Inductor's generated module."""

    def __init__(self, builder: Builder, source: str, parameters: str, stock: Callable[[], Any]) -> None:
        self.source, self.parameters = source, parameters
        self.isa = vectors.chosen() if "at::vec" in source else None
        self.is_optimized = optimized.get()
        self._builder, self._stock = builder, stock
        self._declarations = [text.strip() for text in parameters.split(",") if text.strip()]
        self._entry: Any = None
        self.is_settled = False

    def text(self, number: int) -> str:
        body = _SIGNATURE.sub(r"static void kernel(\1)", _PREFIX_INCLUDE.sub("", self.source))
        arguments = ", ".join(re.split(r"\W", text)[-1] for text in self._declarations)
        return _ENTRY.format(number=number, body=body, parameters=self.parameters, arguments=arguments)

    def bind(self, entry: Any) -> None:
        entry.argtypes = [*map(_c_type, self._declarations), ctypes.c_void_p]
        self._entry = entry

    def __call__(self, *args: Any) -> None:
        if not self.is_settled:
            self._builder.wait_for_build()
        if self._entry is None or len(args) != len(self._declarations) or not self._run(args):
            self._stock()(*args)

    def _run(self, args: tuple[Any, ...]) -> bool:
        """False if the arguments do not fit the parameters."""
        values = [arg.data_ptr() if isinstance(arg, torch.Tensor) else arg for arg in args]
        thrown = ctypes.c_char_p()
        try:
            fault = self._entry(*values, ctypes.byref(thrown))
        except ctypes.ArgumentError:
            return False
        if fault:
            raise Fault(signal.Signals(fault).name)
        if thrown.value is not None:
            raise RuntimeError(thrown.value.decode(errors="replace"))
        return True


class Builder:
    def __init__(self) -> None:
        self._by_source: dict[tuple[str, bool], Kernel] = {}
        self._waiting: list[Kernel] = []
        vectors.expose_torch_symbols()

    def kernel(self, source: str, stock: Callable[[], Any]) -> Any:
        """`stock` has Inductor build it."""
        watch.note_kernel(source)
        signature = _SIGNATURE.search(source)
        is_plain = source.count("#include") == 1 and _PREFIX_INCLUDE.search(source)
        if signature is None or not is_plain:
            return stock()
        key = (source, optimized.get())
        if key not in self._by_source:
            self._by_source[key] = Kernel(self, source, signature[1], stock)
            self._waiting.append(self._by_source[key])
        return self._by_source[key]

    def wait_for_build(self) -> None:
        # A thread that is inside the compiler holds its lock, and so cannot step aside.
        if lookup("compile_lock", "_dynamo.convert_frame", "_dynamo.eval_frame")._is_owned():
            self.build_waiting()
        else:
            lockstep.share(self.build_waiting)

    def build_waiting(self) -> None:
        kernels, self._waiting = self._waiting, []
        for is_optimized in (False, True):
            _build_all([kernel for kernel in kernels if kernel.is_optimized == is_optimized])
        for kernel in kernels:
            kernel.is_settled = True


def _build_all(kernels: list[Kernel]) -> None:
    # A scalar kernel builds with any instruction set.
    isas = {str(kernel.isa): kernel.isa for kernel in kernels if kernel.isa is not None}
    default = next(iter(isas), "None")
    for name in isas or [default]:
        group = [k for k in kernels if (default if k.isa is None else str(k.isa)) == name]
        while group:
            group = _build(group, isas.get(name))


def _c_type(declaration: str) -> Any:
    if "*" in declaration:
        return ctypes.c_void_p
    return _FLOATS.get(declaration.split()[-2], ctypes.c_int64)


def _build(kernels: list[Kernel], isa: Any) -> list[Kernel]:
    """Returns the kernels that are worth another try, because others spoiled this one."""
    command = _command(isa, kernels[0].is_optimized)
    if command is None:
        return []
    descriptor, library = tempfile.mkstemp(".so")
    os.close(descriptor)
    text = "".join(kernel.text(number) for number, kernel in enumerate(kernels))
    result = subprocess.run([*command, "-o", library], input=text, capture_output=True, errors="replace")
    if result.returncode != 0:
        culprits = {int(number) for number in _CULPRIT.findall(result.stderr)}
        return [kernel for number, kernel in enumerate(kernels) if culprits and number not in culprits]
    try:
        loaded = ctypes.CDLL(library)
    except OSError:
        return []
    for number, kernel in enumerate(kernels):
        kernel.bind(loaded[f"call{number}"])
    return []


def _stock_command(isa: Any) -> list[str]:
    options = lookup("CppTorchOptions", "_inductor.cpp_builder")
    if old_style := lookup("cpp_compile_command", "_inductor.codecache"):
        return shlex.split(old_style("in.cpp", "out.so", vec_isa=isa))
    builder = lookup("CppBuilder", "_inductor.cpp_builder")("out", "in.cpp", options(vec_isa=isa), "/")
    return shlex.split(builder.get_command_line())


def _prefix_header() -> str:
    beside_generator = os.path.join(os.path.dirname(torch.__file__), "_inductor", "codegen", "cpp_prefix.h")
    return beside_generator if os.path.exists(beside_generator) else "torch/csrc/inductor/cpp_prefix.h"


@functools.lru_cache(None)
def _command(isa: Any, is_optimized: bool) -> list[str] | None:
    """Builds standard input into a library, with Inductor's macros and a precompiled header."""
    try:
        compiler, *words = _stock_command(vectors.none() if isa is None else isa)
    except Exception:  # no C++ compiler, or a release whose internals have moved
        return None
    kept = ("-D", "-I", "-isystem", "-m", "-std", "-f")
    flags = [w for w, before in zip(words, ["", *words]) if w.startswith(kept) or before in kept]
    level = [word for word in words if word.startswith("-O")] if is_optimized else ["-O0"]
    command = [compiler, *flags, *level, "-w", "-pipe", "-fvisibility=hidden"]
    text = _HEADER.format(prefix=_prefix_header())
    name = f"prefix-{places.digest(command, text, identity.toolchain_key())}.h"
    header = os.path.join(places.current.toolchain, name)
    if not os.path.exists(header + ".gch"):
        draft = os.path.join(places.current.private, "prefix.h")
        with open(draft, "w") as file:
            file.write(text)
        places.publish(draft, header)
        built = subprocess.run([*command, "-x", "c++-header", header, "-o", draft], capture_output=True)
        if built.returncode:
            # The answer is kept, and stands for "this build has no vector code".
            if b"No such file" not in built.stderr:
                toolchain.require_working(built.stderr.decode(errors="replace"))
            return None
        places.publish(draft, header + ".gch")
    return [*command, "-include", header, "-x", "c++", "-", "-shared", "-nodefaultlibs", "-lgcc"]


@functools.lru_cache(None)
def builds_vector_code() -> bool:
    """Some builds of PyTorch cannot find the headers that it needs."""
    return _command(vectors.forced(), False) is not None


def install(name: str) -> None:
    """Makes Inductor hand its kernels to a Builder."""
    builder = Builder()
    compiler = lookup("AsyncCompile", "_inductor.async_compile", "_inductor.codecache")

    def intercept(stock: Any) -> Any:
        def build_alone(*args: Any) -> Any:
            # Inductor remembers a failed build by its files, which went with an earlier program's cache.
            for cache in ("CppCodeCache", "CppPythonBindingsCodeCache"):
                getattr(lookup(cache, "_inductor.codecache"), "cache", {}).clear()
            return stock(*args)

        return lambda *args: builder.kernel(args[-1], lambda: build_alone(*args))

    # The source is the last argument of both.
    patches.replace(
        name, compiler, "cpp_pybinding" if hasattr(compiler, "cpp_pybinding") else "cpp", intercept
    )
