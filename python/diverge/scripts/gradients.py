"""The part that one compiled call plays in a later backward pass of the script.

The call's autograd nodes are a region of the script's graph. Hooks record the gradients that cross into the
region and out of it, so the pass runs once and as the script asked, and the rest of the graph has no say.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Dict, Iterator, Tuple

import torch

from ..observe import Observer, has_memory
from ..schema_oracle import graph_nodes
from .ambient import Ambient
from .copies import is_ready, is_transformed
from .effects import Side, output_tensors, stored_tensors
from .intercept import Backward
from .snapshot import Rehearsal, Snapshot

Edge = Tuple[Any, int]  # a node, and which of its incoming gradients
Gradients = Dict[Any, Any]

MARK = "diverge"


def edge_of(tensor: Any) -> Edge | None:
    if not isinstance(tensor, torch.Tensor):  # already a GradientEdge
        return tensor.node, tensor.output_nr
    if not is_ready(tensor) or is_transformed(tensor) or not tensor.requires_grad or tensor.is_inference():
        return None
    if tensor.grad_fn is not None:
        return tensor.grad_fn, tensor.output_nr
    if tensor.layout != torch.strided or tensor.is_nested:
        return None
    with torch.enable_grad():
        node = tensor.view_as(tensor).grad_fn
    return None if node is None else node.next_functions[0]


def _results(snapshot: Snapshot, run: Rehearsal, result: Any) -> dict[str, Any]:
    """Every tensor to which the call may have given a history."""
    stored = {f"stored {name}": tensor for name, tensor in stored_tensors(snapshot, run).items()}
    named = {**output_tensors(result, snapshot), **dict(zip(snapshot.names, run.tensors)), **stored}
    return {**named, **{f"{name}.base": t._base for name, t in named.items() if t._base is not None}}


class Region:
    """Made before the compiled call, and closed after it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        edges = ((edge_of(tensor), i) for i, tensor in enumerate(snapshot.tensors[: len(snapshot.names)]))
        self._exits = {edge: i for edge, i in edges if edge is not None}
        self._entries: dict[Edge, tuple[str, Any]] = {}  # the name and the shape of a result
        self._nodes: set[Any] = set()
        self._outputs: list[Any] = []
        self._versions: list[int] = []
        self._hooks_before = [_hooks(tensor) for tensor in snapshot.tensors]
        self._hooks_added: list[list[Any]] = []
        self._hooked: list[tuple[Any, Edge, int]] = []  # each result, and how many hooks the call left on it

    def close(self, result: Any) -> bool:
        """Whether a gradient can pass through the call."""
        if not self._exits:
            return False
        self._outputs = list(output_tensors(result, self.snapshot).values())
        for name, tensor in _results(self.snapshot, self.snapshot.real(), result).items():
            edge = edge_of(tensor) if tensor.grad_fn is not None else None
            if edge is not None and edge not in self._exits:
                self._entries.setdefault(edge, (name, tensor.shape))
                self._hooked.append((tensor, edge, len(_hooks(tensor))))
        reached = graph_nodes([node for node, _ in self._entries], lambda *edge: edge in self._exits)
        self._nodes = {node for node in reached if not hasattr(node, "variable")}
        self._versions = self._current_versions()
        pairs = zip(self.snapshot.tensors, self._hooks_before)
        self._hooks_added = [_hooks(tensor)[len(before) :] for tensor, before in pairs]
        return bool(self._nodes)

    def passage(self, backward: Backward, graph: set[Any]) -> Passage | None:
        """None if the pass does not come through, or enters where the eager call has no counterpart."""
        if self._nodes.isdisjoint(graph):
            return None
        outside = [edge for node in graph - self._nodes for edge in node.next_functions]
        entering = [
            edge for edge in outside + list(map(edge_of, backward.roots)) if edge and edge[0] in self._nodes
        ]
        if not all(edge in self._entries for edge in entering):
            return None
        exits = dict(self._exits)
        if backward.inputs is not None:
            wanted = set(map(edge_of, backward.inputs))
            exits = {edge: i for edge, i in exits.items() if _leads_to(edge, wanted)}
        return Passage(self, self._nodes & graph, self._entries, exits)

    def mark(self, mark: object) -> None:
        """Puts `mark` into the metadata of the call's nodes, where it lasts as long as they do."""
        for node, _ in self._entries:
            node.metadata[MARK] = mark

    def later_hooks(self) -> Iterator[tuple[dict[int, Any], int, Edge]]:
        """Those that the script has put on the results since: each one's table and key, and the result's
        edge."""
        for tensor, edge, count in {id(hooked[0]): hooked for hooked in self._hooked}.values():
            for key in list(tensor._backward_hooks or {})[count:] if edge_of(tensor) == edge else ():
                yield tensor._backward_hooks, key, edge

    def written_since(self) -> bool:
        """Whether anything that the call reached or returned has been written after it."""
        return self._current_versions() != self._versions

    def _current_versions(self) -> list[int]:
        return [_version(t) for t in (*self.snapshot.tensors, *self._outputs)]

    def add_hooks(self, rehearsal: Rehearsal) -> None:
        """Gives the copies the hooks that the compiled call put on the originals."""
        for copy, hooks in zip(rehearsal.tensors, self._hooks_added):
            for hook in hooks:
                copy.register_hook(hook)

    def catch_up(self, rehearsal: Rehearsal) -> None:
        """Repeats on the copies what the script has written since the call."""
        for original, copy, version in zip(self.snapshot.tensors, rehearsal.tensors, self._versions):
            if has_memory(original) and original.shape == copy.shape and original.dtype == copy.dtype:
                with torch.no_grad(), contextlib.suppress(RuntimeError):
                    if _version(original) != version:
                        copy.copy_(original)
                    elif not torch.allclose(original, copy, equal_nan=True):
                        copy.data.copy_(original)


class Passage:
    """One backward pass through a region."""

    def __init__(
        self, region: Region, nodes: set[Any], entries: dict[Edge, tuple[str, Any]], exits: dict[Edge, int]
    ) -> None:
        self.region = region
        self.running = 0  # nodes of the region that have started and not returned
        self.entered = False
        self._nodes, self._entries, self._exits = nodes, entries, exits
        self._incoming: Gradients = {}
        self._outgoing: Gradients = {}
        self._caller = Ambient()
        self._ambient: Ambient | None = None  # when the pass reached the region

    @contextlib.contextmanager
    def watching(self, backward: Backward, graph: set[Any]) -> Iterator[None]:
        for root, cotangent in zip(backward.roots, backward.cotangents):
            if edge_of(root) in self._entries and cotangent is not None:
                _accumulate(self._incoming, edge_of(root), cotangent)
        handles = []
        for node in graph:
            if node in self._nodes:
                handles.append(node.register_prehook(self._started))
                handles.append(node.register_hook(self._recorder(node, self._exits, self._outgoing, 1)))
            elif any(edge in self._entries for edge in node.next_functions):
                handles.append(node.register_hook(self._recorder(node, self._entries, self._incoming, 0)))
        hooks = [(table, key, table[key], edge) for table, key, edge in self.region.later_hooks()]
        for table, key, hook, edge in hooks:
            table[key] = functools.partial(self._through_hook, hook, edge)
        try:
            yield
        finally:
            for handle in handles:
                handle.remove()
            for table, key, hook, _ in hooks:
                if key in table:
                    table[key] = hook

    def _through_hook(self, hook: Any, edge: Edge, grad: Any) -> Any:
        """What the script's hook makes of a gradient enters the region in its place."""
        before = None if grad is None else grad.detach().clone()
        result = hook(grad)
        if before is not None:
            _accumulate(self._incoming, edge, -before)
            _accumulate(self._incoming, edge, grad if result is None else result)
        return result

    def expected(self, rehearsal: Rehearsal, result: Any) -> Side:
        """The gradients of an eager call that has just returned `result`."""
        results = _results(self.region.snapshot, rehearsal, result)
        roots, cotangents = [], []
        for edge, cotangent in self._incoming.items():
            name, shape = self._entries[edge]
            if name not in results or results[name].shape != shape or not results[name].requires_grad:
                return Side([], unseen=(f"a gradient enters at {name}, which has none in the eager call",))
            roots.append(results[name])
            cotangents.append(cotangent)
        self.region.catch_up(rehearsal)
        # The backward has the modes and the random numbers of its own moment, and not those of the call.
        if self._ambient is not None:
            self._ambient.restore()
        return self._differentiate(rehearsal, roots, cotangents)

    def actual(self, rehearsal: Rehearsal) -> Side:
        """What left the region, carried on to the leaves of the copies. A gradient may rightly go either to
        a view or to its base, and only there do the two ways meet."""
        self.region.add_hooks(rehearsal)
        roots = [rehearsal.tensors[self._exits[edge]] for edge in self._outgoing]
        return self._differentiate(rehearsal, roots, list(self._outgoing.values()))

    def _differentiate(self, rehearsal: Rehearsal, roots: list[Any], cotangents: list[Any]) -> Side:
        names: dict[int, str] = {}
        leaves: list[Any] = []
        for index in self._exits.values():
            leaf = rehearsal.leaves[index]
            if leaf is not None and id(leaf) not in names:
                names[id(leaf)] = self.region.snapshot.names[index]
                leaves.append(leaf)
        grads = [None] * len(leaves)
        if roots and leaves:
            grads = torch.autograd.grad(roots, leaves, cotangents, allow_unused=True)
        observer = Observer()
        for leaf, grad in zip(leaves, grads):
            observer.add_gradient(f"gradient of {names[id(leaf)]}", leaf, grad)
        return Side(observer.observations)

    def _started(self, _: Any) -> None:
        self.running += 1
        self.entered = True
        self._ambient = self._ambient or Ambient(modes_of=self._caller)

    def _recorder(self, node: Any, edges: dict[Edge, Any], totals: Gradients, finished: int) -> Any:
        def record(grads: Any, _: Any) -> None:
            self.running -= finished
            for edge, grad in zip(node.next_functions, grads):
                if edge in edges and grad is not None:
                    _accumulate(totals, edge, grad)

        return record


def _accumulate(totals: Gradients, edge: Any, grad: Any) -> None:
    with torch.no_grad():
        totals[edge] = totals[edge] + grad if edge in totals else grad.detach().clone()


def _hooks(tensor: Any) -> list[Any]:
    return list((tensor._backward_hooks or {}).values()) if is_ready(tensor) else []


def _version(tensor: Any) -> int:
    return 0 if not is_ready(tensor) or tensor.is_inference() else int(tensor._version)


def _leads_to(edge: Edge, wanted: set[Edge | None]) -> bool:
    return edge in wanted or any(
        not wanted.isdisjoint(node.next_functions) for node in graph_nodes([edge[0]])
    )
