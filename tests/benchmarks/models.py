#!/usr/bin/env python3
"""The verdict and CPU time of `check` on pretrained models, on PyTorch 2.16.0 and with a fault planted in it.

    PYTHONPATH=FOLDER_WITH_TRANSFORMERS tests/benchmarks/models.py --out DIR [MODEL..]

scripts/pretrained.py downloads the models by name. DIR must be on PyTorch's file system.
"""

import json
import sys
from pathlib import Path

import tomllib
from measure import get_torch, parser, timed

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "e2e"))
from builds import edited_build  # noqa: E402

PLANTS = {
    "distilbert": "gelu",
    "distilgpt2": "tanh",
    "resnet": "batch_norm",
    "vit": "gelu",
    "whisper": "gelu",
}
TRAINED = {"distilgpt2", "resnet"}


def check(args, python, model, mode, label):
    command = [
        args.binary,
        "check",
        HERE / "scripts" / "pretrained.py",
        "--python",
        python,
        "--json",
        "--",
        model,
        mode,
    ]
    run, seconds = timed(command)
    if run.returncode > 1:
        raise SystemExit(run.stderr + run.stdout)
    (result,) = json.loads(run.stdout)["results"]
    where = result["where"]
    place = f" at {where['op']} in {where['module']}" if where else ""
    print(f"{model}, {label}: {result['verdict']}{place}, {seconds:.0f} CPU-s", flush=True)


def main():
    options = parser(__doc__)
    options.add_argument("--out", type=Path, required=True)
    options.add_argument("models", nargs="*", default=PLANTS)
    args = options.parse_args()
    stock = get_torch("2.16.0")
    for model in args.models:
        for mode in ("float32", "bfloat16", *(["train"] if model in TRAINED else [])):
            check(args, stock, model, mode, mode)
        plant = tomllib.loads((HERE / "plants" / "models" / f"{PLANTS[model]}.toml").read_text())
        check(args, edited_build(stock, args.out, [plant]), model, "float32", f"planted {PLANTS[model]}")


if __name__ == "__main__":
    main()
