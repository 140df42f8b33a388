"""One call of an operator, as a dispatch mode sees it."""

from __future__ import annotations

from typing import Any, Callable, Iterator, NamedTuple

import torch

# An operator of any other library is a custom op.
PYTORCH_LIBRARIES = (
    *("aten", "prim", "prims", "profiler", "inductor", "quantized", "quantized_decomposed", "onednn", "onnx"),
    *("mkldnn", "mkl", "c10d", "c10d_functional", "_c10d_functional", "rngprims", "debugprims", "fsdp"),
    *("export", "streams", "symm_mem", "inductor_prims", "_inductor_test", "_dtensor", "flex_lib"),
)


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from tensors_in(item)


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [map_leaves(function, item) for item in value]
    return function(value)


def is_written(parameter: Any) -> bool:
    return parameter.alias_info is not None and bool(parameter.alias_info.is_write)


class OpCall(NamedTuple):
    op: Any
    named: dict[str, Any]  # the arguments that were passed, by their names in the schema
    positional: int  # how many of them came by position

    @staticmethod
    def of(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> OpCall:
        names = [parameter.name for parameter in op._schema.arguments]
        return OpCall(op, {**dict(zip(names, args)), **(kwargs or {})}, len(args))

    @property
    def name(self) -> str:
        """The same for aten.add_.Tensor as for aten._foreach_add.List: add. Outside ATen, it is qualified."""
        namespace, _, name = str(self.op._schema.name).partition("::")
        if namespace != "aten":
            return f"{namespace}::{name}"
        name = name[len("_foreach_") :] if name.startswith("_foreach_") else name
        return name[:-1] if name.endswith("_") and not name.endswith("__") else name

    def run(self) -> Any:
        items = list(self.named.items())
        return self.op(*(value for _, value in items[: self.positional]), **dict(items[self.positional :]))

    def with_first(self, value: Any) -> OpCall:
        return self._replace(named={**self.named, next(iter(self.named)): value})

    def map(self, function: Callable[[Any], Any]) -> OpCall:
        return self._replace(named={name: map_leaves(function, value) for name, value in self.named.items()})

    def first(self) -> Any:
        return next(iter(self.named.values()), None)

    def tensors(self) -> list[Any]:
        return list(tensors_in(list(self.named.values())))

    def operands(self) -> list[Any]:
        """The tensors whose elements the op may read."""
        read = [p.name for p in self.op._schema.arguments if not (p.kwarg_only and is_written(p))]
        return list(tensors_in([self.named.get(name) for name in read]))

    def written(self) -> list[Any]:
        names = [p.name for p in self.op._schema.arguments if is_written(p)]
        # Batch norm updates its statistics without saying so.
        if self.name == "native_batch_norm" and self.named.get("training"):
            names += ["running_mean", "running_var"]
        return list(tensors_in([self.named.get(name) for name in names]))

    def results(self, returned: Any) -> list[Any]:
        """Every tensor that the call made or wrote, given what it returned."""
        schema = self.op._schema
        values = returned if len(schema.returns) > 1 else [returned]
        fresh = [value for value, slot in zip(values, schema.returns) if slot.alias_info is None]
        return self.written() + list(tensors_in(fresh))

    def only_views(self) -> bool:
        returns = self.op._schema.returns
        is_view = any(slot.alias_info is not None and not slot.alias_info.is_write for slot in returns)
        return is_view or self.name == "_unsafe_view" or torch.Tag.inplace_view in self.op.tags
