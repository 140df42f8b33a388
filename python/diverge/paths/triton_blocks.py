"""Gives each Triton kernel block sizes that the autotuner could pick, without timing anything. A program's
results must not depend on which."""

import copy
import functools
import math
from typing import Any, Dict

import torch
from torch._inductor.runtime.triton_heuristics import CachingAutotuner

# The program's `triton.` settings. `config` counts through the heuristics' candidates. From there, coordinate
# descent moves towards `xblock`, `yblock` and `rblock` as far as its rules allow.
TUNING: Dict[str, int] = {}

_FIELDS = {"xblock": "XBLOCK", "yblock": "YBLOCK", "rblock": "R0_BLOCK"}
# Blocks shrink only until the kernel has so many of them.
_MOST_BLOCKS = 256


def chosen_config(autotuner: Any) -> Any:
    config = autotuner.configs[TUNING.get("config", 0) % len(autotuner.configs)]
    tuner = autotuner.coordesc_tuner
    if not autotuner.size_hints or not autotuner._should_coordesc_tune:
        return config
    for setting, field in _FIELDS.items():
        if setting not in TUNING or field not in config.kwargs or field not in tuner.tunable_fields:
            continue
        while (size := config.kwargs[field]) != TUNING[setting]:
            step = copy.deepcopy(config)
            step.kwargs[field] = size // 2 if size > TUNING[setting] else size * 2
            if (
                step.kwargs[field] not in tuner.get_neighbour_values(field, size)
                or not tuner.is_valid_config(step)
                or _block_count(autotuner, step) > max(_MOST_BLOCKS, _block_count(autotuner, config))
            ):
                break
            config = step
    return config


def _block_count(autotuner: Any, config: Any) -> int:
    hints = autotuner.size_hints.items()
    return int(math.prod(max(1, n // config.kwargs.get(f"{axis.upper()}BLOCK", n)) for axis, n in hints))


@functools.lru_cache(None)
def _pin_configs() -> None:
    precompile = CachingAutotuner.precompile

    def pinned(self: Any, *args: Any, **options: Any) -> Any:
        if TUNING and self.configs:
            self.configs = [chosen_config(self)]
        return precompile(self, *args, **options)

    CachingAutotuner.precompile = pinned


def with_tuning(compiled: Any, tuning: Dict[str, int]) -> Any:
    """It stays in force after a call, for the backward pass."""

    def call(*args: Any) -> Any:
        TUNING.clear()
        TUNING.update(tuning)
        return compiled(*args)

    return call


def compile_with_blocks(function: Any, tuning: Dict[str, int], **options: Any) -> Any:
    """For tensors on a GPU."""
    _pin_configs()
    return with_tuning(torch.compile(function, **options), tuning)
