"""Runs a script with nothing compiled, and proposes programs that make the calls that it would compile."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import Any, Iterator, Sequence
from unittest import mock

import torch

from .. import spelling
from ..channel import Channel, Json
from ..schema_oracle import graph_nodes
from ..scripts.gradients import Region, edge_of
from ..scripts.intercept import Backward, Compiled, Interceptor, Phase
from ..scripts.snapshot import Invocation, Snapshot
from ..scripts.values import Describer
from ..spelling import Inexpressible
from . import paths
from .catalog import Catalog, Spelled
from .definitions import Definitions, Registry
from .inputs import call_block
from .options import option_lines, read_settings
from .paths import Path
from .tracer import Tracer

MAX_CALLS = 32
_MAX_EXPLORED = 8  # arms of branches that no call took


@dataclasses.dataclass
class _Call:
    options: list[str]
    arity: int
    path: Path
    explored: list[Path]
    block: list[str]
    region: Region | None = None  # until a backward pass has gone through it


def import_script(request: Json, channel: Channel) -> None:
    """Sends {"program": text} for each group of calls that one function can make, and {"obstacle": construct}
    for the calls that none can."""
    interceptor = Interceptor(request["path"], request["backend"], request["script"])
    importer = _Importer(interceptor, request)
    interceptor.run(importer)
    # Each cotangent reaches other code in a compiled backward, and the script's own is not kept.
    for cotangent in ("random", "expanded"):
        for text in importer.programs(cotangent):
            channel.send({"program": text})
    for obstacle in dict.fromkeys(importer.obstacles):
        channel.send({"obstacle": obstacle})


class _Importer:
    def __init__(self, interceptor: Interceptor, request: Json) -> None:
        self.obstacles: list[str] = []
        self._interceptor = interceptor
        self._backends = request["backends"]
        self._catalog = Catalog(request["catalog"])
        self._definitions = Definitions(self._catalog, Registry())
        self._stock = read_settings()
        self._events: list[tuple[str, _Call]] = []  # "call" or "backward"

    def call(self, eager: Invocation, compiled: Compiled) -> Any:
        with self._interceptor.entering(Phase.EAGER):
            if self._interceptor.calls > MAX_CALLS:
                self.obstacles.append(f"more than {MAX_CALLS} calls")
                return eager.run()
            snapshot = Snapshot(eager, self._interceptor.bystanders())
            try:
                call = self._capture(snapshot, compiled)
            except Inexpressible as obstacle:
                self.obstacles.append(str(obstacle))
                return eager.run()
            self._events.append(("call", call))
            region = Region(snapshot)
            result = eager.run()
            call.region = region if region.close(result) else None
            return result

    def backward(self, backward: Backward) -> Any:
        graph = graph_nodes([edge[0] for edge in map(edge_of, backward.roots) if edge is not None])
        for _, call in list(self._events):
            if call.region is not None and call.region.passage(backward, graph) is not None:
                call.region = None
                self._events.append(("backward", call))
                if torch.is_autocast_enabled() or torch.is_autocast_cpu_enabled():
                    self.obstacles.append("autocast around a backward pass")
        with self._interceptor.entering(Phase.EAGER):
            return backward.run()

    def programs(self, cotangent: str) -> Iterator[str]:
        groups: list[list[_Call]] = []
        for call in (call for kind, call in self._events if kind == "call"):
            group = next((group for group in groups if _fits(group, call)), None)
            if group is None:
                groups.append([call])
            else:
                group.append(call)
        if len(groups) > 1:
            self.obstacles.append("calls that run different functions, or differ in a way that is not traced")
        for group in groups:
            numbers = {id(call): number for number, call in enumerate(group)}
            steps = [
                call.block if kind == "call" else [f"backward call={numbers[id(call)]} cotangent={cotangent}"]
                for kind, call in self._events
                if id(call) in numbers
            ]
            function = spelling.block(
                f"fn({', '.join(f'x{i}' for i in range(group[0].arity))})", _body(group).text()
            )
            ops = self._definitions.blocks.values()
            yield "".join(
                f"{line}\n" for part in (["dvg 1"], group[0].options, *ops, function, *steps) for line in part
            )

    def _capture(self, snapshot: Snapshot, compiled: Compiled) -> _Call:
        if snapshot.obstacle:
            raise Inexpressible(snapshot.obstacle)
        options = option_lines(compiled.options, self._stock, self._backends)
        path, args = self._trace(snapshot, [], None)
        explored = []
        taken = paths.decisions(path)
        for position in range(min(len(taken), _MAX_EXPLORED)):
            with contextlib.suppress(Inexpressible):
                explored.append(self._trace(snapshot, [*taken[:position], not taken[position]], args)[0])
        return _Call(options, len(args), path, explored, call_block(args))

    def _trace(
        self, snapshot: Snapshot, forced: list[bool], known: list[Any] | None
    ) -> tuple[Path, list[Any]]:
        """The path, and the original of each parameter: the arguments, then the other tensors that it uses.
        A forced path may use no parameters but the `known` ones, and must not raise."""
        parameters: list[Any] = []
        with snapshot.rehearsal() as rehearsal:
            tracer = Tracer(self._catalog, self._definitions, forced)
            originals = dict(zip(map(id, rehearsal.tensors), snapshot.tensors))

            def adopt(tensor: Any) -> str | None:
                original = originals.get(id(tensor))
                if original is not None and known is None:
                    parameters.append(original)
                places = [i for i, value in enumerate(known or parameters) if value is original]
                return f"x{places[0]}" if places and original is not None else None

            def bind(value: Any) -> Any:
                if type(value) in (list, tuple):
                    return type(value)(map(bind, value))
                if not isinstance(value, (torch.Tensor, int, float)):
                    return value
                parameters.append(originals.get(id(value), value))
                return tracer.bind(value, f"x{len(parameters) - 1}")

            tracer.adopt = adopt
            function, args, kwargs = rehearsal.invocation
            invocation = Invocation(function, bind(args), {key: bind(value) for key, value in kwargs.items()})
            try:
                with self._following(tracer), tracer:
                    result = invocation.run()
            except Exception as error:
                if forced or error is not tracer.raised:
                    raise Inexpressible(f"Python code that raises {type(error).__name__}") from None
                last = tracer.path[-1]
                return [*tracer.path, paths.Return(getattr(last, "results", ()))], parameters
            leaves = (leaf for _, leaf in Describer().result(result))
            return tracer.finish(
                [leaf for leaf in leaves if isinstance(leaf, (torch.Tensor, int, float))]
            ), parameters

    @contextlib.contextmanager
    def _following(self, tracer: Tracer) -> Iterator[None]:
        """Makes the functions that no mode sees record themselves."""

        def recording(op: str, operands: int) -> Any:
            def record(*args: Any, **_: Any) -> None:
                if tracer.is_recording():
                    tracer.record_call(Spelled(op, list(args[:operands]), {}, writes=True), lambda: None)

            return record

        def length(value: Any) -> Any:
            return value.size(0) if isinstance(value, torch.Tensor) else len(value)

        script = {"print": recording("graph_break", 0), "len": length}
        script = {name: value for name, value in script.items() if name not in vars(self._interceptor.module)}
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._definitions.following_functions(tracer))
            stack.enter_context(mock.patch.object(torch, "_check", recording("check", 1)))
            stack.enter_context(mock.patch.object(torch._dynamo, "graph_break", recording("graph_break", 0)))
            for name, value in script.items():
                stack.enter_context(mock.patch.object(self._interceptor.module, name, value, create=True))
            yield


def _fits(group: Sequence[_Call], call: _Call) -> bool:
    if (call.options, call.arity) != (group[0].options, group[0].arity):
        return False
    return _merges([member.path for member in (*group, call)])


def _merges(candidates: list[Path]) -> bool:
    try:
        paths.merge(candidates)
    except paths.Conflict:
        return False
    return True


def _body(group: list[_Call]) -> paths.Body:
    merged = [call.path for call in group]
    for path in (path for call in group for path in call.explored):
        if _merges([*merged, path]):
            merged.append(path)
    return paths.merge(merged)
