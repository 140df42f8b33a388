"""Shows what each stage of the compiler makes of a program, through PyTorch's own logging."""

from __future__ import annotations

import inspect
import io
import itertools
import logging
import os

import torch

from ..channel import BadRequest, Channel, Json, Message
from ..program import Program
from . import compiling

# The artifacts of TORCH_LOGS, in the order of the stages. The last is too bulky to print.
_ARTIFACTS = (
    "graph_code",
    "graph_breaks",
    "guards",
    "recompiles",
    "aot_graphs",
    "post_grad_graphs",
    "output_code",
)


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.texts = {artifact: io.StringIO() for artifact in _ARTIFACTS}

    def emit(self, record: logging.LogRecord) -> None:
        artifact = record.name.rpartition(".__")[2]
        if artifact in self.texts:
            print(record.getMessage(), file=self.texts[artifact])

    def take(self) -> dict[str, str]:
        taken = {artifact: text.getvalue() for artifact, text in self.texts.items() if text.tell()}
        self.texts = {artifact: io.StringIO() for artifact in _ARTIFACTS}
        return taken


def explain(request: Json, channel: Channel) -> None:
    directory = request["directory"]
    try:
        program = Program(request["program"])
    except Exception as error:
        raise BadRequest(f"this PyTorch cannot define the program: {error}") from None
    try:
        os.makedirs(directory, exist_ok=True)
    except OSError as error:
        raise BadRequest(f"cannot make the folder {directory}: {error.strerror}") from None
    trace = os.path.join(directory, "trace")
    collector = _start_logging(trace)
    compiling.Settings(program.description["settings"]).swap()
    numbers = itertools.count()

    def report(kind: str, message: Message) -> None:
        number = next(numbers)
        text = f"==== step {number}: {kind}\n"
        for artifact, content in collector.take().items():
            path = os.path.join(directory, f"step{number}.{artifact}.txt")
            with open(path, "w", encoding="utf-8") as file:
                file.write(content)
            text += f"---- {artifact}: {path}\n" + ("" if artifact == _ARTIFACTS[-1] else content)
        if "failure" in message.head:
            text += f"---- raised\n{message.head['failure']['log']}\n"
        channel.send({"text": text})

    program.run(program.compile(program.function), report, torch._dynamo.reset)
    if os.path.isdir(trace):
        channel.send({"text": f"==== for tlparse: {trace}\n"})


def _start_logging(trace: str) -> _Collector:
    os.environ["TORCH_TRACE"] = trace
    internal = torch._logging._internal
    # The handler read the variable when torch was imported.
    if handler := getattr(internal, "LOG_TRACE_HANDLER", None):
        handler.root_dir = trace
    known = inspect.signature(torch._logging.set_logs).parameters
    torch._logging.set_logs(**{artifact: True for artifact in _ARTIFACTS if artifact in known})
    collector = _Collector()
    for name in internal.log_registry.get_artifact_log_qnames():
        logging.getLogger(name).addHandler(collector)
    return collector
