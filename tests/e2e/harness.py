"""Runs the binary as a user would. Tests get a `Diverge` from the `diverge` fixture."""

from __future__ import annotations

import json
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NEWEST_TORCH = "2.16.0"
# A planted fault, and options with which `fuzz` finds it at once.
SHALLOW_FAULT = ("--inject", "floor-divide-truncates")
SHORT_HUNT = ("--ops", "floor_divide", "--count", "100", "--seed", "1", "--jobs", "1")
# Only there to end a hang: nothing asserts on time.
TIMEOUT_SECONDS = 900


def run(*command, status=0, **options) -> subprocess.CompletedProcess:
    """Runs a command, and asserts that it exits with `status`: a number, a tuple of them, or None for any."""
    words = [str(word) for word in command]
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(
        words, capture_output=True, encoding="utf-8", errors="replace", timeout=TIMEOUT_SECONDS, **options
    )
    if status is not None:
        allowed = status if isinstance(status, tuple) else (status,)
        assert result.returncode in allowed, (
            f"{words} exited with {result.returncode}, not {status}\n{result.stdout}\n{result.stderr}"
        )
    return result


@dataclass(frozen=True)
class Diverge:
    """The binary, working in a directory of the test's own, where the default corpus therefore lies."""

    binary: Path
    directory: Path

    def __call__(self, *args, status=0, **options) -> subprocess.CompletedProcess:
        return run(self.binary, *args, status=status, cwd=self.directory, **options)

    def json(self, *args, status=0, **options):
        return json.loads(self("--json", *args, status=status, **options).stdout)

    def start(self, *args, **options) -> subprocess.Popen:
        """Starts a command without waiting for it. The test must end it."""
        words = [str(word) for word in (self.binary, *args)]
        return subprocess.Popen(words, cwd=self.directory, stdin=subprocess.DEVNULL, text=True, **options)

    def write(self, name: str, text: str) -> Path:
        path = self.directory / name
        path.write_text(text, encoding="utf-8")
        return path


def walk_through(diverge, heading, *limits):
    """Runs the commands under a heading of docs/walkthroughs.md, with `limits` for `--time` and the first
    regression for a finding's ID. Gives the JSON of the first, which must find something."""
    page = (ROOT / "docs" / "walkthroughs.md").read_text()
    section = page.split(f"## {heading}\n")[1].split("\n## ")[0]
    commands = re.findall(r"^\$ diverge (.*)", re.sub(r"--time \w+", "", section), re.MULTILINE)
    first, *others = (shlex.split(command, comments=True) for command in commands)
    result = diverge.json(*first, *limits, status=1)
    ids = [finding["id"] for finding in result.get("findings", ()) if finding["regression"]]
    for words in others:
        diverge(*(ids[0] if re.fullmatch("[0-9a-f]{10}", word) else word for word in words))
    return result
