#!/usr/bin/env python3
"""Both errors of grouping, on the programs of corpus/findings that fail on a PyTorch.

    tests/benchmarks/grouping.py --python PYTHON --out DIR

All of them are stored in one corpus and triaged as known. Each in turn is then taken out of a copy of that
corpus and submitted again, alone and inside padding: it must be reported as new. Last, all the padded ones
are submitted to the whole corpus, where each that is new is a duplicate.
"""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from measure import ROOT, diverge, parser
from padding import padded

PADDING_OPS = 12


def store(args, corpus, *files):
    """The ID of each file's finding, or None."""
    results = diverge(args, "check", *files, "--store", "--python", args.python, "--corpus", corpus)[
        "results"
    ]
    return [result.get("finding") for result in results]


def copy_without(corpus, copy, finding):
    shutil.copytree(corpus, copy)
    with closing(sqlite3.connect(copy / "corpus.sqlite")) as database, database:
        aliases = "SELECT id FROM signatures WHERE ?1 IN (id, parent)"
        database.execute(f"DELETE FROM occurrences WHERE signature IN ({aliases})", [finding])
        database.execute(f"DELETE FROM signatures WHERE id IN ({aliases})", [finding])


def main():
    options = parser(__doc__)
    options.add_argument("--python", required=True)
    options.add_argument("--out", type=Path, required=True)
    options.add_argument("--jobs", type=int, default=1)
    args = options.parse_args()
    whole = args.out / "whole"
    (args.out / "padded").mkdir(parents=True)

    files = sorted((ROOT / "corpus" / "findings").glob("*.dvg"))
    ids = {file: finding for file, finding in zip(files, store(args, whole, *files)) if finding}
    known = set(ids.values())
    print(f"{len(ids)} programs fail, and are {len(known)} findings", flush=True)
    for finding in known:
        diverge(args, "triage", finding, "--state", "known", "--corpus", whole)
    for file in ids:
        (args.out / "padded" / file.name).write_text(padded(file.read_text(), PADDING_OPS))

    def outcome(file, form):
        others = [other.stem for other in ids if ids[other] == ids[file] and other != file]
        if others:
            return f"swallowed by {others[0]}"
        copy = args.out / f"{file.stem}.{form}"
        copy_without(whole, copy, ids[file])
        (finding,) = store(args, copy, file if form == "alone" else args.out / "padded" / file.name)
        others = [other.stem for other in ids if ids[other] == finding and other != file]
        return "does not fail" if not finding else f"swallowed by {others[0]}" if others else "new"

    for form in ("padded", "alone"):
        outcomes = []
        with ThreadPoolExecutor(args.jobs) as pool:
            for file, result in zip(ids, pool.map(outcome, ids, [form] * len(ids))):
                outcomes.append(result)
                print(f"  {file.stem}, {form}: {result}", flush=True)
        failing = len(outcomes) - outcomes.count("does not fail")
        print(f"{form}: {outcomes.count('new')} of the {failing} that fail are reported as new", flush=True)

    again = store(args, whole, *(args.out / "padded" / file.name for file in ids))
    duplicates = [file.stem for file, finding in zip(ids, again) if finding and finding not in known]
    print(
        f"{len(duplicates)} of {sum(map(bool, again))} known bugs get a second finding inside padding: {duplicates}"
    )


if __name__ == "__main__":
    main()
