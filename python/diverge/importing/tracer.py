"""Records one eager run of a function as statements."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator, Protocol, Sequence

import torch
from torch.overrides import TorchFunctionMode

from .. import spelling
from ..op_call import PYTORCH_LIBRARIES, tensors_in
from ..spelling import Inexpressible
from . import scalars
from .catalog import Catalog, Spelled, callee_of, normalized
from .inputs import data_call
from .paths import Decision, Path, Return, Statement
from .scalars import Traced, untraced

_QUESTIONS = {"numel": "numel", "nelement": "numel", "storage_offset": "storage_offset", "item": "item"}
_BEYOND_PROGRAMS = ("backward", "requires_grad_", "register_hook", "numpy")
_SILENT = ("Tensor.__repr__", "Tensor.__format__", "Tensor.__hash__", "torch._set_grad_enabled")


class Definitions(Protocol):
    def define_operator(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> str | None:
        """Declares a custom op, and returns its callee. None for one that the script did not define."""


class Tracer(TorchFunctionMode):  # type: ignore[misc]
    """`forced` overrides the first decisions, to explore an arm that no call took."""

    def __init__(self, catalog: Catalog, definitions: Definitions, forced: Sequence[bool] = ()) -> None:
        super().__init__()
        self.path: Path = []
        self.raised: Exception | None = None  # by the last statement
        self.adopt: Callable[[Any], str | None] = lambda tensor: None  # names a tensor from outside
        self.keeps_unused = True
        self._catalog, self._definitions, self._forced = catalog, definitions, list(forced)
        self._names: dict[int, tuple[Any, str]] = {}  # the value is kept so that its id stays its own
        self._label = ""  # the decisions so far, which keeps names in different arms apart
        self._count = 0
        self._paused = False
        self._grad_mode = torch.is_grad_enabled()

    def bind(self, value: Any, name: str) -> Any:
        """Returns what the function should be given for a parameter."""
        if isinstance(value, (int, float)):
            return scalars.traced(value, name, self)
        if isinstance(value, (list, tuple)):
            items = [self.record_value("getitem", [name, f"[{i}]"], item) for i, item in enumerate(value)]
            return type(value)(items)
        if isinstance(value, torch.Tensor):
            self._names.setdefault(id(value), (value, name))
        return value

    def finish(self, results: Sequence[Any]) -> Path:
        return [*self.path, Return(tuple(spelling.literal(result, self.name_of) for result in results))]

    def name_of(self, value: Any) -> str | None:
        if isinstance(value, Traced):
            return value.name
        if not isinstance(value, torch.Tensor):
            return None
        if id(value) not in self._names:
            name = self.adopt(value)
            if name is None:
                raise Inexpressible("a tensor that comes from outside PyTorch's ops")
            self._names[id(value)] = (value, name)
        return self._names[id(value)][1]

    def scalar(self, op: str, operands: tuple[Any, ...], value: Any) -> Any:
        return self.record_value(op, [spelling.literal(operand, self.name_of) for operand in operands], value)

    def decide(self, condition: Traced) -> bool:
        position = len(self._label)
        taken = self._forced[position] if position < len(self._forced) else bool(condition.value)
        self.path.append(Decision(condition.name, taken))
        self._label += "y" if taken else "n"
        return taken

    def record_value(self, op: str, operands: list[str], value: Any) -> Any:
        name = self._fresh()
        self.path.append(Statement((name,), f"{op}({', '.join(operands)})", removable=True))
        return self.bind(value, name)

    def record_call(self, call: Spelled, run: Callable[[], Any], may_be_native: bool = False) -> Any:
        """Runs the call, and names the tensors that it gives. One that raises ends the path."""
        spelling.call_text(call.callee, call.args, call.kwargs, self.name_of)
        no_grad = self._grad_mode and not torch.is_grad_enabled()
        try:
            with self.paused():
                returned, self.raised = run(), None
        except Exception as error:
            returned, self.raised = None, error
        results = [] if call.writes else list(tensors_in(returned))
        count = len(results) if self.raised is None else int(not call.writes)
        if may_be_native:
            call = self._catalog.native(call, count) or call
        text = spelling.call_text(call.callee, call.args, call.kwargs, self.name_of)
        names = tuple(self._fresh() for _ in range(count))
        self.path.append(Statement(names, text, bool(names) and not self.keeps_unused, no_grad))
        for result, name in zip(results, names):
            self._names[id(result)] = (result, name)
        if self.raised is not None:
            raise self.raised
        return returned

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        before, self._paused = self._paused, True
        try:
            yield
        finally:
            self._paused = before

    def is_recording(self) -> bool:
        return not self._paused

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}

        def run() -> Any:
            return function(*untraced(args), **{key: untraced(value) for key, value in kwargs.items()})

        callee = callee_of(function)
        if self._paused or callee in _SILENT:
            return run()
        if torch._C._functorch.peek_interpreter_stack() is not None:
            raise Inexpressible("a torch.func transform")
        if torch.is_autocast_enabled() or torch.is_autocast_cpu_enabled():
            raise Inexpressible("autocast")
        name = callee.rpartition(".")[2]
        if callee.startswith("torch.ops.") and callee.split(".")[2] not in PYTORCH_LIBRARIES:
            with self.paused():
                custom = self._definitions.define_operator(function, args, kwargs)
            return self.record_call(Spelled(custom or callee, list(args), kwargs), run)
        if name == "__set__":
            raise Inexpressible("an assignment to an attribute of a tensor")
        if name in _BEYOND_PROGRAMS or callee.endswith("autograd.grad"):
            raise Inexpressible(f"a call of {name} inside the function")
        if name in ("tensor", "as_tensor") and not list(tensors_in(args)):
            return self._constant(args[0], run())
        if name in ("shape", "size", "stride", "tolist", "__bool__", *_QUESTIONS):
            return self._answer(name, args, kwargs, run())
        if _only_asks(function, name):
            answer = run()
            if not list(tensors_in(answer)):
                return answer
        return self.record_call(normalized(callee, list(args), dict(kwargs)), run, may_be_native=True)

    def _answer(self, question: str, args: Any, kwargs: dict[str, Any], answer: Any) -> Any:
        """A question about a tensor whose answer is made of numbers."""
        tensor = args[0]
        if question in _QUESTIONS:
            return self.scalar(_QUESTIONS[question], (tensor,), answer)
        if question == "__bool__":
            return bool(self.scalar("item", (tensor,), tensor.item()))
        if question == "tolist":
            return self._items(tensor)
        op = "stride" if question == "stride" else "size"
        if isinstance(answer, int):
            return self.scalar(op, (tensor, *args[1:], *kwargs.values()), answer)
        return type(answer)([self.scalar(op, (tensor, dim), size) for dim, size in enumerate(answer)])

    def _items(self, tensor: Any) -> Any:
        if tensor.dim() == 0:
            return self.scalar("item", (tensor,), tensor.item())
        rows = [
            self.record_value("getitem", [str(self.name_of(tensor)), f"[{i}]"], row)
            for i, row in enumerate(tensor)
        ]
        return [self._items(row) for row in rows]

    def _constant(self, data: Any, tensor: Any) -> Any:
        if isinstance(data, Traced):
            return self.record_call(Spelled("full", [[], data, tensor.dtype], {}), lambda: tensor)
        name = self._fresh()
        self.path.append(Statement((name,), data_call(tensor, exactly=True), removable=True))
        return self.bind(tensor, name)

    def _fresh(self) -> str:
        self._count += 1
        return f"v{self._count}_{self._label}"


def _only_asks(function: Any, name: str) -> bool:
    """Whether the function changes nothing, and usually gives something other than a tensor."""
    asks = ("dim", "ndimension", "element_size", "result_type", "get_device", "data_ptr", "untyped_storage")
    converts = ("__len__", "__int__", "__index__", "__float__", "equal", "allclose")
    return (
        getattr(function, "__name__", "") == "__get__"
        or name.startswith(("is_", "_is_"))
        or name in asks + converts
    )
