"""The commits behind a change, where the build is a git checkout that has the baseline's commit."""

from __future__ import annotations

import os
import shutil
import subprocess

from ..channel import Channel, Json

_MOST_COMMITS = 5


def commits(request: Json, channel: Channel) -> None:
    """Answers with the "range" GOOD..BAD, which is empty if there is none, and the commits of each place."""
    root = request["root"]
    is_checkout = os.path.exists(os.path.join(os.path.dirname(root), ".git")) and shutil.which("git")
    good, bad = (
        _git(root, "rev-parse", "--verify", "--quiet", "--short=12", f"{name}^{{commit}}")
        if is_checkout
        else ""
        for name in (request["baseline"], "HEAD")
    )
    span = f"{good}..{bad}" if good and bad and good != bad else ""
    found = []
    for file, first, last in request["places"]:
        # The build copies its headers from the sources.
        lines = f"-L{first},{last}:{file.replace('include/torch/', '', 1)}"
        log = _git(root, "log", "--no-patch", "--format=%h %s", lines, span) if span else ""
        found.append(list(filter(None, log.splitlines()))[:_MOST_COMMITS])
    channel.send({"range": span, "commits": found})


def _git(folder: str, *words: str) -> str:
    """Empty if it fails."""
    result = subprocess.run(["git", "-C", folder, *words], capture_output=True, text=True, errors="replace")
    return result.stdout.strip() if result.returncode == 0 else ""
