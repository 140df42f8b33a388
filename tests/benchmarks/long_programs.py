#!/usr/bin/env python3
"""Compares the CPU time of `check` on the engine for a program of 10,000 ops and for one of 1,000."""

import tempfile
from pathlib import Path

from measure import parser, timed

# The statements that each kind of program repeats. {0} is the latest value, and {1} the next.
KINDS = {
    "pointwise": ["{1} = sin({0})", "{1} = add({0}, x)", "{1} = mul({0}, 0.5)"],
    "mixed": ["{1} = t({0})", "{1} = mm({0}, x)", "{1} = softmax({0}, 1)", "{1} = flip({0}, [0])"],
    "writes": ["{1} = mul({0}, 0.5)", "row{1} = select({0}, 0, 1)", "add_({0}, x)"],
}


def program(statements, ops, backward):
    lines, last = [], "x"
    for i in range(ops):
        statement = statements[i % len(statements)]
        lines.append(statement.format(last, f"t{i}"))
        last = f"t{i}" if statement.startswith("{1}") else last
    setup = ["x = uniform([4, 4], float32, -1.0, 1.0, 1)", *["requires_grad(x)"] * backward, "return x"]
    parts = ["dvg 1", "options dynamic=on", "fn(x) {", *lines, f"return {last}", "}", "call {", *setup, "}"]
    return "\n".join(parts + ["backward call=0"] * backward)


def seconds(args, text):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "program.dvg"
        path.write_text(text)
        result, spent = timed([args.binary, "check", path])
    if "agree" not in result.stdout:
        raise SystemExit(result.stdout + result.stderr)
    return spent


def main():
    args = parser(__doc__).parse_args()
    for name, statements in KINDS.items():
        for backward in (False, True):
            short, long = (seconds(args, program(statements, ops, backward)) for ops in (1_000, 10_000))
            label = name + " with backward" * backward
            print(f"{label}: {short:.2f} s and {long:.2f} s, {long / short:.1f} times")


if __name__ == "__main__":
    main()
