#!/usr/bin/env python3
"""Compares the CPU time of `list`, `report` and `merge` on a large corpus and on a tenth of it.

The corpora are synthetic: copies of one real finding and of real seeds, each made distinct.
"""

from __future__ import annotations

import argparse
import json
import random
import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS_PER_FINDING = 100
OCCURRENCES_PER_FINDING = 8
LIMIT = 12


def make_template(binary: str, directory: Path) -> None:
    for fault in json.loads(subprocess.check_output([binary, "faults", "--json"])):
        fuzz = [
            binary,
            "fuzz",
            "--inject",
            fault["name"],
            "--count",
            "300",
            "--seed",
            "1",
            "--corpus",
            str(directory),
        ]
        if subprocess.run(fuzz, capture_output=True).returncode == 1:
            return
    sys.exit("no planted fault was found")


def inflate(directory: Path, findings: int) -> None:
    rng = random.Random(findings)
    with closing(sqlite3.connect(directory / "corpus.sqlite")) as database, database:

        def insert(table: str, *row: object) -> None:
            database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)

        signature, occurrence, sighting = (
            database.execute(f"SELECT * FROM {table}").fetchone()
            for table in ("signatures", "occurrences", "sightings")
        )
        seeds = [program for (program,) in database.execute("SELECT program FROM seeds")]
        for table in ("signatures", "occurrences", "sightings", "seeds", "features"):
            database.execute(f"DELETE FROM {table}")
        for _ in range(findings):
            finding = f"{rng.getrandbits(40):010x}"
            insert("signatures", finding, f"signature {finding}", "", *signature[3:])
            insert("sightings", finding, *sighting[1:])
            for copy in range(OCCURRENCES_PER_FINDING):
                insert("occurrences", finding, f"{finding[1:]}{copy}", *occurrence[2:])
            for _ in range(PROGRAMS_PER_FINDING - OCCURRENCES_PER_FINDING):
                seed, program = rng.getrandbits(63), rng.choice(seeds)
                insert("seeds", "native", seed, program)
                insert("features", "native", rng.getrandbits(63), len(program), seed)


def cpu_seconds(*command: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([str(word) for word in command], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(binary: str, corpus: Path, repeats: int) -> dict[str, float]:
    def merge() -> float:
        merged = corpus.with_name("merged")
        shutil.rmtree(merged, ignore_errors=True)
        return cpu_seconds(binary, "merge", corpus, "--corpus", merged)

    commands = {
        "list": lambda: cpu_seconds(binary, "list", "--corpus", corpus),
        "report": lambda: cpu_seconds(binary, "report", "--format", "html", "--corpus", corpus),
        "merge": merge,
    }
    return {name: min(command() for _ in range(repeats)) for name, command in commands.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "build" / "diverge")
    parser.add_argument(
        "--findings", type=int, default=1000, help="of the large corpus; each has 100 programs"
    )
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    binary = str(options.binary.resolve())

    times = []
    with tempfile.TemporaryDirectory() as scratch:
        template = Path(scratch) / "template"
        make_template(binary, template)
        for findings in (options.findings // 10, options.findings):
            corpus = Path(shutil.copytree(template, template.with_name(str(findings))))
            inflate(corpus, findings)
            times.append(measure(binary, corpus, options.repeats))
    small, large = times
    for name in small:
        print(f"{name:8}{small[name]:8.3f} s{large[name]:8.3f} s{large[name] / small[name]:6.1f} times")
    sys.exit(any(large[name] > LIMIT * small[name] for name in small))


if __name__ == "__main__":
    main()
