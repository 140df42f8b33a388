"""What the benchmarks share: their options, and running the binary."""

import argparse
import json
import resource
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def parser(description):
    result = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    result.add_argument("--binary", default=ROOT / "build" / "diverge")
    return result


def get_torch(version):
    return subprocess.check_output([ROOT / "scripts" / "get-torch", version], text=True).strip()


def timed(command, **options):
    """The command's result, and the CPU seconds that it and its children took."""

    def spent():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    return result, spent() - before


def output(args, *words):
    result, _ = timed([args.binary, *words])
    if result.returncode > 1:
        raise SystemExit(result.stderr)
    return result.stdout


def diverge(args, *words):
    return json.loads(output(args, *words, "--json"))
