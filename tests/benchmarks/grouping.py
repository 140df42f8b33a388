#!/usr/bin/env python3
"""Both errors of grouping, on the programs of corpus/findings that fail on a PyTorch.

    cmake --build build --target grouping_benchmark
    tests/benchmarks/grouping.py --python PYTHON --out DIR

All of them are stored in one corpus, as by `check --store`. Each is then submitted, alone and inside padding,
to a corpus that has all the others as known: it must be reported as new. Programs that the first step joined
count as swallowed. Last, the padded one is submitted with its own finding known too: new is then a duplicate.
"""

import argparse
import collections
import subprocess
from pathlib import Path

from measure import ROOT
from padding import padded

PADDING_OPS = 12


def main():
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("--binary", default=ROOT / "build/tests/grouping_benchmark")
    options.add_argument("--python", required=True)
    options.add_argument("--out", type=Path, required=True)
    args = options.parse_args()
    for form, dress in (("alone", str), ("padded", lambda text: padded(text, PADDING_OPS))):
        (args.out / form).mkdir(parents=True)
        for file in (ROOT / "corpus/findings").glob("*.dvg"):
            (args.out / form / file.name).write_text(dress(file.read_text()))

    trials = collections.defaultdict(dict)
    with subprocess.Popen([args.binary, args.python, args.out], stdout=subprocess.PIPE, text=True) as run:
        for line in run.stdout:
            print(" ", line, end="", flush=True)
            trial, name, finding, state = line.split()
            trials[trial][name] = finding, state
    if run.returncode:
        raise SystemExit(run.returncode)

    sizes = collections.Counter(finding for finding, _ in trials["stored"].values())
    joined = {name for name, (finding, _) in trials["stored"].items() if sizes[finding] > 1}
    print(f"{len(trials['stored'])} programs fail, and are {len(sizes)} findings; joined: {sorted(joined)}")
    for form in ("alone", "padded"):
        new = {name for name, (_, state) in trials[form].items() if state == "new"} - joined
        print(f"{form}: {len(new)} of the {len(trials[form])} that fail are reported as new")
    twice = [name for name, (_, state) in trials["again"].items() if state == "new"]
    print(f"{len(twice)} of {len(trials['again'])} known bugs get a second finding inside padding: {twice}")


if __name__ == "__main__":
    main()
