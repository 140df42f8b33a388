#!/usr/bin/env python3
"""Imports the bugs of tests/cases, pads each with 30 irrelevant ops, and minimizes it again.

Usage: tests/benchmarks/imported_cases.py [--import-only] [PART_OF_A_NAME ..]
Each script runs on the newest release that it fails on.
"""

import csv
import json
import statistics
import tempfile
from pathlib import Path

from measure import ROOT, get_torch, parser, timed
from padding import padded

CASES = ROOT / "tests" / "cases"
RELEASES = {
    "2.1": "2.1.0",
    "2.3": "2.3.0",
    "2.8": "2.8.0",
    "2.9": "2.9.1",
    "2.13": "2.13.0",
    "2.14": "2.14.1",
    "2.16": "2.16.0",
}
PADDING_OPS = 30


def diverge(arguments, *words):
    """The JSON result, and the CPU seconds of the command and all its children."""
    run, seconds = timed([arguments.binary, *words, "--json"])
    return json.loads(run.stdout) if run.returncode == 0 else {"error": run.stderr.strip()}, seconds


def main():
    options = parser(__doc__)
    options.add_argument("--import-only", action="store_true")
    options.add_argument("parts", nargs="*")
    arguments = options.parse_args()
    with open(CASES / "expected.tsv", encoding="utf-8") as table:
        rows = [
            row for row in csv.DictReader(table, delimiter="\t") if row["file"].startswith(("bugs/", "core/"))
        ]
    rows = [
        row for row in rows if not arguments.parts or any(part in row["file"] for part in arguments.parts)
    ]

    imported, restored, costs = 0, 0, []
    for row in rows:
        release = RELEASES[row["fails_on" if row["fails_on"] != "-" else "passes_on"].split(",")[-1]]
        python = get_torch(release)
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder) / "program.dvg"
            result, _ = diverge(arguments, "import", CASES / row["file"], "-o", program, "--python", python)
            line = result.get("error") or f"{result['ops']} ops, {result['kind'] or result['verdict']}"
            imported += "error" not in result
            if result.get("kind") and not arguments.import_only:
                program.write_text(padded(program.read_text(), PADDING_OPS))
                small, seconds = diverge(
                    arguments, "minimize", program, "-o", Path(folder) / "small.dvg", "--python", python
                )
                outcome = small.get("error") or small["ops_after"]
                line += f"; {outcome} after minimizing, {seconds:.0f} CPU-seconds"
                restored += small.get("ops_after", PADDING_OPS) <= result["ops"] + 2
                costs.append(seconds)
        print(f"{row['file']} on {release}: {line}", flush=True)
    print(f"{imported} of {len(rows)} import and keep their verdict")
    if costs:
        median = statistics.median(costs)
        print(f"{restored} of {len(costs)} shrink to within 2 ops, in a median of {median:.0f} CPU-seconds")


if __name__ == "__main__":
    main()
