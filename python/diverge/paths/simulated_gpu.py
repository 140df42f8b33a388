"""Makes Inductor compile CPU tensors as it would for an H100, and runs the Triton kernels that it prints.

Triton's own front end turns each kernel into its IR, with every check of types, and triton_launch.py runs
that. Other programs of the process still get the C++ generator.
"""

import contextlib
import dis
import functools
import importlib
import inspect
import math
import re
import types
from typing import Any, Dict, Iterator, List
from unittest import mock

import torch
import torch._inductor.compile_fx
import triton
from torch._inductor.runtime import triton_helpers
from torch._inductor.runtime.hints import DeviceProperties
from torch._inductor.runtime.triton_heuristics import CachingAutotuner
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler.compiler import ASTSource, make_backend

from .refusal import Unsupported, refusing
from .triton_blocks import TUNING, chosen_config, compile_with_blocks, with_tuning
from .triton_launch import DeviceAssertion, IllegalAccess, Launch
from .ttir import read_kernel

_H100 = {"type": "cuda", "index": 0, "multi_processor_count": 132, "cc": 90, "major": 9, "warp_size": 32}
_H100.update(regs_per_multiprocessor=65536, max_threads_per_multi_processor=2048, max_threads_per_block=1024)
_TARGET = GPUTarget("cuda", 90, 32)
_MISFIT = "the simulated GPU does not fit this release"

# These choose by the kind of device how loops are split, ordered, fused and laid out. Those that choose other
# arithmetic, to match CUDA's eager kernels, are not here: eager mode runs on the CPU.
_ASK_FOR_DEVICE = {
    "ir": "is_cpu Reduction.create ArgReduction.create ComputedBuffer.simplify_and_reorder "
    "ConcatKernel.create MultiOutput.get_read_writes",
    "scheduler": "_is_gpu_triton_backend BaseSchedulerNode.is_cpu BaseSchedulerNode.is_gpu "
    "SchedulerNode._compute_attrs ForeachKernelSchedulerNode._filter_nodes_for_combo_kernel_grouping",
    "lowering": "cat _pad_as_cat use_two_step_variance index_put_impl_",
    "choices": "InductorChoices.should_use_cooperative_reduction InductorChoices.use_native_matmul",
    "graph": "GraphLowering.is_zero_dim_cpu_buffer GraphLowering.is_unspec_arg",
    "utils": "use_scatter_fallback should_assume_input_aligned",
    "compile_fx": "get_input_idxs_to_check",
    "codegen.triton": "TritonOverrides._can_use_4x_random TritonKernel._check_buffer_alignment "
    "TritonKernel._reduction_invariant_indexing_shape TritonKernel.load "
    "TritonKernel.use_scalar_accumulators TritonKernel.reduction TMACompatibilityChecker.can_use_tma "
    "TMACompatibilityChecker.can_use_32bit_indexing TMACompatibilityChecker._guard_forced_alignment "
    "TMACompatibilityChecker._are_block_parameters_compatible",
}


@functools.lru_cache(None)
def _with_cpu_as_gpu(code: types.CodeType) -> types.CodeType:
    """The same code with "cpu" for "cuda", no device for "cpu", and an `is_gpu` that always holds."""
    names = code.co_names
    if ("LOAD_GLOBAL", "is_gpu") in ((op.opname, op.argval) for op in dis.get_instructions(code)):
        names = tuple("bool" if name == "is_gpu" else name for name in names)
    return code.replace(co_names=names, co_consts=tuple(map(_renamed, code.co_consts)))


def _renamed(constant: Any) -> Any:
    if isinstance(constant, types.CodeType):
        return _with_cpu_as_gpu(constant)
    if isinstance(constant, (tuple, frozenset)):
        return type(constant)(map(_renamed, constant))
    return {"cuda": "cpu", "cpu": "none"}.get(constant, constant) if isinstance(constant, str) else constant


def _askers() -> Iterator[Any]:
    """Those that this release has."""
    for module, paths in _ASK_FOR_DEVICE.items():
        for path in paths.split():
            with contextlib.suppress(AttributeError):
                owner = importlib.import_module(f"torch._inductor.{module}")
                found = functools.reduce(getattr, path.split("."), owner)
                # Behind a class method, a cached property or a decorator.
                function = inspect.unwrap(getattr(found, "__func__", getattr(found, "func", found)))
                if inspect.isfunction(function):
                    yield function


@contextlib.contextmanager
def _deciding_for_gpu() -> Iterator[None]:
    with contextlib.ExitStack() as restore:
        for function in _askers():
            restore.callback(setattr, function, "__code__", function.__code__)
            function.__code__ = _with_cpu_as_gpu(function.__code__)
        for owner, name, answer in (
            (DeviceProperties, "create", DeviceProperties(**_H100)),
            (torch.cuda, "get_device_capability", (9, 0)),
            (importlib.import_module("torch._inductor.codegen.triton"), "has_triton_stable_tma_api", True),
        ):
            restore.enter_context(mock.patch.object(owner, name, lambda *_, answer=answer: answer))
        templates = importlib.import_module("torch._inductor.codegen.cpp_template").CppTemplate
        restore.enter_context(mock.patch.object(templates, "generate", _refuse_template))
        # Inductor selects the device only to time a kernel while it compiles.
        interface = torch._dynamo.device_interface.CpuInterface
        restore.enter_context(mock.patch.object(interface, "device", _refuse_timing))
        yield


def _refuse_template(*_: Any, **__: Any) -> None:
    raise Unsupported("the simulated GPU has no templates, and a GPU would not use those in C++")


def _refuse_timing(*_: Any) -> None:
    raise Unsupported("the simulated GPU cannot time a kernel")


class _Kernel:
    """One configuration of a kernel. An error of Triton's in here is one that a GPU's user gets too."""

    def __init__(self, autotuner: Any, config: Any) -> None:
        with refusing(_MISFIT):
            self._function, self._meta = autotuner.fn, autotuner._create_compile_meta(config)
            self._options = autotuner._create_compile_options(config, self._meta)
            self._hints = self._meta["configs"][0]
            source = self._source(self._hints)
            # Before sm_90, the first stage also turns tensor descriptors into pointers.
            target = GPUTarget("cuda", 80, 32)
            backend, context = make_backend(target), ir.context()
            stages: Dict[str, Any] = {}
            options = backend.parse_options(self._options)
            backend.add_stages(stages, options, source.language)
            ir.load_dialects(context)
            backend.load_dialects(context)
            functions, modules = backend.get_codegen_implementation(options), backend.get_module_map()
        module = stages["ttir"](source.make_ir(target, options, functions, modules, context), {})
        self.ir = read_kernel(module.str_nodebug())
        if TUNING.get("assemble"):
            self._memory_instructions(self._hints)

    def _source(self, hints: Any) -> Any:
        return ASTSource(self._function, self._meta["signature"], self._meta["constants"], hints)

    def _memory_instructions(self, hints: Any) -> List[str]:
        """Compiles it to machine code."""
        compiled = triton.compile(self._source(hints), target=_TARGET, options=self._options)
        return re.findall(r"\b(?:ld|st|atom|red)\.global\S*", compiled.asm["ptx"])

    def check_hints(self, arguments: Dict[str, Any]) -> None:
        """A wrong promise of a multiple of 16 does harm if the compiler has made wider accesses for it."""
        for (index,), hints in self._hints.items():
            name = self._function.arg_names[index]
            value = arguments.get(name, 0)
            divisor = math.gcd(value.data_ptr() if torch.is_tensor(value) else value, 16)
            if ["tt.divisibility", 16] not in hints or divisor == 16:
                continue
            truth = {**self._hints, (index,): [["tt.divisibility", divisor]]}
            if self._memory_instructions(truth) != self._memory_instructions(self._hints):
                raise IllegalAccess(f"a kernel makes misaligned accesses\n{name} is not a multiple of 16")


def _launch(autotuner: Any, *args: Any, stream: Any = None) -> None:
    with refusing(_MISFIT):
        config = chosen_config(autotuner)
    kernels = vars(autotuner).setdefault("simulated", {})
    key = str(config), TUNING.get("assemble")
    if key not in kernels:
        kernels[key] = _Kernel(autotuner, config)
    args, grid = autotuner._interpret_args_grid(args, config)
    with refusing("the simulated GPU fails", IllegalAccess, DeviceAssertion):
        given = zip((each.name for each in autotuner.fn.params if not each.is_constexpr), args)
        arguments = {name: arg for name, arg in given if name not in autotuner.triton_meta["constants"]}
        kernels[key].check_hints(arguments)
        Launch(kernels[key].ir, arguments, grid).run()


@functools.lru_cache(None)
def _simulate_gpu() -> None:
    compile_graph = torch._inductor.compile_fx._compile_fx_inner

    @functools.wraps(compile_graph)
    def compile_as_for_gpu(*args: Any, **options: Any) -> Any:
        is_simulated = torch._inductor.config.cpu_backend == "triton"
        with _deciding_for_gpu() if is_simulated else contextlib.nullcontext():
            return compile_graph(*args, **options)

    torch._inductor.compile_fx._compile_fx_inner = compile_as_for_gpu
    CachingAutotuner.run = _launch
    CachingAutotuner.precompile = lambda *args, **options: None
    triton_helpers.set_driver_to_cpu = triton_helpers.set_driver_to_gpu = lambda: None
    torch._dynamo.device_interface.CpuInterface.raise_if_triton_unavailable = staticmethod(lambda *_: None)
    triton.runtime.driver.set_active(types.SimpleNamespace(get_current_target=lambda: _TARGET))


def compile_to_triton(function: Any, device: str, tuning: Dict[str, int], **options: Any) -> Any:
    if device != "cpu":
        return compile_with_blocks(function, tuning, **options)
    if torch._inductor.config.cpp_wrapper:
        raise Unsupported("the simulated GPU cannot be called from a C++ wrapper")
    with refusing(_MISFIT):
        _simulate_gpu()
    settings = {"cpu_backend": "triton", "disable_padding_cpu": False}
    return with_tuning(torch.compile(function, options=settings, **options), tuning)
