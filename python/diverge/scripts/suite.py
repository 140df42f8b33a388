"""The hooks of `pytest --diverge`. Each phase of a test that compiles has a judge of its own."""

from __future__ import annotations

from typing import Any, Generator

import pytest

from ..result import Result
from .exporters import Exporters
from .intercept import Backward, Compiled, Interceptor
from .reporter import Reporter
from .session import Session
from .snapshot import Invocation

_PROPERTY = "diverge"


class Suite:
    def __init__(self) -> None:
        self._session: Session | None = None
        self._interceptor = Interceptor("", "")
        self._interceptor.install()
        self._interceptor.listener = self
        self._outcomes: list[tuple[str, dict[str, Any]]] = []  # with the tests' names
        Exporters(self._interceptor, self._reporter)

    def call(self, eager: Invocation, compiled: Compiled) -> Any:
        self._reporter()
        assert self._session is not None
        return self._session.checker.call(eager, compiled)

    def backward(self, backward: Backward) -> Any:
        return self._session.checker.backward(backward) if self._session else backward.run()

    def _reporter(self) -> Reporter:
        self._session = self._session or Session(self._interceptor)
        return self._session.reporter

    def _conclude(self) -> Result | None:
        """Of the calls since the last time, if there were any."""
        if missed := self._interceptor.take_missed():
            self._reporter().unchecked += missed
        session, self._session = self._session, None
        try:
            return None if session is None else session.result()
        except RuntimeError as trouble:
            pytest.exit(str(trouble), returncode=3)
            raise

    @pytest.hookimpl(hookwrapper=True)  # type: ignore[untyped-decorator, unused-ignore]
    def pytest_make_collect_report(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if (result := self._conclude()) is not None:
            self._outcomes.append((report.nodeid, _outcome(result)))
            if result.verdict == "diverge":
                report.outcome, report.longrepr = "failed", result.text

    @pytest.hookimpl(hookwrapper=True)  # type: ignore[untyped-decorator, unused-ignore]
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        # A fixture may make the call that the test then differentiates.
        result = None if call.when == "setup" and report.passed else self._conclude()
        if result is None:
            return
        # Properties reach the main process under pytest-xdist.
        report.user_properties.append((_PROPERTY, _outcome(result)))
        if result.verdict != "diverge":
            return
        if report.failed:
            report.sections.append(("diverge", result.text))
        elif not hasattr(report, "wasxfail") and not report.skipped:
            report.outcome, report.longrepr = "failed", result.text

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._outcomes += [
            (report.nodeid, value) for name, value in report.user_properties if name == _PROPERTY
        ]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("diverge")
        verdicts = [outcome["verdict"] for _, outcome in self._outcomes]
        counts = [f"{verdicts.count(verdict)} {verdict}" for verdict in dict.fromkeys(verdicts)]
        calls = sum(outcome["calls"] for _, outcome in self._outcomes)
        summary = f"compiled calls: {calls}; tests that made them: {', '.join(counts)}"
        terminalreporter.line(summary if verdicts else "nothing was judged: no test made a compiled call")
        for name, outcome in self._outcomes:
            if outcome["verdict"] == "inconclusive":
                terminalreporter.line(f"NOT JUDGED {name}: {outcome['reason']}")


def _outcome(result: Result) -> dict[str, Any]:
    return {"verdict": result.verdict, "reason": result.reason, "calls": result.evidence["calls"]}
