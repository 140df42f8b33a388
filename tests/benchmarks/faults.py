#!/usr/bin/env python3
"""How many programs it takes to find each planted fault, and whether it is reported once and blamed rightly.

    tests/benchmarks/faults.py --seed 1

The count grows fivefold until the fault is found, up to 100,000. A run starts with the programs of every
shorter run on its seed, so what a short run finds, the longest finds too. Each fault is then hunted again
once for every other fault of its pass, in a corpus where that one is known.
"""

import shutil
import tempfile
from pathlib import Path

from measure import diverge, parser

COUNTS = (160, 800, 4_000, 20_000, 100_000)


def hunt(args, fault, count, corpus):
    run = diverge(
        args, "fuzz", "--inject", fault["name"], "--count", count, "--seed", args.seed, "--corpus", corpus
    )
    return [finding for finding in run["findings"] if finding["new"]]


def is_right(fault, findings):
    return 1 <= len(findings) <= 2 and all(f["stage"] == fault["stage"] and f["ops"] <= 6 for f in findings)


def hunt_alone(args, fault, corpus):
    """Leaves the findings in `corpus`, triaged as known."""
    for count in COUNTS:
        shutil.rmtree(corpus, ignore_errors=True)
        if findings := hunt(args, fault, count, corpus):
            break
    for finding in findings:
        diverge(args, "triage", finding["id"], "--state", "known", "--corpus", corpus)
    return count, findings


def main():
    options = parser(__doc__)
    options.add_argument("--seed", type=int, default=1)
    args = options.parse_args()
    faults = diverge(args, "faults")
    with tempfile.TemporaryDirectory() as folder:
        good, counts = 0, {}
        for fault in faults:
            count, findings = counts[fault["name"]], _ = hunt_alone(args, fault, Path(folder, fault["name"]))
            good += is_right(fault, findings)
            found = (
                ", ".join(f"{f['kind']} in {f['stage']} with {f['ops']} ops" for f in findings) or "nothing"
            )
            mark = "ok  " if is_right(fault, findings) else "FAIL"
            print(
                f"{mark} {fault['name']}: {count} programs, {found}",
                flush=True,
            )
        print(f"{good} of {len(faults)} faults give one or two findings of at most 6 ops, in the right pass")

        pairs = [(a, b) for a in faults for b in faults if a is not b and a["stage"] == b["stage"]]
        good = 0
        for known, fault in pairs:
            corpus = shutil.copytree(
                Path(folder, known["name"]), Path(folder, f"{known['name']}+{fault['name']}")
            )
            # The known fault's seeds change which programs are drawn.
            for count in COUNTS[COUNTS.index(counts[fault["name"]]) :]:
                if findings := hunt(args, fault, count, corpus):
                    break
            good += 1 <= len(findings) <= 2
            if not 1 <= len(findings) <= 2:
                print(
                    f"FAIL {fault['name']} beside {known['name']}: {len(findings)} new findings", flush=True
                )
        print(
            f"{good} of {len(pairs)} give one or two new findings when another fault of their pass is known"
        )


if __name__ == "__main__":
    main()
