"""The judge's answer, for Python callers."""

from __future__ import annotations

import dataclasses
from typing import Any, Dict


class Where(Dict[str, Any]):
    """The first place that goes wrong: `module`, `op`, `file` and `line`, as keys or as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


@dataclasses.dataclass(frozen=True, repr=False)
class Result:
    verdict: str  # "agree", "diverge", "inconclusive" or "invalid"
    kind: str | None  # of a divergence, such as "wrong-value"
    where: Where | None
    title: str
    reason: str  # why it is inconclusive or invalid, or what an agreement excused
    evidence: dict[str, Any]
    text: str  # as `diverge check` prints it

    @staticmethod
    def of(answer: dict[str, Any]) -> Result:
        fields = {field.name: answer[field.name] for field in dataclasses.fields(Result)}
        return Result(**{**fields, "where": answer["where"] and Where(answer["where"])})

    def __repr__(self) -> str:
        return self.text
