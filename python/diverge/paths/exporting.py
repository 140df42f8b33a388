"""A function that runs through torch.export, and then through whatever deploys the exported program.

An exported program is for arguments like its examples. A later call uses it if they have the examples' dtypes
and layouts, and sizes that its own guards accept. Any other call exports the function again.
"""

import io
import types
from typing import Any, Callable, Iterator, List, NamedTuple, Optional, Tuple

import torch
from torch.utils import _pytree as pytree

from .refusal import Unsupported, refusing

_NUMBERS = (bool, int, float, complex, type(None))
_BOX = "<number>"
_ASK_FOR_LAYOUT = {"stride", "storage_offset", "is_contiguous", "_base", "as_strided", "as_strided_scatter"}


class Deployment(NamedTuple):
    load: Callable[[Any], Callable[..., Any]]  # from an exported program to what runs it
    returns_numbers: bool = True  # as well as tensors
    writes_inputs: bool = True
    has_layouts: bool = True


class OfTensors(torch.nn.Module):  # type: ignore[misc]
    """The function, with its other arguments fixed. It may return its numbers as tensors, and may return what
    it would leave in the `copied` tensors in place of writing to them."""

    def __init__(self, function: Any, args: Any, boxes: bool, copied: List[int]) -> None:
        super().__init__()
        self.function, self.boxes, self.copied = function, boxes, copied
        self.fixed = [None if torch.is_tensor(arg) else arg for arg in args]
        self.places = [i for i, arg in enumerate(args) if torch.is_tensor(arg)]

    def forward(self, *tensors: Any) -> Any:
        given = [tensor.clone() if i in self.copied else tensor for i, tensor in enumerate(tensors)]
        args = list(self.fixed)
        for place, tensor in zip(self.places, given):
            args[place] = tensor
        result = self.function(*args)
        left = {str(i): given[i] for i in self.copied}
        return pytree.tree_map(_boxed, result) if self.boxes else result, left


def _boxed(value: Any) -> Any:
    if isinstance(value, (bool, torch.SymBool)):
        return {_BOX: torch.scalar_tensor(torch.sym_ite(value, 1, 0), dtype=torch.int64) != 0}
    if isinstance(value, (int, torch.SymInt)):
        return {_BOX: torch.scalar_tensor(value, dtype=torch.int64)}
    if isinstance(value, (float, torch.SymFloat)):
        return {_BOX: torch.scalar_tensor(value, dtype=torch.float64)}
    return {_BOX: []} if value is None else value


def _is_box(value: Any) -> bool:
    return isinstance(value, dict) and _BOX in value


def _unboxed(value: Any) -> Any:
    if not _is_box(value):
        return value
    return value[_BOX].item() if torch.is_tensor(value[_BOX]) else None


class Exported:
    """`dynamic` and `fullgraph` are torch.compile's. Here they mean dynamic sizes unless it is False, and a
    strict export."""

    def __init__(
        self, function: Any, deployment: Deployment, dynamic: Optional[bool] = None, fullgraph: bool = False
    ) -> None:
        self._function, self._deployment = function, deployment
        self._is_dynamic, self._is_strict = dynamic is not False, fullgraph
        self._versions: List[Tuple[Any, Any, Callable[..., Any]]] = []

    def __call__(self, *args: Any) -> Any:
        _require_stateless(self._function, args)
        tensors = [arg.detach() for arg in args if torch.is_tensor(arg)]
        is_plain = all(t.is_contiguous() and t.nbytes == t.untyped_storage().nbytes() for t in tensors)
        asks = _ASK_FOR_LAYOUT.intersection(_names_in(self._function.__code__))
        if asks and not is_plain and not self._deployment.has_layouts:
            raise Unsupported("a deployed model is given values, and not their layout in memory")
        with torch.no_grad():
            result, left = self._version_for(args, tensors)(*tensors)
            for i, contents in left.items():
                tensors[int(i)].copy_(contents)
        return pytree.tree_map(_unboxed, result, is_leaf=_is_box)

    def _version_for(self, args: Any, tensors: List[Any]) -> Callable[..., Any]:
        kind = [_kind_of(arg) for arg in args], _sharing(tensors), torch.get_default_dtype()
        for its_kind, guards, loaded in self._versions:
            if its_kind == kind and _accepts(guards, tensors):
                return loaded
        program = self._export(args, tensors, [])
        written = _written_inputs(program, len(tensors))
        if any(_sharing(tensors)[i] or _may_overlap(tensors[i]) for i in written):
            raise Unsupported("an exported program takes the inputs that it writes not to overlap")
        if written and not self._deployment.writes_inputs:
            program = self._export(args, tensors, written)
        guards = getattr(program.module(), "_guards_fn", None)
        self._versions.append((kind, guards, self._deployment.load(program)))
        return self._versions[-1][2]

    def _export(self, args: Any, tensors: List[Any], copied: List[int]) -> Any:
        """The strides of a tensor with gaps do not follow from its sizes, so those stay static."""
        module = OfTensors(self._function, args, not self._deployment.returns_numbers, copied)
        auto = torch.export.Dim.AUTO
        shapes = tuple({d: auto for d, n in enumerate(t.shape) if n > 1 and _is_dense(t)} for t in tensors)
        dynamic_shapes = (shapes,) if self._is_dynamic and tensors else None
        with refusing("torch.export"):
            return torch.export.export(
                module, tuple(tensors), dynamic_shapes=dynamic_shapes, strict=self._is_strict
            )


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _uses_state(function: Any, seen: List[Any]) -> bool:
    """Whether it, or a function beside it that it names, reaches an object that may change between calls."""
    seen.append(function)
    for value in (function.__globals__.get(name, torch) for name in _names_in(function.__code__)):
        if isinstance(value, types.FunctionType):
            if value.__globals__ is function.__globals__ and value not in seen and _uses_state(value, seen):
                return True
        elif isinstance(value, types.ModuleType):
            if value.__name__ == "random":
                return True
        elif not isinstance(value, (type, torch.library.CustomOpDef)):
            return True
    return bool(function.__closure__)


def _require_stateless(function: Any, args: Any) -> None:
    """An exported program neither reads nor changes Python's objects when it runs."""
    for arg in args:
        is_plain = type(arg) in (torch.Tensor, torch.nn.Parameter) and arg.layout == torch.strided
        if type(arg) not in _NUMBERS and not (is_plain and not (arg._is_zerotensor() or arg.is_conj())):
            raise Unsupported("an exported program takes only plain tensors and numbers")
    if _uses_state(function, []) or torch._C._is_any_autocast_enabled():
        raise Unsupported("an exported program follows no state of Python's, and no mode of its caller's")


def _dimension_order(tensor: Any) -> List[int]:
    return sorted(range(tensor.dim()), key=lambda d: -tensor.stride(d))


def _is_dense(tensor: Any) -> bool:
    return bool(tensor.permute(_dimension_order(tensor)).is_contiguous())


def _may_overlap(tensor: Any) -> bool:
    extent = 1
    for d in reversed(_dimension_order(tensor)):
        if tensor.shape[d] > 1 and tensor.stride(d) < extent:
            return True
        extent += (tensor.shape[d] - 1) * tensor.stride(d)
    return False


def _kind_of(leaf: Any) -> Any:
    """What an export takes for granted without a guard."""
    if not torch.is_tensor(leaf):
        return repr(leaf)
    layout = _dimension_order(leaf) if _is_dense(leaf) else (leaf.shape, leaf.stride())
    return leaf.dtype, leaf.device, [min(n, 2) for n in leaf.shape], layout, leaf.storage_offset()


def _sharing(tensors: List[Any]) -> List[List[int]]:
    """For each, the others that are on its storage."""
    storages = list(enumerate(tensor.untyped_storage().data_ptr() for tensor in tensors))
    return [[j for j, other in storages if j != i and other == own != 0] for i, own in storages]


def _accepts(guards: Any, tensors: List[Any]) -> bool:
    try:
        if guards is not None:
            guards(*tensors)
    except AssertionError:
        return False
    return True


def _written_by(node: Any) -> Iterator[Any]:
    """The traced values."""
    for i, parameter in enumerate(getattr(getattr(node.target, "_schema", None), "arguments", ())):
        if parameter.alias_info is not None and parameter.alias_info.is_write:
            given = node.args[i] if i < len(node.args) else node.kwargs.get(parameter.name)
            yield from (each.meta["val"] for each in pytree.tree_leaves(given) if each is not None)


def _written_inputs(program: Any, count: int) -> List[int]:
    """Among the last `count`, which are the user's. Declines a change of an input's sizes or strides."""
    inputs = program.graph.find_nodes(op="placeholder")
    storages = [node.meta["val"].untyped_storage()._cdata for node in inputs[len(inputs) - count :]]
    graphs = [each.graph for each in program.graph_module.modules() if isinstance(each, torch.fx.GraphModule)]
    written = set()
    for node in (node for graph in graphs for node in graph.nodes):
        for storage in {value.untyped_storage()._cdata for value in _written_by(node)}.intersection(storages):
            if torch.Tag.inplace_view not in node.target.tags:
                written.add(storage)
            elif "detach" not in str(node.target):
                raise Unsupported("an exported program does not change the layout of an input")
    return [i for i, storage in enumerate(storages) if storage in written]


def _saved_and_loaded(program: Any) -> Any:
    file = io.BytesIO()
    torch.export.save(program.run_decompositions(), file)
    file.seek(0)
    return torch.export.load(file).module()


AS_TRACED = Deployment(lambda program: program.module())
DECOMPOSED = Deployment(lambda program: program.run_decompositions().module())
SAVED_AND_LOADED = Deployment(_saved_and_loaded)
