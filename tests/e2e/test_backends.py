"""The engine's source backends, from the command line."""

import pytest


@pytest.fixture(autouse=True)
def private_kernel_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_a_printer_fault_is_found_on_cpp(diverge):
    fault = "printer-rounds-ties-away"
    assert fault in [each["name"] for each in diverge.json("faults", "--backend", "cpp")]
    options = ["--inject", fault, "--ops", "round", "--count", "16", "--seed", "1", "--jobs", "1"]
    findings = diverge.json("fuzz", *options, status=1)["findings"]
    assert any(finding["confirmed"] and finding["ops"] <= 2 for finding in findings)


def test_cuda_without_a_gpu_says_what_is_missing(diverge):
    (cuda,) = [check for check in diverge.json("doctor")["checks"] if check["name"] == "backend cuda"]
    if cuda["usable"]:
        pytest.skip("this machine has a GPU")
    assert cuda["detail"] in diverge("fuzz", "--device", "cuda", "--count", "1", status=3).stderr
