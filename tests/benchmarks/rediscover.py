#!/usr/bin/env python3
"""How long one job with a focus and an empty corpus takes to find each failure of corpus/regressions/core.

    tests/benchmarks/rediscover.py --seeds 1 2 3

A confirmed finding is the same failure if it has the same kind and, numbers apart, the same title as the
stored program has on that release, and contains the construct that the failure is about.
"""

import re
import signal
import subprocess
import tempfile
import time

from measure import ROOT, diverge, get_torch, output, parser

CASES = {
    "custom-ops": ("2.8.0", "custom-op-default-args", r"custom\."),
    "unbacked": ("2.8.0", "unbacked-matmul", r"\b(matmul|mm)\("),
    "zero-tensors": ("2.1.0", "zero-tensor-view-sgn", r"\bsgn\("),
    "guards": ("2.3.0", "guard-subclass-view", r"\bpair\("),
}


def is_same(finding, wanted):
    """A finding's title starts with its ops."""
    gist = re.sub(r"\d+|\[.*|\(.*", "", wanted["title"])[:60]
    return finding["kind"] == wanted["kind"] and gist in re.sub(r"\d+", "", finding["title"])


def seconds_to_find(args, focus, seed):
    release, name, construct = CASES[focus]
    python = ["--python", get_torch(release)]
    (wanted,) = diverge(args, "check", ROOT / "corpus/regressions/core" / f"{name}.dvg", *python)["results"]
    with tempfile.TemporaryDirectory() as folder:
        corpus = ["--corpus", folder]
        command = [
            args.binary,
            "fuzz",
            "--focus",
            focus,
            "--time",
            "10m",
            "--seed",
            str(seed),
            *python,
            *corpus,
        ]
        start = time.monotonic()
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            for line in process.stderr:
                if not line.startswith("new finding"):
                    continue
                for finding in diverge(args, "list", *corpus):
                    program = output(args, "export", finding["id"], "--format", "dvg", *corpus)
                    if finding["confirmed"] and is_same(finding, wanted) and re.search(construct, program):
                        process.send_signal(signal.SIGINT)
                        process.communicate()
                        return time.monotonic() - start
    return None


def main():
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    options.add_argument("--focus", nargs="+", choices=CASES, default=CASES)
    args = options.parse_args()
    for focus in args.focus:
        for seed in args.seeds:
            seconds = seconds_to_find(args, focus, seed)
            outcome = "not found" if seconds is None else f"found in {seconds:.0f} s"
            print(f"{focus} on {CASES[focus][0]}, seed {seed}: {outcome}", flush=True)


if __name__ == "__main__":
    main()
