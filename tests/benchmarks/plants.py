#!/usr/bin/env python3
"""How many planted regressions one run against a baseline reports, and how often each.

    tests/benchmarks/plants.py --out DIR tests/benchmarks/plants/sample/*.toml [-- OPTION..]

All the plants go into one build of PyTorch 2.16.0, which is fuzzed from an empty corpus against the stock
one, with the OPTIONs. A finding belongs to a plant if it fails with that plant alone and passes on the stock
build. DIR must be on PyTorch's file system. A DIR that has a run is only scored again.
"""

import json
import shutil
import sys
from pathlib import Path

import tomllib
from measure import diverge, get_torch, output, parser

sys.path.append(str(Path(__file__).parents[1] / "e2e"))
from builds import edited_build  # noqa: E402


def failing(args, python, files):
    results = diverge(args, "check", "--python", python, *files)["results"] if files else []
    return {Path(result["file"]).stem for result in results if result["verdict"] == "diverge"}


def main():
    options = parser(__doc__)
    options.add_argument("--out", type=Path, required=True)
    options.add_argument("--time", default="30m")
    options.add_argument("--seed", default="1")
    options.add_argument("plants", nargs="+", type=Path)
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args, extra = options.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    plants = {path.stem: tomllib.loads(path.read_text()) for path in args.plants}
    stock, corpus, record = get_torch("2.16.0"), args.out / "corpus", args.out / "run.json"

    if not record.exists():
        shutil.rmtree(corpus, ignore_errors=True)
        planted = edited_build(stock, args.out / "build", plants.values())
        words = ["--python", planted, "--baseline", stock, "--time", args.time, "--seed", args.seed, *extra]
        record.write_text(output(args, "fuzz", *words, "--corpus", corpus, "--json"))
    run = json.loads(record.read_text())
    alarms = {finding["id"]: finding for finding in run["findings"] if finding["regression"] is not False}
    files = {name: args.out / f"{name}.dvg" for name in alarms}
    hunks = {name: diverge(args, "show", name, "--corpus", corpus)["hunks"] for name in alarms}
    for name, file in files.items():
        output(args, "export", name, "--corpus", corpus, "-o", file)
    old = failing(args, stock, files.values())

    def is_suspect(name, plant):
        return plant["file"].removeprefix("torch/") in hunks[name].partition("\n")[0]

    # A build takes long to start, so each finding is first tried on the plants that its report points to.
    owners = {}
    for narrowly in (True, False):
        for title, plant in plants.items():
            rest = [
                name for name in files if name not in {*owners, *old} and is_suspect(name, plant) == narrowly
            ]
            if rest:
                alone = edited_build(stock, args.out / "alone", [plant])
                owners.update(dict.fromkeys(failing(args, alone, [files[name] for name in rest]), title))

    for name, finding in alarms.items():
        print(f"{name} {owners.get(name, 'OLD' if name in old else 'NO PLANT')}: {finding['title']}")
    counts = [list(owners.values()).count(title) for title in plants]
    print("missed:", ", ".join(title for title, count in zip(plants, counts) if count == 0))
    print(
        f"{sum(map(bool, counts))} of {len(plants)} plants are reported, none more than {max(counts)} times"
    )
    print(f"{len(old)} old bugs are reported")
    print({key: run[key] for key in ("programs", "old", "cpu_seconds", "changed")})


if __name__ == "__main__":
    main()
