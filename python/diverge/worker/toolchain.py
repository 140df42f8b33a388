"""Tells a C++ build that fails for what it builds from one that fails because nothing can be built just
now."""

from __future__ import annotations

import ctypes
import os
import subprocess
import tempfile

from ..channel import MachineTrouble

# As large as a kernel's files get.
_SOURCE = 'extern "C" { char filler[1 << 22] = {1}; }'
_SHORTAGES = ("No space left", "Disk quota", "size limit", "too large", "memory exhausted", "Killed signal")


def require_working(complaint: str = "") -> None:
    """Raises MachineTrouble if the compiler's complaint is of a shortage, or if it cannot build anything."""
    shortage = next((line for line in complaint.splitlines() if any(map(line.count, _SHORTAGES))), "")
    if shortage:
        raise MachineTrouble(shortage)
    try:
        with tempfile.NamedTemporaryFile(suffix=".so") as library:
            command = [os.environ.get("CXX", "g++"), "-shared", "-fPIC", "-x", "c++", "-", "-o", library.name]
            built = subprocess.run(command, input=_SOURCE, capture_output=True, errors="replace")
            if built.returncode:
                raise MachineTrouble(built.stderr.strip() or f"{command[0]} exits with {built.returncode}")
            ctypes.CDLL(library.name)
    except OSError as error:
        raise MachineTrouble(str(error)) from None
