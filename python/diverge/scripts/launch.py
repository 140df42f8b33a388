"""What the binary asks of a script: to be checked, or only to be run."""

from __future__ import annotations

import contextlib
from typing import Any

from ..channel import BadRequest, Channel, Json
from . import repro
from .check import Checker
from .exporters import ONNX_PACKAGES, Exporters
from .files import Files
from .intercept import Backward, Compiled, Interceptor, Phase
from .reporter import Reporter
from .snapshot import Invocation


def check_script(request: Json, channel: Channel) -> None:
    interceptor = Interceptor(request["path"], request["backend"], request["script"])
    reporter = Reporter(interceptor, channel)
    Exporters(interceptor, lambda: reporter)
    checker = Checker(reporter)
    repro.note_stock_settings()
    if "products" in request["script"]:
        Files(request["script"]["products"])
    try:
        error = interceptor.run(checker)
    except BadRequest as refusal:
        if getattr(refusal.__cause__, "name", None) in ONNX_PACKAGES:
            channel.send({"missing": ONNX_PACKAGES})
        raise
    reporter.unchecked += interceptor.take_missed()
    channel.send({"complaint": interceptor.complaint})
    checker.end(error, interceptor.describe_ending(error) if error else "")


def run_eagerly(request: Json, channel: Channel) -> None:
    """Runs the script with nothing compiled, to learn whether the process survives that, and whether the
    script is content."""
    interceptor = Interceptor(request["path"], "", request["script"])
    files = Files(request["script"].get("products"))
    with contextlib.suppress(BadRequest):  # it may only export
        interceptor.run(_Bypass(interceptor))
    channel.send({"complaint": interceptor.complaint, "products": sorted(map(str, files.products))})


class _Bypass:
    def __init__(self, interceptor: Interceptor) -> None:
        self._interceptor = interceptor

    def call(self, eager: Invocation, compiled: Compiled) -> Any:
        with self._interceptor.entering(Phase.EAGER):
            return eager.run()

    def backward(self, backward: Backward) -> Any:
        with self._interceptor.entering(Phase.EAGER):
            return backward.run()
