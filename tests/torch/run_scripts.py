"""Prints the exit status of each script: as it is, and with torch.compile replaced by the identity."""

import os
import runpy
import sys

import torch
import torch._dynamo


def status_of(script, identity):
    child = os.fork()
    if child == 0:
        os.dup2(2, 1)
        if identity:
            torch.compile = lambda function, **options: function
        try:
            runpy.run_path(script, run_name="__main__")
        except BaseException as error:
            print(f"{script}: {error!r}"[:300], file=sys.stderr, flush=True)
            os._exit(1)
        os._exit(0)
    return "passes" if os.waitpid(child, 0)[1] == 0 else "fails"


for script in sys.argv[1:]:
    print(status_of(script, identity=False), status_of(script, identity=True), flush=True)
