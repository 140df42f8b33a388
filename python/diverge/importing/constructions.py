"""How a script's objects were made, and what they hold."""

from __future__ import annotations

import collections
import contextlib
import inspect
import sys
import types
from typing import Any, Iterator, NamedTuple

import torch

from .code import is_own

_OF_LIBRARIES = (torch.nn.Module, torch.optim.Optimizer, torch.autocast, torch.no_grad, torch.enable_grad)
_HOOKS = {
    "_forward_pre_hooks": "register_forward_pre_hook",
    "_forward_hooks": "register_forward_hook",
    "_backward_hooks": "register_full_backward_hook",
}
_BARE_MODULE = set(vars(torch.nn.Module()))


class Construction(NamedTuple):
    made: Any  # kept so that its id stays its own
    arguments: list[
        tuple[str, Any, bool]
    ]  # each with its name, and whether it has a default that it differs from
    contents: dict[tuple[str, Any], Any]  # when the constructor returned


def contents(value: Any) -> dict[tuple[str, Any], Any]:
    """By kind of place, and key."""
    if isinstance(value, (list, set, collections.deque)):
        return {("item", i): item for i, item in enumerate(value)}
    if isinstance(value, dict):
        return {("key", key): item for key, item in value.items()}
    if isinstance(value, torch.Tensor):
        return {("attribute", "grad"): value.grad} if value.is_leaf and value.requires_grad else {}
    if isinstance(value, torch.optim.Optimizer):
        return {("rate", i): group["lr"] for i, group in enumerate(value.param_groups)}
    held = dict(getattr(value, "__dict__", {}))
    if not isinstance(value, torch.nn.Module):
        return {
            ("attribute", name): item
            for name, item in held.items()
            if name != "prev" and not name.startswith("prev_")
        }
    own = {name: item for name, item in held.items() if name not in _BARE_MODULE or name == "training"}
    places = {
        ("attribute", name): item for name, item in {**own, **value._parameters, **value._modules}.items()
    }
    places.update({("buffer", name): item for name, item in value._buffers.items()})
    return {
        **places,
        **{(method, key): hook for table, method in _HOOKS.items() for key, hook in held[table].items()},
    }


@contextlib.contextmanager
def recording(made: dict[int, Construction]) -> Iterator[None]:
    """Notes each object's outermost call of `__init__`."""
    entered: dict[types.FrameType, tuple[Any, list[tuple[str, Any, bool]]]] = {}

    def profile(frame: types.FrameType, event: str, _: Any) -> None:
        code = frame.f_code
        if code.co_name != "__init__" or not code.co_argcount:
            return
        if event == "return" and frame in entered:
            self, arguments = entered.pop(frame)
            with torch._C.DisableTorchFunction():
                made[id(self)] = Construction(
                    self,
                    arguments,
                    contents(self)
                    if not isinstance(self, torch.nn.Module) or hasattr(self, "_modules")
                    else {},
                )
        elif event == "call":
            self = frame.f_locals[code.co_varnames[0]]
            is_wanted = issubclass(type(self), _OF_LIBRARIES) or is_own(type(self))
            if is_wanted and not any(other is self for other, _ in entered.values()):
                entered[frame] = self, _arguments(frame, type(self))

    sys.setprofile(profile)
    try:
        yield
    finally:
        sys.setprofile(None)


def _arguments(frame: types.FrameType, kind: Any) -> list[tuple[str, Any, bool]]:
    arguments: list[tuple[str, Any, bool]] = []
    for parameter in list(inspect.signature(kind.__init__).parameters.values())[1:]:
        value = frame.f_locals.get(parameter.name)
        if parameter.kind is parameter.VAR_POSITIONAL:
            arguments += [("", item, False) for item in value or ()]
        elif parameter.kind is parameter.VAR_KEYWORD:
            arguments += [(name, item, True) for name, item in (value or {}).items()]
        elif value is not parameter.default and not (
            type(value) in (int, float, str) and value == parameter.default
        ):
            arguments.append((parameter.name, value, parameter.default is not parameter.empty))
    return arguments
