#!/usr/bin/env python3
"""Which parts of PyTorch's compiler the runs on a corpus have reached, and which they never have.

    "$(scripts/get-torch 2.16.0)" tests/benchmarks/reach.py --corpus diverge-corpus
    "$(scripts/get-torch 2.16.0)" tests/benchmarks/reach.py --corpus diverge-corpus _inductor/lowering.py

Run it with the Python that was fuzzed, 3.12 or later. It counts the lines inside functions, as the worker's
coverage.py reported them for programs that agreed. Given files, it lists their functions that never ran.
"""

import argparse
import ast
import importlib.util
import sqlite3
import zlib
from pathlib import Path

TORCH = Path(importlib.util.find_spec("torch").origin).parent
PARTS = ("_dynamo", "_functorch", "_subclasses", "_decomp", "_refs", "fx/experimental", "_inductor")
LISTED = 40


def functions(file):
    """The name of each, and the lines of its statements."""
    for node in ast.walk(ast.parse((TORCH / file).read_text())):
        if isinstance(node, ast.FunctionDef):
            body = node.body[ast.get_docstring(node) is not None :]
            yield node.name, {n.lineno for top in body for n in ast.walk(top) if isinstance(n, ast.stmt)}


def reached(file, lines, features):
    return {line for line in lines if zlib.crc32(file.encode()) << 20 | line in features}


def summarize(features):
    rows = []
    for part in PARTS:
        for path in (TORCH / part).rglob("*.py"):
            file = str(path.relative_to(TORCH))
            lines = set().union(*(lines for _, lines in functions(file)))
            rows.append((file, len(reached(file, lines, features)), len(lines)))
        ours, total = (sum(row[column] for row in rows if row[0].startswith(part)) for column in (1, 2))
        print(f"{part}: {ours} of {total} lines, {ours / total:.0%}")
    ours, total = (sum(row[column] for row in rows) for column in (1, 2))
    print(f"all: {ours} of {total} lines, {ours / total:.0%}")
    print("\nMost lines never reached:")
    for file, ours, total in sorted(rows, key=lambda row: row[1] - row[2])[:LISTED]:
        print(f"{file}: {ours} of {total}")


def main():
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("--corpus", type=Path, required=True)
    options.add_argument("files", nargs="*", help="relative to the torch package")
    args = options.parse_args()
    database = sqlite3.connect((args.corpus / "corpus.sqlite").resolve().as_uri() + "?mode=ro", uri=True)
    features = {row[0] for row in database.execute("SELECT feature FROM features WHERE target = 'torch'")}
    for file in args.files:
        lines_of = dict(functions(file))
        missed = [name for name, lines in lines_of.items() if lines and not reached(file, lines, features)]
        ours = len(reached(file, set().union(*lines_of.values()), features))
        print(f"{file}: {ours} lines reached. Never run: {' '.join(missed)}")
    if not args.files:
        summarize(features)


if __name__ == "__main__":
    main()
