"""Hides a small program among ops that have nothing to do with it."""

import re

PADDING = ("sin({0})", "add({0}, 0.5)", "mul({0}, pad)", "flip({0}, [0])", "tanh({0})", "cumsum({0}, 1)")


def padded(program: str, ops: int) -> str:
    """Adds an input, a chain of ops on it spread between the function's statements, and an output."""
    head, parameters, body, steps = re.fullmatch(
        r"(.*)^fn\((.*?)\) \{\n(.*?)^\}\n(.*)", program, re.M | re.S
    ).groups()
    statements = re.findall(r"^  \S.*\n(?:(?:    .*|  \}.*)\n)*", body, re.M)
    results = statements.pop().split()[1:] if statements[-1].startswith("  return") else []
    lines, last = [], "pad"
    for i in range(ops):
        lines += statements[i * len(statements) // ops : (i + 1) * len(statements) // ops]
        lines.append(f"  pad{i} = {PADDING[i % len(PADDING)].format(last)}\n")
        last = f"pad{i}"

    def with_input(call):
        arguments = listed(call[2], "pad")
        return f"call {{\n{call[1]}  pad = uniform([3, 4], float32, -1.0, 1.0, 1)\n  return {arguments}\n}}"

    steps = re.sub(r"^call \{\n(.*?)(?:^  return ([^\n]*)\n)?^\}", with_input, steps, flags=re.M | re.S)
    function = f"{''.join(lines)}  return {listed(' '.join(results), last)}\n"
    return f"{head}fn({listed(parameters, 'pad')}) {{\n{function}}}\n{steps}"


def listed(items, last):
    return f"{items}, {last}" if items else last
