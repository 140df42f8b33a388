#!/usr/bin/env python3
"""How many programs it takes to find each planted fault, and whether it is reported once and blamed rightly.

    tests/benchmarks/faults.py --seed 1

The count grows fivefold until the fault is found, up to 100,000. A run starts with the programs of every
shorter run on its seed, so what a short run finds, the longest finds too.
"""

import tempfile

from measure import diverge, parser

COUNTS = (160, 800, 4_000, 20_000, 100_000)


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
    options = parser(__doc__)
    options.add_argument("--seed", type=int, default=1)
    args = options.parse_args()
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
