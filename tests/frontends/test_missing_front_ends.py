"""What the smoke test says when a front end is missing. TensorFlow here is a pretend one."""

import pytest

from tests.frontends.conftest import plan_for, write_files
from tests.frontends.desk import stages
from tests.runtime.conftest import bare, sandbox  # noqa: F401
from tests.runtime.sandbox import write


@pytest.fixture
def smoke(sandbox):  # noqa: F811
    def run(front_end, connect=True, **programs):
        settings = write_files(sandbox.folder, plan_for(front_end))
        for name, script in programs.items():
            write(sandbox.folder / "bin" / name, f"#!/bin/sh\n{script}\n").chmod(0o755)
        if connect:
            sandbox.python(sandbox.folder / "connect.py")
        expected = {"front_ends": [front_end], "front_end_settings": settings}
        return sandbox.smoke(
            "--allow-cpu", "--list-only", expected=expected, PATH=sandbox.folder / "bin"
        )

    return run


@pytest.mark.parametrize(
    ("front_end", "options", "next_step"),
    [
        ("r-keras", {}, "found no R"),
        ("r-keras3", {"Rscript": "echo 'cause: no keras3'; exit 3"}, "install_packages.R"),
        ("jupyter", {"connect": False}, "connect.py"),
        ("dotnet", {}, "found no .NET SDK"),
    ],
)
def test_a_front_end_that_is_not_there_is_named_as_untested(smoke, front_end, options, next_step):
    report = smoke(front_end, **options)
    assert report["ok"]
    assert report["untested"] == [front_end]
    assert stages(report)[front_end]["status"] == "skipped"
    assert next_step in report["summary"].partition(f"NOT TESTED: {front_end}: ")[2]


def test_an_r_that_crashes_is_a_failure_with_its_output(smoke):
    failed = stages(smoke("r-keras", Rscript="echo segfault; exit 139"))["r-keras"]
    assert (failed["status"], failed["log"]) == ("failed", "segfault")


def test_an_r_that_runs_nothing_is_not_a_pass(smoke):
    assert stages(smoke("r-keras", Rscript="true"))["r-keras"]["status"] == "failed"


def test_a_kernel_that_cannot_start_is_a_failure(smoke):
    assert stages(smoke("jupyter"))["jupyter"]["status"] == "failed"
