"""The nightly job: by itself, on Slurm, and as a GitHub workflow."""

import os
import signal
import subprocess
import time
from xml.etree import ElementTree

import pytest
from harness import ROOT, SHALLOW_FAULT, SHORT_HUNT, TIMEOUT_SECONDS, run

NIGHTLY = ROOT / "scripts" / "nightly"
SLURM = ROOT / "scripts" / "slurm"
ENDLESS_HUNT = (*SHALLOW_FAULT, "--ops", "floor_divide", "--jobs", "1")


def nightly(diverge, *args, status):
    return run(NIGHTLY, "--diverge", diverge.binary, *args, status=status, cwd=diverge.directory)


def finding_ids(diverge, corpus="diverge-corpus"):
    return sorted(finding["id"] for finding in diverge.json("list", "--corpus", corpus))


def test_only_new_and_regressed_findings_fail_a_night(diverge):
    report = diverge.directory / "diverge-report"
    nightly(diverge, *SHALLOW_FAULT, *SHORT_HUNT, status=1)
    ids = finding_ids(diverge)
    assert len(ElementTree.parse(report / "junit.xml").findall(".//failure")) == len(ids) > 0

    for each in ids:
        diverge("triage", each, "--state", "known")
    nightly(diverge, *SHALLOW_FAULT, "--stages", "replay,report", status=0)

    fixed = nightly(diverge, *SHORT_HUNT, status=0)
    assert f"0 new, 0 regressed, {len(ids)} fixed" in fixed.stdout

    regressed = nightly(diverge, *SHALLOW_FAULT, "--stages", "replay,report", status=1)
    assert f"0 new, {len(ids)} regressed" in regressed.stdout
    assert ids[0] in (report / "report.html").read_text(encoding="utf-8")


def test_a_night_that_could_not_run_is_no_success(diverge):
    nightly(diverge, *SHORT_HUNT, status=0)
    assert "no-such-python" in nightly(diverge, "--python", "no-such-python", status=3).stderr
    nightly(diverge, "--focus", "no-such-focus", status=2)
    assert "Usage" in nightly(diverge, "--stages", "sleep", status=2).stderr


def test_a_night_that_is_stopped_still_reports(diverge):
    report = diverge.directory / "diverge-report"
    command = [NIGHTLY, "--diverge", diverge.binary, *ENDLESS_HUNT]
    with subprocess.Popen(command, cwd=diverge.directory) as process:
        try:
            while process.poll() is None and '"id"' not in diverge("list", "--json", status=None).stdout:
                time.sleep(0.2)
            assert "earlier night" in nightly(diverge, status=3).stderr
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(TIMEOUT_SECONDS) == 1
    assert finding_ids(diverge)[0] in (report / "summary.md").read_text(encoding="utf-8")


@pytest.fixture
def on_slurm(diverge, tool, unavailable):
    """Runs a shell script beside a real one-node Slurm. Waits for its jobs, and gives the night's status."""
    tool("sbatch")
    if os.geteuid() != 0:
        unavailable("starting Slurm needs root")

    def run_script(script: str):
        environment = dict(os.environ, PATH=f"{SLURM}:{os.environ['PATH']}", DIVERGE=str(diverge.binary))
        script += "\nwhile [[ -n $(squeue --noheader) ]]; do sleep 0.3; done"
        run(SLURM / "with-local-cluster", "bash", "-ec", script, cwd=diverge.directory, env=environment)
        return int((diverge.directory / "diverge-report" / "status").read_text())

    return run_script


def test_slurm_shards_merge_to_the_same_findings_in_any_order(diverge, on_slurm):
    options = (*SHALLOW_FAULT, *SHORT_HUNT)
    assert on_slurm(f'submit --diverge "$DIVERGE" --shards 4 {" ".join(options)}') == 1

    for shard in range(4):
        diverge("fuzz", *options, "--shard", f"{shard}/4", "--corpus", f"shard{shard}", status=(0, 1))
    diverge("merge", "shard3", "shard1", "shard0", "shard2", "--corpus", "by-hand")
    assert finding_ids(diverge) == finding_ids(diverge, "by-hand") != []


def test_a_preempted_shard_keeps_its_work(diverge, on_slurm):
    # The shard is requeued on hold and then cancelled, so all findings come from its first attempt.
    status = on_slurm(f"""
        submit --diverge "$DIVERGE" --shards 1 {" ".join(ENDLESS_HUNT)}
        shard=$(echo diverge-report/night-*)/shard-0
        until "$DIVERGE" list --json --corpus "$shard/corpus" 2>/dev/null | grep -q '"id"'; do sleep 0.3; done
        job=$(squeue --noheader --name diverge-shard --format %i)
        scontrol requeuehold "$job"
        until [[ $(squeue --noheader --job "$job" --format %T) == PENDING ]]; do sleep 0.3; done
        scancel "$job"
    """)
    assert status == 1
    assert finding_ids(diverge)


def test_two_nights_do_not_overlap_on_one_corpus(diverge, on_slurm):
    submit = f'submit --diverge "$DIVERGE" --shards 1 {" ".join(SHORT_HUNT)}'
    status = on_slurm(f"""
        {submit} --sbatch --hold
        {submit} --out other 2>refusal || echo $? >>refusal
        scontrol release "$(squeue --noheader --format %F | paste -sd,)"
    """)
    assert status == 0
    refusal = (diverge.directory / "refusal").read_text()
    assert "earlier night" in refusal and refusal.endswith("3\n")


def test_a_failed_shard_fails_the_merge_job(diverge, on_slurm):
    diverge("fuzz", *SHORT_HUNT)
    assert on_slurm('submit --diverge "$DIVERGE" --shards 1 --focus no-such-focus') == 3


def test_the_workflow_passes_actionlint(tool):
    run(tool("actionlint"), ROOT / ".github" / "workflows" / "nightly.yml")
