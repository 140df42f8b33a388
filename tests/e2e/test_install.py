"""The packages, used where the checkout cannot be seen."""

import json
import shutil
from pathlib import Path

import pytest
from harness import ROOT, SHALLOW_FAULT, SHORT_HUNT, run

# The packages are made once, by one of pytest's processes.
pytestmark = pytest.mark.xdist_group("install")


@pytest.fixture(scope="module")
def packages(tmp_path_factory) -> Path:
    directory = tmp_path_factory.mktemp("packages")
    run(ROOT / "scripts" / "package", directory)
    return directory


@pytest.fixture(scope="module")
def prefix(packages) -> Path:
    (archive,) = packages.glob("*.tar.gz")
    shutil.unpack_archive(archive, packages / "some where")
    (unpacked,) = (packages / "some where").iterdir()
    return unpacked


@pytest.fixture
def without_checkout(tmp_path, unavailable):
    """Runs a command in a mount namespace of its own, in which the checkout is an empty folder."""
    hide = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs none "$0" && exec "$@"',
        ROOT,
    ]
    if run(*hide, "test", "!", "-e", ROOT / "CMakeLists.txt", status=None).returncode != 0:
        unavailable("this system gives no mount namespaces")
    return lambda *command, **options: run(*hide, *command, cwd=tmp_path, **options)


def test_the_archive_runs_a_night(prefix, without_checkout):
    result = without_checkout(prefix / "share/diverge/scripts/nightly", *SHORT_HUNT)
    assert "0 new" in result.stdout


def test_the_deb_fuzzes_both_targets(packages, without_checkout, tool, torch_python, tmp_path):
    dpkg = tool("dpkg-deb")
    (deb,) = packages.glob("*.deb")
    assert "libsqlite3" in run(dpkg, "--field", deb, "Depends").stdout
    run(dpkg, "--extract", deb, tmp_path / "root")

    fuzz = [tmp_path / "root/usr/bin/diverge", "fuzz", "--seed", 1, "--jobs", 1, "--no-minimize", "--json"]
    assert json.loads(without_checkout(*fuzz, "--count", 20).stdout)["compared"] > 0
    on_torch = without_checkout(
        *fuzz, "--count", 4, "--python", torch_python, "--backend", "aot_eager", status=(0, 1)
    )
    assert json.loads(on_torch.stdout)["compared"] > 0


def test_completion_is_installed(prefix):
    script = prefix / "share/bash-completion/completions/diverge"
    assert "diverge" in run("bash", "-c", 'source "$0" && complete -p diverge', script).stdout


def test_the_example_and_an_exported_gtest_build_on_the_cmake_package(prefix, without_checkout, diverge):
    finding = diverge.json("fuzz", *SHALLOW_FAULT, *SHORT_HUNT, status=1)["findings"][0]["id"]
    project = diverge.directory / "project"
    shutil.copytree(prefix / "share/doc/diverge/examples/custom_op", project)
    diverge("export", finding, "--format", "dvg", "-o", "broken.dvg")
    diverge("export", "broken.dvg", "--format", "gtest", *SHALLOW_FAULT, "-o", project / "broken.cpp")
    diverge("export", finding, "--format", "gtest", "-o", project / "fixed.cpp")
    with (project / "CMakeLists.txt").open("a") as file:
        file.write("find_package(GTest REQUIRED)\nadd_executable(exported broken.cpp fixed.cpp)\n")
        file.write("target_link_libraries(exported diverge::engine GTest::gtest_main)\n")

    without_checkout("cmake", "-G", "Ninja", "-S", project, "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    without_checkout("cmake", "--build", "build")

    assert int(without_checkout("build/custom_op").stdout.split()[0]) > 0
    assert without_checkout("build/custom_op", "--careless", status=1).stdout.startswith("schema-violation")
    exported = without_checkout("build/exported", status=1).stdout
    assert "[  FAILED  ] Diverge.repro_broken" in exported
    assert f"[       OK ] Diverge.repro_{finding}" in exported
