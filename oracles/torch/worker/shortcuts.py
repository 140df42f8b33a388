"""What a search worker does differently from stock PyTorch. None of it is in force when confirming."""

from __future__ import annotations

import gc
import logging

import torch

from . import coverage, kernels
from .priming import lookup

# With a single call, nothing could be read back from them.
WITHOUT_DISK_CACHES = [
    ["torch._inductor.config", "fx_graph_cache", "False"],
    ["torch._functorch.config", "enable_autograd_cache", "False"],
]

_taken = False


def take() -> None:
    global _taken
    _taken = True
    logging.disable(logging.CRITICAL)
    gc.set_threshold(200_000, 50, 1000)
    kernels.install()
    coverage.start()


def taken() -> bool:
    return _taken


def cache_folder_is_fixed() -> bool:
    """Releases before 2.4 read TORCHINDUCTOR_CACHE_DIR only once, and have no graph cache by default."""
    return hasattr(lookup("cache_dir", "_inductor.codecache"), "cache_clear")


def forget_batch() -> None:
    torch._dynamo.reset()
    gc.collect()
