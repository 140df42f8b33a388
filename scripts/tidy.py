"""Runs clang-tidy on a build's sources, and skips those that have passed before.

A pass is remembered under a hash of all that decides it: the tool, its configuration, the flags, and the
text of the source and of everything that it includes. The checkout's own path is no part of that.

Most of clang-tidy's time goes into the standard headers, so the sources that the build joins are checked
as one file. A source only ever fails in a run of its own, which gives its own line numbers.
"""

from __future__ import annotations

import argparse
import functools
import hashlib
import json
import os
import re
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
    batch: Path  # the file that the build compiles for it


def read_units(build: Path) -> list[Unit]:
    """The build's C++ sources, with those of their flags that bear on what the compiler accepts."""
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        compiled = Path(entry["file"])
        sources = [compiled]
        if build in compiled.parents:
            joined = re.findall(r'^#include "(.*)"', compiled.read_text(encoding="utf-8"), re.MULTILINE)
            sources = [Path(name).resolve() for name in joined if compiled.parent.name == "Unity"]
        words = shlex.split(entry["command"])
        # The build may be configured for g++, which has warnings and options of its own.
        # cmake/Toolchain.cmake says why clang needs the second flag.
        flags = ["-Wno-unknown-warning-option", "-Wno-deprecated-declarations"]
        for previous, word in zip(words, words[1:]):
            if previous == "-isystem" or word.startswith(("-D", "-I", "-W", "-std=", "-isystem")):
                flags.append(word)
        units.update({source: Unit(source, tuple(flags), compiled) for source in sources})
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


def tidy(source: Path, flags: tuple[str, ...]) -> subprocess.CompletedProcess[str]:
    options = ["--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
    command = [TIDY, *options, str(source), "--", *flags, "-fno-caret-diagnostics", "-ferror-limit=0"]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)


def suspects_in(batch: list[Unit]) -> list[Unit]:
    """Checks the sources as one file, and returns those that it complains of: all, if it names none."""
    lines: list[str] = []
    owners: list[Unit] = []
    for unit in batch:
        # An include that an earlier source made is not this one's duplicate.
        included = {line for line in lines if line.startswith("#include")}
        own = unit.source.read_text(encoding="utf-8").splitlines()
        lines += ["" if line in included else line for line in own]
        owners += [unit] * len(own)
    with tempfile.NamedTemporaryFile("w", suffix=".cpp", encoding="utf-8") as joined:
        joined.write("\n".join(lines) + "\n")
        joined.flush()
        result = tidy(Path(joined.name), batch[0].flags)
    if result.returncode == 0:
        return []
    places = re.findall(rf"^{re.escape(joined.name)}:(\d+):\d+: error", result.stdout, re.MULTILINE)
    named = {owners[int(line) - 1] for line in places}
    return [unit for unit in batch if unit in named] or batch


def passing(batch: list[Unit]) -> list[Unit]:
    """Those of the sources that pass. What is wrong with the others is printed."""
    if len(batch) == 1:
        result = tidy(batch[0].source, batch[0].flags)
        if result.returncode != 0:
            print(result.stdout, end="", flush=True)
        return batch if result.returncode == 0 else []
    suspects = suspects_in(batch) if batch else []
    if not suspects:
        return batch
    others = [unit for unit in batch if unit not in suspects]
    return passing(others) + [unit for suspect in suspects for unit in passing([suspect])]


def into_batches(units: list[Unit]) -> list[list[Unit]]:
    """The longest come first, so that no job is left alone with one at the end."""
    batches: dict[Path, list[Unit]] = {}
    for unit in units:
        batches.setdefault(unit.batch, []).append(unit)
    return sorted(batches.values(), key=len, reverse=True)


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
    failures = len(pending)
    with ThreadPoolExecutor(args.jobs) as pool:
        for passed in pool.map(passing, into_batches(pending)):
            failures -= len(passed)
            for unit in stamps.keys() & passed:
                stamps[unit].touch()
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
