"""How a compile path says that it does not take a program. The verdict is then inconclusive."""

import contextlib
import re
from typing import Iterator, Type


class Unsupported(Exception):
    """Named as Dynamo's refusals are, which the scripts without a verdict excuse."""


@contextlib.contextmanager
def refusing(who: str, *findings: Type[Exception]) -> Iterator[None]:
    """An error in here is a refusal, unless it is the machine's or one of `findings`."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (Unsupported, OSError, MemoryError, *findings)):
            raise
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        words = re.sub(r"<OpOverload\(op='([\w.]+)'.*?>", r"\1", str(cause).strip().partition("\n")[0])
        raise Unsupported(f"{who}: {type(cause).__name__}: {words}") from error
