"""The `diverge` command of a pip installation: the binary, told which Python it came with."""

from __future__ import annotations

import os
import signal
import sys
from typing import NoReturn


def binary() -> str:
    return os.environ.get("DIVERGE_BINARY", os.path.join(os.path.dirname(__file__), "bin", "diverge"))


def main() -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited
    os.execve(binary(), ["diverge", *sys.argv[1:]], {**os.environ, "DIVERGE_PYTHON": sys.executable})


if __name__ == "__main__":
    main()
