#!/usr/bin/env python3
"""Programs through Inductor per CPU-second: `diverge fuzz` against one new interpreter for each script.

    tests/benchmarks/torch_speed.py --python "$(scripts/get-torch 2.14.1)"

Both sides take programs from the default grammar with the same seed, run on one thread, and count the CPU
time of every child process. Each side first gets a short run that is not measured, which warms its caches.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def timed(command, **options):
    """The command's result, and the CPU seconds that it and its children took."""

    def spent():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    return result, spent() - before


def diverge(args, *words):
    common = ["--python", args.python, "--backend", "inductor", "--seed", args.seed]
    result, seconds = timed([args.binary, *words, *common])
    if result.returncode > 1:
        raise SystemExit(result.stderr)
    return result.stdout, seconds


def baseline(args, folder):
    """CPU seconds for one script."""
    diverge(args, "gen", "--count", args.scripts + 1, "--format", "py", "-o", folder / "scripts")
    environment = {
        **os.environ,
        "OMP_NUM_THREADS": "1",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "cache"),
    }
    scripts = sorted((folder / "scripts").glob("*.py"))
    _, *seconds = (timed([args.python, script], env=environment)[1] for script in scripts)
    return sum(seconds) / len(seconds)


def fuzzer(args, folder):
    """CPU seconds for one program whose results were compared, start-up and all other programs included."""
    fuzz = ["fuzz", "--no-minimize", "--jobs", 1, "--json"]
    diverge(args, *fuzz, "--count", 4, "--corpus", folder / "warm-up")
    output, seconds = diverge(args, *fuzz, "--count", args.count, "--corpus", folder / "corpus")
    summary = json.loads(output)
    print(f"fuzz:     {summary['programs']} programs, {summary['compared']} compared, {seconds:.1f} CPU-s")
    return seconds / summary["compared"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--python", required=True)
    parser.add_argument("--binary", default=ROOT / "build" / "diverge")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=480, help="programs for the fuzzer")
    parser.add_argument("--scripts", type=int, default=15, help="programs for the baseline")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = fuzzer(args, Path(folder)), baseline(args, Path(folder))
    print(f"fuzz:     {ours:.3f} CPU-s for each compared program")
    print(f"baseline: {theirs:.3f} CPU-s for each of {args.scripts} scripts")
    print(f"speed-up: {theirs / ours:.1f}")


if __name__ == "__main__":
    main()
