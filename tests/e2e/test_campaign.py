"""A finding's life, from the run that finds it to its fix, with a fault planted in the engine."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

FAULT = ("--inject", "stale-view")
HUNT = ("fuzz", *FAULT, "--count", 400, "--seed", 1)
FINDING_KEYS = {"id", "kind", "title", "ops", "hits", "confirmed"}


@pytest.fixture
def finding(diverge):
    findings = diverge.json(*HUNT, status=1)["findings"]
    assert len(findings) == 1
    return findings[0]


def statuses(diverge, *options, status):
    return [result["status"] for result in diverge.json("replay", *options, status=status)["results"]]


def processes_in(directory: Path):
    def works_there(process):
        try:
            return Path(os.readlink(process / "cwd")) == directory
        except OSError:
            return False

    return [process.name for process in Path("/proc").glob("[0-9]*") if works_there(process)]


def test_a_clean_run_reports_its_counts(diverge):
    result = diverge.json("fuzz", "--count", 300, "--seed", 1, "--jobs", 2)
    assert (result["programs"], result["findings"]) == (300, [])
    assert result["compared"] > 200
    assert result["compared"] + result["invalid"] <= 300
    assert result["cpu_seconds"] > 0
    assert diverge.json("list") == []


def test_a_finding_is_small_confirmed_and_new_only_once(diverge, finding):
    assert set(finding) >= FINDING_KEYS
    assert finding["confirmed"] and finding["ops"] <= 6
    assert "No new findings" in diverge(*HUNT).stdout
    (listed,) = diverge.json("list")
    assert listed["id"] == finding["id"] and listed["hits"] > finding["hits"]


def test_export_check_and_minimize_keep_the_bug(diverge, finding):
    diverge("export", finding["id"][:4], "--format", "dvg", "-o", "bug.dvg")
    assert diverge.json("check", "bug.dvg", *FAULT, status=1)["results"][0]["kind"] == finding["kind"]
    diverge("check", "bug.dvg")
    result = diverge.json("minimize", "bug.dvg", *FAULT, "-o", "small.dvg")
    assert result["ops_after"] <= result["ops_before"] == finding["ops"]
    diverge("check", "small.dvg", *FAULT, "--store", "--corpus", "other", status=1)
    assert [each["id"] for each in diverge.json("list", "--corpus", "other")] == [finding["id"]]


def test_replay_follows_triage_a_fix_and_a_regression(diverge, finding):
    assert statuses(diverge, *FAULT, status=1) == ["failing"]
    diverge("triage", finding["id"], "--state", "known", "--note", "clears \x1b[2J the screen")
    assert "\x1b" not in diverge("show", finding["id"]).stdout
    assert statuses(diverge, *FAULT, status=0) == ["failing"]
    assert statuses(diverge, status=0) == ["fixed"]
    assert diverge.json("list", "--state", "new,regressed") == []
    assert statuses(diverge, *FAULT, status=1) == ["regressed"]
    assert diverge.json("show", finding["id"])["note"] == "clears \x1b[2J the screen"


def test_shards_merge_to_the_same_findings_in_either_order(diverge):
    for shard in "01":
        diverge(*HUNT, "--shard", f"{shard}/2", "--corpus", shard, status=1)
    diverge("merge", "0", "1", "--corpus", "forwards")
    diverge("merge", "1", "0", "1", "--corpus", "backwards")
    merged = diverge.json("list", "--corpus", "forwards")
    assert merged == diverge.json("list", "--corpus", "backwards")
    assert [each["hits"] for each in merged] == [
        sum(diverge.json("list", "--corpus", i)[0]["hits"] for i in "01")
    ]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_loses_no_announced_finding_and_leaves_no_process(diverge, stop):
    command = ("fuzz", *FAULT, "--time", "10m", "--jobs", 2, "--seed", 1)
    with diverge.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            announced = next(filter(None, (re.match(r"new finding (\w+)", line) for line in process.stderr)))[
                1
            ]
            process.send_signal(stop)
            summary, _ = process.communicate(timeout=120)
        finally:
            process.kill()
    if stop != signal.SIGKILL:
        assert process.returncode == 1 and announced in summary
    assert diverge.json("show", announced)["confirmed"]
    give_up = time.monotonic() + 60
    while processes_in(diverge.directory) and time.monotonic() < give_up:
        time.sleep(0.05)
    assert processes_in(diverge.directory) == []


def test_a_damaged_corpus_exits_3_and_stays_as_it_was(diverge):
    (diverge.directory / "diverge-corpus").mkdir()
    file = diverge.write("diverge-corpus/corpus.sqlite", "not a database " * 100)
    for command in (
        ["list"],
        ["replay"],
        ["fuzz", "--count", 1],
        ["merge", "diverge-corpus", "--corpus", "other"],
    ):
        assert "damaged" in diverge(*command, status=3).stderr
    assert file.read_text() == "not a database " * 100


def test_corners_are_many_calls_on_unusual_operands(diverge, torch_python):
    options = ("--python", torch_python, "--focus", "corners", "--seed", "1", "--count", "12")
    diverge("gen", *options, "-o", "programs")
    text = "".join(path.read_text() for path in (diverge.directory / "programs").iterdir())
    assert text.count("torch.") >= 50
    assert all(word in text for word in ("int8", "complex(", "constant(0)", "Tensor."))
    summary = diverge.json("fuzz", *options, "--backend", "eager", "--no-minimize", status=(0, 1))
    assert summary["compared"] >= 10
