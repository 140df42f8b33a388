#!/usr/bin/env python3
"""How many programs it takes to find each planted fault, and whether it is reported once and blamed rightly.

    tests/benchmarks/faults.py --seed 1

The count grows fivefold until the fault is found, up to 100,000. A run starts with the programs of every
shorter run on its seed, so what a short run finds, the longest finds too.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COUNTS = (160, 800, 4_000, 20_000, 100_000)


def diverge(args, *words):
    result = subprocess.run(
        [str(word) for word in (args.binary, *words, "--json")], capture_output=True, text=True
    )
    if result.returncode > 1:
        raise SystemExit(result.stderr)
    return json.loads(result.stdout)


def hunt(args, fault):
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as corpus:
            run = diverge(
                args, "fuzz", "--inject", fault, "--count", count, "--seed", args.seed, "--corpus", corpus
            )
        if run["findings"]:
            break
    return count, run["findings"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--binary", default=ROOT / "build" / "diverge")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    faults = diverge(args, "faults")
    good = 0
    for fault in faults:
        count, findings = hunt(args, fault["name"])
        right = 1 <= len(findings) <= 2 and all(
            f["stage"] == fault["stage"] and f["ops"] <= 6 for f in findings
        )
        good += right
        found = ", ".join(f"{f['kind']} in {f['stage']} with {f['ops']} ops" for f in findings) or "nothing"
        print(f"{'ok  ' if right else 'FAIL'} {fault['name']}: {count} programs, {found}", flush=True)
    print(f"{good} of {len(faults)} faults give one or two findings of at most 6 ops, in the right pass")


if __name__ == "__main__":
    main()
