#!/usr/bin/env python3
"""The peak memory of one job, after some programs and after ten times as many.

    tests/benchmarks/memory.py --count 10000
    tests/benchmarks/memory.py --count 100 --python "$(scripts/get-torch 2.16.0)"

Memory is the proportional set size of the command and all its descendants, the C++ compiler too, sampled five
times a second. That counts once what forked processes share.
"""

import contextlib
import re
import subprocess
import tempfile
import time
from pathlib import Path

from measure import parser


def megabytes(pid):
    total = 0
    with contextlib.suppress(OSError, TypeError):  # it may end at any moment
        total = int(re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)[1]) / 1024
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(map(megabytes, children.read_text().split()))
    return total


def peak(args, count):
    with tempfile.TemporaryDirectory() as corpus:
        command = [
            args.binary,
            "fuzz",
            "--no-minimize",
            "--seed",
            "1",
            "--count",
            str(count),
            "--corpus",
            corpus,
        ]
        target = ["--python", args.python] if args.python else []
        process = subprocess.Popen(command + target, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        most = 0
        while process.poll() is None:
            most = max(most, megabytes(process.pid))
            time.sleep(0.2)
    if process.returncode > 1:
        raise SystemExit(f"diverge exited with {process.returncode}")
    print(f"{count} programs: {most:.0f} MB", flush=True)
    return most


def main():
    options = parser(__doc__)
    options.add_argument("--python")
    options.add_argument("--count", type=int, required=True)
    args = options.parse_args()
    short = peak(args, args.count)
    print(f"growth: {peak(args, 10 * args.count) / short - 1:.0%}")


if __name__ == "__main__":
    main()
