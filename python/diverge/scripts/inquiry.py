"""Answers the judge's questions about the call that it has just seen: what it is made of, and how a part of
it fares alone. oracles/torch/scripts/inquiry.cpp asks them."""

from __future__ import annotations

import contextlib
import functools
import re
import warnings
from typing import Any, Callable, ContextManager, Iterator

import torch

from .. import failures
from ..channel import Channel, Json
from ..observe import Observer
from . import compilers, layers, pieces, repro
from .ambient import torch_streams
from .compilers import Compiler
from .effects import Side, observe_call, observe_modes, output_tensors, stored_tensors
from .pieces import Piece
from .randomness import Draws
from .recording import Recording
from .snapshot import Invocation, Rehearsal, Snapshot
from .steps import Rehearsals, Step, rehearse

_OBSERVED = re.compile(r"(?:gradient of )?(in|out)(\d+)")


class Inquiry:
    def __init__(
        self, snapshot: Snapshot, compiler: Compiler, site: Json, compiling: Callable[[], ContextManager[Any]]
    ) -> None:
        """`site` is the script's line that makes the call. Compiled code runs inside `compiling()`."""
        self._snapshot, self._compiler, self._site, self._compiling = snapshot, compiler, site, compiling
        self._escaping: set[int] = set()
        self._last: tuple[Json, Snapshot, Piece | None] | None = None

    def serve(self, request: Json, channel: Channel) -> Json:
        """Returns the first request that is no question."""
        while "ask" in request:
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    if request["ask"] == "try":
                        request = self._step(request).submit(channel, {})
                        continue
                    getattr(self, f"_tell_{request['ask']}")(request, channel)
            except (EOFError, ConnectionError):
                raise
            except Exception as error:
                channel.send({"trouble": f"{type(error).__name__}: {error}"})
            request = channel.receive()
        return request

    def _tell_ops(self, _: Json, channel: Channel) -> None:
        rows = [
            {
                **self._place(op.module, {"file": op.file, "line": op.line} if op.file else {}),
                "op": op.name,
                "layer": id(op.module) if op.module is not None else 0,
                **{key: getattr(op, key) for key in ("signature", "family", "size", "is_half", "is_view")},
            }
            for op in self._recording.ops
        ]
        function = self._snapshot.invocation.function
        whole = self._place(layers.module_of(function), layers.source_of(function))
        channel.send({"ops": rows, "whole": whole, "backend": self._compiler.name})

    def _tell_layers(self, _: Json, channel: Channel) -> None:
        rows = [{**self._place(m, layers.source_of(m)), "parent": parent} for m, parent in self._layers]
        channel.send({"layers": rows})

    def _tell_distances(self, request: Json, channel: Channel) -> None:
        """Each row also has the op that its tensor belongs to."""
        rows = self._step(request).distances()
        piece = self._part(request["part"])[1]
        for row in rows:
            if piece and (found := _OBSERVED.match(row["name"])):
                row["op"] = (piece.outputs if found[1] == "out" else [op for op, _ in piece.inputs])[
                    int(found[2])
                ]
        channel.send({"distances": [row for row in rows if "op" in row]})

    def _tell_script(self, request: Json, channel: Channel) -> None:
        piece = self._cut(request["part"])
        channel.send(*repro.write(piece, self._tensors(piece), self._compiler.varied(request), request))

    def _place(self, module: Any, source: Json) -> Json:
        kind = None if module is None else type(module).__name__
        return {"module": self._paths.of(module), "class": kind, **(source or self._site)}

    @functools.cached_property
    def _paths(self) -> layers.Paths:
        return layers.Paths()

    @functools.cached_property
    def _layers(self) -> list[layers.Layer]:
        return layers.layers_of(self._snapshot)

    @functools.cached_property
    def _recording(self) -> Recording:
        return self._record(Recording())

    def _record(self, recording: Recording) -> Recording:
        with self._snapshot.rehearsal() as rehearsal, contextlib.suppress(Exception):
            with recording:
                result = rehearsal.invocation.run()
            left = {**output_tensors(result, self._snapshot), **stored_tensors(self._snapshot, rehearsal)}
            self._escaping = set(map(recording.number, left.values()))
        return recording

    def _cut(self, part: Json) -> Piece:
        recording = self._recording
        return pieces.cut(
            recording, part["ops"], self._escaping, part.get("apart", False), part.get("watched", [])
        )

    def _tensors(self, piece: Piece) -> list[Any]:
        kept = self._record(Recording(set(piece.inputs))).kept
        return [kept[key] for key in piece.inputs]

    def _part(self, part: Json) -> tuple[Snapshot, Piece | None]:
        """Some "ops", a "layer", or else the whole call."""
        if "layer" in part:
            return layers.first_call(self._snapshot, self._layers[part["layer"]].module), None
        if "ops" not in part:
            return self._snapshot, None
        if self._last is None or self._last[0] != part:
            self._last = None
            piece = self._cut(part)
            tensors = self._tensors(piece)
            with torch.enable_grad():
                if "data" in part:
                    tensors = repro.stand_ins(piece, tensors, part)
                elif piece.writes:
                    tensors = [tensor.clone() if tensor.requires_grad else tensor for tensor in tensors]
            with piece.in_its_modes():
                self._last = part, Snapshot(Invocation(piece.function(), tuple(tensors), {}), []), piece
        return self._last[1:]

    def _step(self, request: Json) -> Step:
        snapshot, _ = self._part(request["part"])
        compiler = self._compiler.varied(request)
        streams = []

        def observe(rehearsal: Rehearsal, result: Any) -> Side:
            streams.append(torch_streams())
            if request["backward"]:
                return _gradients(snapshot, rehearsal, result)
            return observe_call(snapshot, rehearsal, result, set())

        def perform(rehearsal: Rehearsal, context: ContextManager[Any]) -> Side:
            streams.append(torch_streams())
            with context:
                result = rehearsal.invocation.run()
            return observe(rehearsal, result)

        expected = rehearse(snapshot, perform)
        if request.get("eager_only"):
            return Step(expected, expected, Rehearsals(snapshot, perform, expected, None))
        draws, watched = Draws(streams[0], streams[-1], compiler.backend), len(snapshot.watched)
        with snapshot.rehearsal() as rehearsal, self._varying(request), draws.compiling(), self._compiling():
            invocation = rehearsal.invocation._replace(
                function=compiler.compile(rehearsal.invocation.function)
            )
            try:
                actual = observe(rehearsal._replace(is_eager=False), invocation.run())
                draws.note(streams[-1])
            except Exception as error:
                actual = Side(observe_modes(), failures.describe(error, compiled=True))
        if len(snapshot.watched) > watched:
            expected = rehearse(snapshot, perform)
        return Step(expected, actual, Rehearsals(snapshot, perform, expected, draws))

    @contextlib.contextmanager
    def _varying(self, request: Json) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if "switch" in request:
                stack.enter_context(compilers.switched(*request["switch"]))
            if "uncompiled" in request:
                (cls, *_) = [
                    type(m) for m in self._snapshot.modules if type(m).__name__ == request["uncompiled"]
                ]
                stack.enter_context(compilers.left_uncompiled(cls))
            yield


def _gradients(snapshot: Snapshot, rehearsal: Rehearsal, result: Any) -> Side:
    roots = [tensor for tensor in output_tensors(result, snapshot).values() if tensor.requires_grad]
    leaves = {
        id(leaf): (name, leaf) for name, leaf in zip(snapshot.names, rehearsal.leaves) if leaf is not None
    }
    observer = Observer()
    if roots and leaves:
        with torch.autocast(roots[0].device.type, enabled=False):
            wanted = [leaf for _, leaf in leaves.values()]
            grads = torch.autograd.grad(roots, wanted, list(map(repro.cotangent, roots)), allow_unused=True)
        for (name, leaf), grad in zip(leaves.values(), grads):
            observer.add_gradient(f"gradient of {name}", leaf, grad)
    return Side(observer.observations)
