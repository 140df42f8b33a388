"""Deploys an exported program as an AOTInductor package."""

import os
import tempfile
from typing import Any

import torch
import torch._inductor

from .exporting import Deployment


def _packaged(program: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        package = os.path.join(folder, "model.pt2")
        torch._inductor.aoti_compile_and_package(program, package_path=package)
        return torch._inductor.aoti_load_package(package)


AOT_INDUCTOR = Deployment(_packaged, returns_numbers=False)
