"""Times three kernels on a million float32 elements: our eager, our cpp backend, and Inductor.

    cmake --build build --target kernels_benchmark
    taskset -c 0 "$(scripts/get-torch 2.14.1)" tests/benchmarks/kernels.py

Both compilers use one thread for each CPU that the process may run on.
"""

import ctypes
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import torch
import torch.nn.functional as F

ENGINE = Path(__file__).resolve().parents[2] / "build/tests/kernels_benchmark"
SIZE = 1024

# Each statement means the same in Python and in the .dvg format.
KERNELS = {
    "pointwise chain": [
        "a = mul(x, y)",
        "b = add(a, 1.0)",
        "c = relu(b)",
        "d = sub(c, y)",
        "e = sigmoid(d)",
        "f = mul(e, x)",
        "g = abs(f)",
        "h = sqrt(g)",
        "i = maximum(h, y)",
        "result = div(i, 3.0)",
    ],
    "softmax": ["result = softmax(x, 1)"],
    "layer norm": [f"result = layer_norm(x, [{SIZE}])"],
}


def program_text(statements):
    inputs = [
        f"{name} = uniform([{SIZE}, {SIZE}], float32, -2.0, 2.0, {seed})" for seed, name in enumerate("xy")
    ]
    return "\n".join(
        ["dvg 1", "fn(x, y) {", *statements, "return result", "}", "call {", *inputs, "return x, y", "}\n"]
    )


def engine_seconds(statements):
    with tempfile.NamedTemporaryFile("w", suffix=".dvg") as file:
        file.write(program_text(statements))
        file.flush()
        return [float(word) for word in subprocess.check_output([ENGINE, file.name]).split()]


def inductor_seconds(statements):
    names = {name: getattr(torch, name) for name in dir(torch) if not name.startswith("_")}
    names.update(layer_norm=F.layer_norm, __name__="kernels")
    exec("\n    ".join(["def fn(x, y):", *statements, "return result"]), names)
    compiled = torch.compile(names["fn"], fullgraph=True)
    x, y = (torch.rand(SIZE, SIZE) * 4 - 2 for _ in "xy")
    times = []
    for _ in range(101):
        start = time.perf_counter()
        compiled(x, y)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main():
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    # Inductor at its best, also in a build whose probe for vector instructions cannot load Sleef.
    torch._inductor.config.cpp.vec_isa_ok = True
    ctypes.CDLL("libtorch_cpu.so", ctypes.RTLD_GLOBAL)
    threads = len(os.sched_getaffinity(0))
    torch.set_num_threads(threads)
    print(f"{threads} threads; PyTorch {torch.__version__}; Inductor's vectors: {pick_vec_isa()}\n")
    print("| Median ms | eager | cpp | Inductor |\n|---|---|---|---|")
    for name, statements in KERNELS.items():
        seconds = [*engine_seconds(statements), inductor_seconds(statements)]
        print("|", " | ".join([name, *(f"{1000 * each:.2f}" for each in seconds)]), "|")


if __name__ == "__main__":
    main()
