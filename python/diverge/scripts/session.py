"""Checking inside the user's own process, with the binary as a child that judges."""

from __future__ import annotations

import socket
import subprocess
import sys

from ..__main__ import binary
from ..channel import Channel
from ..result import Result
from .check import Checker
from .intercept import Phases
from .reporter import Reporter


class Session:
    def __init__(self, phases: Phases) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            # In a group of its own, so that interrupting a notebook's cell reaches only Python.
            self._judge = subprocess.Popen(
                [binary(), "judge", "--python", sys.executable],
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self.reporter = Reporter(phases, Channel(ours))
        self.checker = Checker(self.reporter)

    def result(self) -> Result:
        """Raises RuntimeError if the machine is in trouble."""
        channel = self.reporter.channel
        try:
            self.checker.end(None, "")
            channel.send({"end": "done"})
            return Result.of(channel.receive())
        except (EOFError, ConnectionError):
            raise RuntimeError(self._judge.communicate()[0].decode(errors="replace").strip()) from None
        finally:
            self.close()

    def close(self) -> None:
        self.reporter.channel.connection.close()
        with self._judge:
            self._judge.kill()
