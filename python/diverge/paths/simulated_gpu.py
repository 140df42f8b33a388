"""Makes Inductor compile CPU tensors as it would for an H100, and runs the Triton kernels that it prints.

Triton's own front end turns each kernel into its IR, with every check of types, and triton_launch.py runs
that. Other programs of the process still get the C++ generator.
"""

import contextlib
import dis
import functools
import importlib
import inspect
import types
from typing import Any, Dict, Iterator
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
from .ttir import Statement, read_kernel

_H100 = {"type": "cuda", "index": 0, "multi_processor_count": 132, "cc": 90, "major": 9, "warp_size": 32}
_H100.update(regs_per_multiprocessor=65536, max_threads_per_multi_processor=2048, max_threads_per_block=1024)
_TARGET = GPUTarget("cuda", 90, 32)

# These choose by the kind of device how loops are split, ordered, fused and laid out. Those that choose other
# arithmetic, to match CUDA's eager kernels, are not here: eager mode runs on the CPU.
_ASK_FOR_DEVICE = {
    "ir": "is_cpu Reduction.create ArgReduction.create ComputedBuffer.simplify_and_reorder "
    "ConcatKernel.create MultiOutput.get_read_writes",
    "scheduler": "_is_gpu_triton_backend BaseSchedulerNode.is_cpu BaseSchedulerNode.is_gpu "
    "SchedulerNode._compute_attrs ForeachKernelSchedulerNode._filter_nodes_for_combo_kernel_grouping",
    "lowering": "cat _pad_as_cat use_two_step_variance index_put_impl_",
    "choices": "InductorChoices.should_use_cooperative_reduction",
    "graph": "GraphLowering.is_zero_dim_cpu_buffer GraphLowering.is_unspec_arg",
    "utils": "use_scatter_fallback should_assume_input_aligned",
    "compile_fx": "get_input_idxs_to_check",
    "codegen.triton": "TritonOverrides._can_use_4x_random TritonKernel._check_buffer_alignment "
    "TritonKernel._reduction_invariant_indexing_shape TritonKernel.load "
    "TritonKernel.use_scalar_accumulators TritonKernel.reduction",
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
        restore.enter_context(
            mock.patch.object(DeviceProperties, "create", lambda _: DeviceProperties(**_H100))
        )
        yield


def _kernel_ir(autotuner: Any, config: Any) -> Statement:
    """An error of Triton's in here is one that a GPU's user gets too."""
    with refusing("the simulated GPU does not fit this release"):
        meta = autotuner._create_compile_meta(config)
        options = autotuner._create_compile_options(config, meta)
        source = ASTSource(autotuner.fn, meta["signature"], meta["constants"], meta["configs"][0])
        # Before sm_90, the first stage also turns tensor descriptors into pointers.
        target = GPUTarget("cuda", 80, 32)
        backend, context = make_backend(target), ir.context()
        stages: Dict[str, Any] = {}
        parsed = backend.parse_options(options)
        backend.add_stages(stages, parsed, source.language)
        ir.load_dialects(context)
        backend.load_dialects(context)
        functions, modules = backend.get_codegen_implementation(parsed), backend.get_module_map()
    module = stages["ttir"](source.make_ir(target, parsed, functions, modules, context), {})
    if TUNING.get("assemble"):
        triton.compile(source, target=_TARGET, options=options)
    return read_kernel(module.str_nodebug())


def _launch(autotuner: Any, *args: Any, stream: Any = None) -> None:
    with refusing("the simulated GPU does not fit this release"):
        config = chosen_config(autotuner)
    kernels = vars(autotuner).setdefault("simulated", {})
    key = str(config), TUNING.get("assemble")
    if key not in kernels:
        kernels[key] = _kernel_ir(autotuner, config)
    args, grid = autotuner._interpret_args_grid(args, config)
    try:
        given = zip(autotuner._launcher_arg_names(config), args)
        constants = autotuner.triton_meta["constants"]
        Launch(kernels[key], {name: arg for name, arg in given if name not in constants}, grid).run()
    except (IllegalAccess, DeviceAssertion):
        raise
    except Exception:
        with refusing("the simulated GPU fails"):
            raise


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
    with refusing("the simulated GPU does not fit this release"):
        _simulate_gpu()
    settings = {"cpu_backend": "triton", "disable_padding_cpu": False}
    return with_tuning(torch.compile(function, options=settings, **options), tuning)
