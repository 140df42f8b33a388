#!/usr/bin/env python3
"""Programs per CPU-second, through Inductor and on the engine, against a new interpreter for each script.

    tests/benchmarks/speed.py --python "$(scripts/get-torch 2.16.0)"

All take programs of tensor ops, from the same focuses and seed, run on one thread, and count the CPU time of
every child process. Each side of PyTorch first gets a short run that is not measured, which warms its caches.
"""

import os
import re
import statistics
import tempfile
from pathlib import Path

from measure import diverge, output, parser, timed

FOCUS = ("--focus", "numerics,guards,unbacked,custom-ops,mutation,grad")


def describe_grammar(args, folder):
    output(args, "gen", "--count", 300, "--seed", args.seed, "--python", args.python, *FOCUS, "-o", folder)
    texts = [path.read_text() for path in folder.glob("*.dvg")]
    bodies = [re.search(r"^fn\(.*?^}", text, re.M | re.S)[0] for text in texts]
    ops = statistics.mean(len(re.findall(r"^ +\S.*\(", body, re.M)) for body in bodies)
    calls = statistics.mean(len(re.findall("^call", text, re.M)) for text in texts)
    backward = statistics.mean(bool(re.search("^backward", text, re.M)) for text in texts)
    print(f"grammar:  {ops:.1f} statements and {calls:.1f} calls on average, {backward:.0%} with backward")


def baseline(args, folder):
    """CPU seconds for one script."""
    options = ["--python", args.python, "--backend", "inductor", "--seed", args.seed, *FOCUS]
    output(args, "gen", "--count", args.scripts + 1, "--format", "py", "-o", folder, *options)
    environment = {
        **os.environ,
        "OMP_NUM_THREADS": "1",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "cache"),
    }
    _, *seconds = (timed([args.python, script], env=environment)[1] for script in sorted(folder.glob("*.py")))
    return statistics.mean(seconds)


def fuzz(args, *options):
    with tempfile.TemporaryDirectory() as corpus:
        return diverge(
            args, "fuzz", "--no-minimize", "--seed", args.seed, "--corpus", corpus, *FOCUS, *options
        )


def main():
    options = parser(__doc__)
    options.add_argument("--python", required=True)
    options.add_argument("--seed", type=int, default=1)
    options.add_argument("--count", type=int, default=640, help="programs through Inductor")
    options.add_argument("--scripts", type=int, default=20, help="programs for the baseline")
    args = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        describe_grammar(args, Path(folder) / "programs")
        theirs = baseline(args, Path(folder) / "scripts")
    print(f"baseline: {theirs:.2f} CPU-s for each of {args.scripts} scripts", flush=True)

    inductor = ["--python", args.python, "--backend", "inductor"]
    fuzz(args, *inductor, "--count", 40)
    for name, target, count in (("Inductor", inductor, args.count), ("engine", [], 30_000)):
        one = fuzz(args, *target, "--count", count)
        ours = one["cpu_seconds"] / one["compared"]
        print(
            f"{name}: {one['compared']} of {count} compared, {ours:.5f} CPU-s each: {theirs / ours:.1f} times"
        )
        two = fuzz(args, *target, "--count", 2 * count, "--jobs", 2)
        print(f"{name}: two jobs give {2 * one['seconds'] / two['seconds']:.2f} times one", flush=True)


if __name__ == "__main__":
    main()
