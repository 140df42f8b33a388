"""Runs clang-tidy on a build's sources, and skips those that have passed before.

A pass is remembered under a hash of all that decides it: the tool, its configuration, the flags, and the
text of the source and of everything that it includes. The checkout's own path is no part of that.
"""

from __future__ import annotations

import argparse
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TIDY = "clang-tidy-19"
SCAN_DEPENDENCIES = "clang-scan-deps-19"
COMPILER = "clang++-19"


@dataclass(frozen=True)
class Unit:
    source: Path
    flags: tuple[str, ...]


def read_units(build: Path) -> list[Unit]:
    """The build's C++ sources, with those of their flags that bear on what the compiler accepts."""
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.suffix != ".cpp" or build in source.parents:
            continue
        words = shlex.split(entry["command"])
        # The build may be configured for g++, which has warnings and options of its own.
        flags = ["-Wno-unknown-warning-option"]
        for previous, word in zip(words, words[1:]):
            if previous == "-isystem" or word.startswith(("-D", "-I", "-W", "-std=", "-isystem")):
                flags.append(word)
        units[source] = Unit(source, tuple(flags))
    return list(units.values())


def scan_includes(units: list[Unit], jobs: int) -> dict[Path, list[Path]]:
    """The files that each source reads. A source that cannot be preprocessed is left out."""
    commands = [
        {"directory": str(ROOT), "file": str(u.source), "arguments": [COMPILER, *u.flags, str(u.source)]}
        for u in units
    ]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as database:
        json.dump(commands, database)
        database.flush()
        scan = [SCAN_DEPENDENCIES, "-compilation-database", database.name, "-j", str(jobs)]
        rules = subprocess.run(scan, capture_output=True, text=True, check=False).stdout
    includes = {}
    for rule in rules.replace("\\\n", " ").splitlines():
        files = [Path(word) for word in shlex.split(rule)[1:]]
        includes[files[0]] = files
    return includes


@functools.lru_cache(maxsize=None)
def file_digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def unit_key(unit: Unit, files: list[Path], version: bytes) -> str:
    digest = hashlib.sha256(version + " ".join(unit.flags).replace(str(ROOT), "").encode())
    for path in [ROOT / ".clang-tidy", *files]:
        digest.update(file_digest(path))
    return digest.hexdigest()


def passes(unit: Unit, stamp: Path | None) -> bool:
    command = [TIDY, "--quiet", str(unit.source), "--", *unit.flags, "-fno-caret-diagnostics"]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout, end="", flush=True)
    elif stamp:
        stamp.touch()
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a configured build directory")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are remembered")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("files", type=Path, nargs="+", help="a header stands for a source that includes it")
    args = parser.parse_args()

    units = read_units(args.build.resolve())
    includes = scan_includes(units, args.jobs)
    wanted = {path.resolve() for path in args.files}
    chosen = [unit for unit in units if unit.source in wanted]
    unreached = wanted.difference(*(includes.get(unit.source, []) for unit in chosen))
    for unit in units:
        reached = unreached.intersection(includes.get(unit.source, []))
        if reached:
            chosen.append(unit)
            unreached -= reached

    version = subprocess.check_output([TIDY, "--version"])
    args.cache.mkdir(parents=True, exist_ok=True)
    stamps = {
        unit: args.cache / unit_key(unit, includes[unit.source], version)
        for unit in chosen
        if unit.source in includes
    }
    pending = [unit for unit in chosen if unit not in stamps or not stamps[unit].exists()]
    print(f"clang-tidy: {len(pending)} of {len(chosen)} files to check", flush=True)
    with ThreadPoolExecutor(args.jobs) as pool:
        results = list(pool.map(lambda unit: passes(unit, stamps.get(unit)), pending))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
