"""An exception as the Failure of oracles/trace.h: its innermost cause, where that was raised, and the
evidence by which oracles/judge/excuses.cpp tells whether the compiler broke or merely declined."""

from __future__ import annotations

import os
import re
import traceback
from typing import Iterator, NamedTuple

import torch

from .channel import Json
from .paths.refusal import Unsupported

_TORCH = os.path.dirname(torch.__file__) + os.sep
_WORKER = os.path.dirname(__file__) + os.sep
_MAX_TEXT = 12000

# With its source lines. The harness is a program's `run`, which enters our steps through contextlib.
_OUR_FRAME = re.compile(
    rf'^  File "({re.escape(_WORKER)}.*|.*/contextlib\.py", .*__exit__|<dvg_\w+>", .* in run)\n(    .*\n)*',
    re.M,
)

# These only pass on another exception, some of them with `from None`.
_WRAPPERS = {
    *("BackendCompilerFailed", "InductorError", "LoweringException", "SubgraphLoweringException"),
    *("TorchRuntimeError", "InternalTorchDynamoError", "UserError"),
}

_NEEDS_VALUE = re.compile(
    r"Could not guard on data-dependent|Could not extract specialized integer from data-dependent"
    r"|trying to get a value out of symbolic|evaluate_min\(.*\) with unbacked symints"
)

_UNBACKED_MISMATCH = re.compile(r"(The size of tensor a|Attempting to broadcast a dimension) .*\bu\d+\b")
_CHECKED_OP = re.compile(r"\nError in op: torch\.ops\.aten\.(\w+)\.(\w+)")
_ASKED_IN_AN_OP = re.compile(
    r"^Caused by:.*\((_dynamo/utils.py:\d+ in run_node|(?!_dynamo/|fx/)[\w/]+\.py:\d+ in \w+)\)$",
    re.MULTILINE,
)

_ASKED_AT = re.compile(r"^Caused by:.*\(([\w/]+\.py):\d+ in (\w+)\)$", re.MULTILINE)

_TRITON_ERRORS = "triton.compiler.errors"
_GIVEN_NONE = "an op of the captured graph is given None"

# Inductor names a generated file by its hash, in a folder that is gone when the run ends.
_GENERATED_FILE = re.compile(r"/\S+/c\w{51}(?=\.)")
_CPP_ERROR = re.compile(r":\d+: error: (.*)")
_CPP_ERRORS = re.compile(r"^.*:\d+: error: .*(\n(?!.*: warning: |In file included from ).*)*", re.M)
_FAKE_CALL_ERROR = re.compile(
    r"^Dynamo failed to run FX node with fake tensors: .*: got \w+\([\"'](.*)[\"']\)$", re.M
)

# Files that every op or every symbolic question passes through, and that so identify nothing.
_PLUMBING = (
    *("_ops.py", "utils/_stats.py", "utils/_python_dispatch.py", "_compile.py", "_dynamo/exc.py"),
    *("fx/experimental/recording.py", "utils/_contextlib.py", "utils/_device.py", "__init__.py"),
)
_OP_WRAPPERS = ("nn/functional.py", "functional.py", "_tensor.py", "_jit_internal.py")
_FAKE_TENSORS = "_subclasses/fake_tensor.py"
_DECOMPOSITIONS = ("_decomp/decompositions.py", "_inductor/decomposition.py", "_refs/")
_SYMBOLIC = ("fx/experimental/sym", "fx/experimental/_size_hinting.py", "_inductor/sizevars.py")


class _Frame(NamedTuple):
    file: str  # relative to the torch package, and empty for the user's code
    function: str


def describe(error: BaseException, compiled: bool) -> Json:
    chain = _causes(error)
    if refusal := next((cause for cause in chain if isinstance(cause, Unsupported)), None):
        return {"kind": "limitation", "message": str(refusal), "log": _log(error, refusal)}
    innermost = chain[-1]
    texts = [_text(cause) for cause in chain]
    needs_value = compiled and any(map(_NEEDS_VALUE.search, texts))
    skipped = _PLUMBING + _SYMBOLIC * needs_value
    message = _message(innermost)
    if message.startswith(_GIVEN_NONE):
        skipped += _OP_WRAPPERS
    frames = [f for cause in chain for f in _frames(cause) if f.file and not f.file.startswith(skipped)]
    # Any op's kernel is called for fake tensors from one place, so the decomposition that asked says more.
    if frames and frames[-1].file == _FAKE_TENSORS and (asking := _last_decomposition(frames)):
        frames.append(asking)
    if needs_value and not _frames(innermost):
        frames += [_Frame(*place) for place in _ASKED_AT.findall(_text(innermost))]
    # Every kernel is compiled from the same frame, and Triton's own words tell its faults apart.
    if any(type(cause).__module__ == _TRITON_ERRORS for cause in chain):
        frames.append(_Frame("triton", "compile"))
    return {
        "kind": "crash" if _is_any(innermost, {"IllegalAccess"}) else "raised",
        "type": "TypeError" if message.startswith(_GIVEN_NONE) else type(innermost).__name__,
        "message": message[:_MAX_TEXT],
        "frame": f"{frames[-1].file}:{frames[-1].function}" if frames and compiled else "",
        "log": _log(error, innermost),
        "evidence": "\n".join(["", *_facts(chain, needs_value), *texts, message[:_MAX_TEXT]]),
    }


def charge_own_write(failure: Json, written_since: bool) -> None:
    """The two sides need not save the same tensors, but that excuses only a write made after the call."""
    if "modified by an inplace operation" in failure["message"] and not written_since:
        message = "backward needs a tensor that the compiled call itself overwrote"
        failure.update(message=message, evidence=message)


def schema_violation(message: str) -> Json:
    return {"kind": "schema", "type": "SchemaViolation", "message": message, "frame": "", "log": message}


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return type(error).__name__


def _message(error: BaseException) -> str:
    """Failures of the C++ compiler, or of an op on fake tensors, all read alike, so the cause goes first."""
    text = _GENERATED_FILE.sub("inductor/generated", _text(error))
    # Triton's own begin with a place and with lines of the kernel.
    if type(error).__module__ == _TRITON_ERRORS and getattr(error, "error_message", None):
        return f"{vars(error)['error_message']}\n{text}"
    # Each op has words of its own for this one fault.
    callers = [frame.file for frame in _frames(error) if frame.file not in _OP_WRAPPERS]
    if "NoneType" in text and callers[-1:] == ["fx/interpreter.py"]:
        return f"{_GIVEN_NONE}\n{text}"
    complaint = (
        _CPP_ERROR.search(text) if _is_any(error, {"CppCompileError"}) else _FAKE_CALL_ERROR.search(text)
    )
    return f"{complaint.group(1)}\n{text}" if complaint else text


def _log(error: BaseException, innermost: BaseException) -> str:
    """The traceback's end, or the C++ compiler's first errors, which warnings in headers would crowd out."""
    log = _OUR_FRAME.sub("", "".join(traceback.format_exception(type(error), error, error.__traceback__)))
    errors = _CPP_ERRORS.search(_text(innermost)) if _is_any(innermost, {"CppCompileError"}) else None
    if errors:
        return _GENERATED_FILE.sub("inductor/generated", f"CppCompileError:\n{errors.group()}")[:_MAX_TEXT]
    return log[-_MAX_TEXT:]


def _is_any(error: BaseException, names: set[str]) -> bool:
    return any(cls.__name__ in names for cls in type(error).__mro__)


def _causes(error: BaseException) -> list[BaseException]:
    """Outermost first. What was merely being handled at the time, such as a cache miss, is no cause."""
    chain = [error]
    while True:
        last = chain[-1]
        inner = getattr(last, "inner_exception", None) or last.__cause__
        if inner is None and (_is_any(last, _WRAPPERS) or _NEEDS_VALUE.search(_text(last))):
            inner = last.__context__
        if _is_any(last, {"CppCompileError"}):  # its cause says only that a command failed
            return chain
        if not isinstance(inner, BaseException) or any(inner is seen for seen in chain):
            return chain
        chain.append(inner)


def _frames(error: BaseException) -> list[_Frame]:
    frames = []
    for frame, _ in traceback.walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        if file.startswith(_TORCH):
            frames.append(_Frame(file[len(_TORCH) :].replace(os.sep, "/"), frame.f_code.co_name))
        elif not file.startswith((_WORKER, "<eval_with_key>")) and "site-packages" not in file:
            frames.append(_Frame("", frame.f_code.co_name))
    return frames


def _last_decomposition(frames: list[_Frame]) -> _Frame | None:
    return next((frame for frame in reversed(frames) if frame.file.startswith(_DECOMPOSITIONS)), None)


def _facts(chain: list[BaseException], needs_value: bool) -> Iterator[str]:
    """What the exceptions' texts do not say."""
    yield from dict.fromkeys(f"class {cls.__name__}" for cause in chain for cls in type(cause).__mro__)
    if needs_value:
        asker = "an op" if _asked_by_library(chain) else "the program's own code"
        yield f"{asker} needs the value of an unbacked size"
    if _Frame("_dynamo/eval_frame.py", "_fn") in _frames(chain[0]):
        yield "a graph is running"
    past_dynamo = any(frame.file.startswith("_functorch/") for cause in chain for frame in _frames(cause))
    for text in map(_text, chain):
        if not past_dynamo and _UNBACKED_MISMATCH.search(text):
            yield "Dynamo cannot match an unbacked size"
        op = _CHECKED_OP.search(text)
        if op and torch.Tag.dynamic_output_shape in getattr(getattr(torch.ops.aten, op[1]), op[2]).tags:
            yield "the size of the result depends on data"


def _asked_by_library(chain: list[BaseException]) -> bool:
    """Whether an op or a later stage wanted the value, rather than the program's own Python code."""
    # Recent releases drop the traceback, but the message still says where the value was asked for.
    if not _frames(chain[-1]):
        return _ASKED_IN_AN_OP.search(_text(chain[-1])) is not None
    frames = [frame for cause in chain for frame in _frames(cause)]
    askers = [frame for frame in frames if not frame.file.startswith(_PLUMBING + _SYMBOLIC)]
    if askers and not askers[-1].file:
        return False
    later_stages = ("_functorch/", "_inductor/", "_subclasses/")
    return any(frame.function == "run_node" or frame.file.startswith(later_stages) for frame in frames)
