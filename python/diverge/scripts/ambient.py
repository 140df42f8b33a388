"""The state of the process and of the thread that a call depends on and may change: modes and random
streams."""

from __future__ import annotations

import functools
import random
import sys
from typing import Any, Callable, Iterator, NamedTuple

import torch


class _Setting(NamedTuple):
    name: str
    read: Callable[[], Any]
    write: Callable[[Any], Any]


def modes() -> Iterator[tuple[str, Any]]:
    """What the caller can ask for afterwards, or will notice."""
    for setting in _modes():
        yield setting.name, setting.read()
    yield "inference mode", torch.is_inference_mode_enabled()


def autocast_of(device: str) -> tuple[bool, Any]:
    """Whether it is on, and its dtype."""
    found = [setting.read() for setting in _modes() if setting.name.endswith(f"autocast on {device}")]
    return (found[0], found[1]) if found else (False, None)


def torch_streams() -> list[bytes]:
    states = [torch.get_rng_state(), *(torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else ())]
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch._C._DisableFuncTorch():
        return [bytes(state.tolist()) for state in states]


class Ambient:
    """As it is now."""

    def __init__(self, modes_of: Ambient | None = None) -> None:
        self.python_stream = random.getstate()
        self._modes: list[tuple[_Setting, Any]] = (
            modes_of._modes if modes_of else [(setting, setting.read()) for setting in _modes()]
        )
        self._streams = [(setting, setting.read()) for setting in _streams()]

    def restore(self) -> None:
        for setting, value in self._modes:
            if setting.read() != value:
                setting.write(value)
        for setting, value in self._streams:
            setting.write(value)
        torch.clear_autocast_cache()


def _streams() -> Iterator[_Setting]:
    yield _Setting("torch", torch.get_rng_state, torch.set_rng_state)
    yield _Setting("random", random.getstate, random.setstate)
    if numpy := sys.modules.get("numpy"):
        yield _Setting("numpy", numpy.random.get_state, numpy.random.set_state)
    if torch.cuda.is_initialized():
        yield _Setting("cuda", torch.cuda.get_rng_state_all, torch.cuda.set_rng_state_all)


@functools.lru_cache(None)
def _modes() -> list[_Setting]:
    core = torch._C
    return [
        _Setting("grad mode", torch.is_grad_enabled, core._set_grad_enabled),
        _Setting("the default dtype", torch.get_default_dtype, torch.set_default_dtype),
        *_autocast(),
        _Setting("the depth of autocast", _autocast_depth, _set_autocast_depth),
        _Setting("the autocast cache", torch.is_autocast_cache_enabled, torch.set_autocast_cache_enabled),
        _Setting(
            "deterministic mode", core._get_deterministic_algorithms, core._set_deterministic_algorithms
        ),
        _Setting("anomaly mode", torch.is_anomaly_enabled, torch.set_anomaly_enabled),
        _Setting("the number of threads", torch.get_num_threads, torch.set_num_threads),
        _Setting("mkldnn", core._get_mkldnn_enabled, core._set_mkldnn_enabled),
        _Setting("flash attention", core._get_flash_sdp_enabled, core._set_sdp_use_flash),
        _Setting("math attention", core._get_math_sdp_enabled, core._set_sdp_use_math),
        _Setting("the depth of function modes", core._len_torch_function_stack, _pop_function_modes),
    ]


def _autocast() -> Iterator[_Setting]:
    for device, old in (("cpu", "cpu"), ("cuda", "gpu")):
        if hasattr(torch, "get_autocast_dtype"):
            names = [
                "is_autocast_enabled",
                "set_autocast_enabled",
                "get_autocast_dtype",
                "set_autocast_dtype",
            ]
            functions: list[Any] = [functools.partial(getattr(torch, name), device) for name in names]
        else:
            flag = "autocast_cpu_enabled" if device == "cpu" else "autocast_enabled"
            names = [f"is_{flag}", f"set_{flag}", f"get_autocast_{old}_dtype", f"set_autocast_{old}_dtype"]
            functions = [getattr(torch, name) for name in names]
        yield _Setting(f"autocast on {device}", *functions[:2])
        yield _Setting(f"the dtype of autocast on {device}", *functions[2:])


def _autocast_depth() -> int:
    torch.autocast_increment_nesting()
    return int(torch.autocast_decrement_nesting())


def _set_autocast_depth(depth: int) -> None:
    surplus = _autocast_depth() - depth
    for _ in range(abs(surplus)):
        torch.autocast_decrement_nesting() if surplus > 0 else torch.autocast_increment_nesting()


def _pop_function_modes(depth: int) -> None:
    while torch._C._len_torch_function_stack() > depth:
        torch._C._pop_torch_function_stack()
