#!/usr/bin/env python3
"""Kills campaigns at random moments, and checks that no announced finding is lost and no process survives.

Only the supervisor gets the signal. Runs share a corpus ten at a time, each with another planted fault.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RUNS_PER_CORPUS = 10
SURVIVOR_SECONDS = 10


def processes_in(directory: Path) -> list[str]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if Path(os.readlink(process / "cwd")) == directory:
                found.append(process.name)
        except OSError:
            continue
    return found


def run_and_kill(command: list[str], directory: Path, seconds: float) -> list[str]:
    """Returns the IDs that the run announced."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, cwd=directory, stdout=log, stderr=log)
        time.sleep(seconds)
        process.kill()
        process.wait()
        give_up = time.monotonic() + SURVIVOR_SECONDS
        while processes_in(directory):
            if time.monotonic() > give_up:
                sys.exit(f"processes survived: {processes_in(directory)}")
            time.sleep(0.02)
        log.seek(0)
        return re.findall(r"^new finding (\w+)", log.read(), re.MULTILINE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "build" / "diverge")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--longest", type=float, default=1.5, help="seconds that a run may last")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--python", help="fuzz this PyTorch instead of the engine")
    options = parser.parse_args()
    binary = str(options.binary.resolve())
    rng = random.Random(options.seed)
    faults = [fault["name"] for fault in json.loads(subprocess.check_output([binary, "faults", "--json"]))]

    announced = 0
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch).resolve()
        ids: dict[str, list[str]] = {}
        for kill in range(options.kills):
            corpus = f"corpus{kill // RUNS_PER_CORPUS}"
            (directory / corpus).mkdir(exist_ok=True)
            target = ["--python", options.python] if options.python else ["--inject", rng.choice(faults)]
            fuzz = [
                binary,
                "fuzz",
                "--corpus",
                corpus,
                "--time",
                "1h",
                "--jobs",
                "2",
                "--seed",
                str(kill),
                *target,
            ]
            new = run_and_kill(fuzz, directory, rng.uniform(0, options.longest))
            announced += len(new)
            ids.setdefault(corpus, []).extend(new)
            # Opening a corpus to write runs SQLite's integrity check.
            checks = [["fuzz", "--count", "0"], *(["show", finding] for finding in ids[corpus])]
            for check in checks:
                subprocess.run(
                    [binary, *check, "--corpus", corpus], cwd=directory, check=True, capture_output=True
                )
    if announced == 0:
        sys.exit("no finding was announced, so nothing was tested; raise --longest")
    print(f"{options.kills} kills, {announced} findings announced, none lost, no process survived")


if __name__ == "__main__":
    main()
