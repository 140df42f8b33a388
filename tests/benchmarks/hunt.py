#!/usr/bin/env python3
"""The standard hunt: distinct findings in 30 CPU-minutes from an empty corpus, minimization included.

    tests/benchmarks/hunt.py --python "$(scripts/get-torch 2.16.0)" --seeds 1 2 3 --out hunts

A corpus that exists under --out is summarized rather than made again. With --verify, each finding's exported
script must fail under that Python alone, and pass when torch.compile is the identity.
"""

import statistics
import subprocess
import tempfile
from pathlib import Path

from measure import diverge, output, parser

SILENT = {"wrong-value", "wrong-grad", "wrong-mutation", "wrong-metadata"}
MINOR = {"data-dependent", "missing-error", "not-implemented"}
IDENTITY = (
    "import runpy, sys, torch; torch.compile = lambda f, **options: f; "
    "runpy.run_path(sys.argv[1], run_name='__main__')"
)


def hunt(args, seed, corpus):
    limits = ["--time", f"{args.minutes * 60 / args.jobs:.0f}s", "--jobs", args.jobs]
    common = ["--python", args.python, "--seed", seed, "--corpus", corpus]
    run = diverge(args, "fuzz", *limits, *common, *args.fuzz_options)
    share = run["inconclusive"] / max(run["programs"], 1)
    print(
        f"  {run['programs']} programs in {run['cpu_seconds'] / 60:.1f} CPU-minutes, {share:.1%} inconclusive"
    )


def verify(args, scripts):
    good = 0
    with tempfile.TemporaryDirectory() as folder:
        for name, text in scripts.items():
            path = Path(folder) / f"repro_{name}.py"
            path.write_text(text)
            fails = subprocess.run([args.python, path], capture_output=True).returncode != 0
            passes = subprocess.run([args.python, "-c", IDENTITY, path], capture_output=True).returncode == 0
            good += fails and passes
            if not (fails and passes):
                print(f"  {name}: fails alone: {fails}; passes without the compiler: {passes}")
    print(f"  {good} of {len(scripts)} scripts fail alone and pass without the compiler")


def summarize(args, corpus):
    """The number of findings that count, and of silent ones."""
    confirmed = [f for f in diverge(args, "list", "--corpus", corpus) if f["confirmed"]]
    counted = [finding for finding in confirmed if finding["kind"] not in MINOR]
    silent = [finding for finding in counted if finding["kind"] in SILENT]
    print(f"  {len(confirmed)} confirmed findings; {len(counted)} count, of which {len(silent)} are silent")
    scripts = {
        f["id"]: output(args, "export", f["id"], "--format", "py", "--corpus", corpus) for f in confirmed
    }
    if confirmed:
        ops = [finding["ops"] for finding in confirmed]
        lines = statistics.median(len(text.splitlines()) for text in scripts.values())
        print(f"  median repro: {statistics.median(ops)} ops, {lines} lines; largest: {max(ops)} ops")
    if args.verify:
        verify(args, scripts)
    return len(counted), len(silent)


def main():
    options = parser(__doc__)
    options.add_argument("--python", required=True)
    options.add_argument("--out", type=Path, required=True, help="keeps a corpus for each seed")
    options.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    options.add_argument("--minutes", type=float, default=30, help="for all jobs together")
    options.add_argument("--jobs", type=int, default=2)
    options.add_argument("--verify", action="store_true")
    options.add_argument("fuzz_options", nargs="*", help="after --, such as --no-feedback")
    args = options.parse_args()
    results = []
    for seed in args.seeds:
        print(f"seed {seed}:", flush=True)
        corpus = args.out / f"seed-{seed}"
        if not corpus.exists():
            hunt(args, seed, corpus)
        results.append(summarize(args, corpus))
    counted, silent = (statistics.median(column) for column in zip(*results))
    print(f"median: {counted} findings, {silent} silent")


if __name__ == "__main__":
    main()
