"""What is found out before the download, and that the smoke test leaves out the same cards."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from envgen.base.joining import embedded_data
from envgen.bundle.runtime import smoke_test_of
from envgen.environment import preflight
from envgen.hardware import host
from envgen.hardware.catalog import describe
from envgen.hardware.gpu import Machine
from envgen.model.lock import Lock, PipFile, PipPackage
from tests.frontends.conftest import plan_for

RTX_3090, GTX_1080 = describe("RTX 3090", "8.6"), describe("GTX 1080 Ti", "6.1")
LOCK = Lock((), (), None, None)


def target_for(**keys):
    plan = plan_for("python", gpu="RTX 3090", **keys)
    return plan, SimpleNamespace(spec=plan.spec, summary=plan.summary, lock=LOCK, option="")


def warnings(target, *gpus):
    machine = Machine(gpus, driver="580.95.05")
    assert preflight.gpu_problem(target, machine) is None
    return list(preflight.warnings(target, machine, Path("env"), Path("gpu-env"), venv=False))


@pytest.mark.parametrize("backend", ["tensorflow", "torch"])
def test_a_pascal_card_beside_the_declared_one_is_left_out_by_both(backend):
    plan, target = target_for(backend=backend)
    (warning,) = warnings(target, GTX_1080, RTX_3090)
    assert warning.startswith("GTX 1080 Ti will be left out.")
    assert warnings(target, RTX_3090, describe("T4", "7.5")) == []
    serves = embedded_data(smoke_test_of(plan, LOCK, plan.summary, "1"))["serves"]
    assert serves[0][0] == "7.5"
    assert float(serves[0][1]) > 9.0


def test_on_wsl_1_no_driver_is_advised(monkeypatch):
    monkeypatch.setattr(host, "is_wsl_1", lambda: True)
    assert preflight.gpu_problem(target_for()[1], Machine()).message == "WSL 1 has no GPU access"


@pytest.mark.parametrize(
    ("version", "problem"),
    [("13.6.1", "needs macOS 14.0 or later, and this is 13.6.1"), ("14.0", None), ("10.16", None)],
)
def test_the_macs_version_is_held_against_the_locked_files(monkeypatch, version, problem):
    def package(*tags):
        return PipPackage("a", "1", tuple(PipFile(f"a-1-py3-none-{t}.whl", "", 0) for t in tags))

    packages = (
        package("macosx_14_0_arm64", "macosx_15_0_arm64"),
        package("macosx_26_0_arm64", "any"),
    )
    spec = plan_for("python", gpu="none", os="macos").spec
    monkeypatch.setattr(host, "host_os", lambda: "macos")
    monkeypatch.setattr(host, "host_arch", lambda: "arm64")
    monkeypatch.setattr("platform.mac_ver", lambda: (version, (), "arm64"))
    target = SimpleNamespace(spec=spec, lock=Lock((), packages, None, None))
    assert preflight.system_problem(target) == problem


def test_with_no_card_left_it_stops_before_the_download():
    problem = preflight.gpu_problem(target_for()[1], Machine((GTX_1080,), driver="580.95.05"))
    assert problem.message == "this bundle cannot use this machine's GTX 1080 Ti"
