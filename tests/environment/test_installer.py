"""Checks, replacement and recovery. The index's TensorFlow is empty, so its smoke test fails."""

import collections
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import envgen as api
from envgen.bundle.record import read_record
from envgen.environment import preflight
from envgen.environment.location import activation, environment_folders, named_prefix
from envgen.hardware import host
from envgen.hardware.gpu import Machine
from envgen.hardware.names import identify
from tests.support.running import COMMAND, LINUX, WINDOWS, contents, envgen, run

pytestmark = pytest.mark.exhaustive

INSTALL = ("install", "--venv", "--allow-cpu", "--prefix", "my env é")
BEFORE = {"conda-meta/history": b"old", "results.csv": b"mine"}


@pytest.fixture
def existing(alone):
    prefix = alone / "my env é"
    (prefix / "conda-meta").mkdir(parents=True)
    (prefix / "conda-meta/history").write_text("old")
    (prefix / "results.csv").write_text("mine")
    return prefix


def is_intact(prefix):
    leftovers = [path.name for path in prefix.parent.iterdir() if ".envgen-" in path.name]
    return contents(prefix) == BEFORE and not leftovers


def test_a_fresh_environment_is_kept_for_diagnosis_when_its_test_fails(made, alone):
    outcome = envgen(*INSTALL, "--json", expect=1)
    stages = {stage["name"]: stage["status"] for stage in outcome.json["stages"]}
    assert (stages["versions"], stages["hook"], stages["import"]) == ("passed", "passed", "failed")
    assert "to download" in outcome.err
    envgen("check", "--prefix", "my env é")
    envgen("uninstall", "--prefix", "my env é")
    assert [path.name for path in alone.iterdir()] == ["gpu-env"]


def test_an_existing_environment_needs_force(made, existing):
    assert "--force" in envgen(*INSTALL, expect=2).err
    assert is_intact(existing)


def test_the_old_environment_comes_back_when_the_new_one_fails_its_test(made, existing):
    assert "is back, unchanged" in envgen(*INSTALL, "--force", expect=1).out
    assert is_intact(existing)


def test_the_old_environment_comes_back_when_a_download_fails(made, existing, index):
    index.wheels = {name: wheel for name, wheel in index.wheels.items() if "cudnn" not in name}
    assert "cannot install" in envgen(*INSTALL, "--force", expect=4).err
    assert is_intact(existing)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_old_environment_comes_back_after_an_interruption(made, existing, index, number):
    index.fault = "stall"

    def restore_default():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    process = subprocess.Popen([*COMMAND, *INSTALL, "--force"], preexec_fn=restore_default)
    while not index.requests and process.poll() is None:
        time.sleep(0.05)
    assert not (existing / "conda-meta").exists()
    assert (existing / "results.csv").exists()
    process.send_signal(number)
    assert process.wait() == (-9 if number == signal.SIGKILL else 130)
    if number == signal.SIGKILL:
        assert "Restoring" in envgen(*INSTALL, expect=2).err
    assert is_intact(existing)


def test_only_an_environment_is_ever_deleted(made, existing):
    assert "not made from a bundle" in envgen("uninstall", "--prefix", existing, expect=2).err
    (existing / "conda-meta").rename(existing / "notes")
    assert "will not delete it" in envgen(*INSTALL, "--force", expect=2).err
    (existing / "notes").rename(existing / "conda-meta")
    assert is_intact(existing)


def test_a_bundle_for_another_system_is_refused(index):
    envgen("make", *WINDOWS)
    assert "is for native Windows, and this is" in envgen("install", expect=3).err


def test_a_bundle_that_is_out_of_date_is_refused(index, bundle):
    envgen("make", *LINUX)
    (bundle / "envgen.yml").write_text("gpu: GTX 1080\nos: linux\n")
    assert "envgen make" in envgen("install", expect=1).err


@pytest.mark.parametrize(
    ("machine", "message"),
    [
        (Machine((identify("T4"),), "470.82.01"), "needs NVIDIA driver 525.60.13"),
        (Machine((identify("RTX 5090"),), "570.86.16"), "needs NVIDIA driver 575.51.03"),
        (Machine((identify("GTX 1080"),), "550.54"), "cannot use this machine's GeForce GTX 1080"),
    ],
)
def test_the_driver_and_card_are_checked_before_downloading(
    made, index, monkeypatch, machine, message
):
    monkeypatch.setattr(host, "detect", lambda: machine)
    with pytest.raises(api.EnvgenError, match=message):
        api.install(prefix="env")
    assert index.requests == []


def test_glibc_and_space_are_checked_before_downloading(made, index, monkeypatch):
    usage = collections.namedtuple("usage", "free")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage(free=10))
    with pytest.raises(api.ToolError, match="needs about"):
        api.install(prefix="env", allow_cpu=True)
    monkeypatch.setattr(host, "host_glibc", lambda: "2.17")
    with pytest.raises(api.NoFitError, match=r"needs glibc 2\.28, and this system has 2\.17"):
        api.install(prefix="env", allow_cpu=True)
    assert index.requests == []


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_a_named_environment_goes_where_micromamba_looks(alone, monkeypatch):
    monkeypatch.setenv("MAMBA_ROOT_PREFIX", str(alone / "root"))
    prefix = named_prefix("cells", environment_folders(venv=False))
    (prefix / "conda-meta").mkdir(parents=True)
    assert activation(prefix) == "micromamba activate cells"
    script = run("micromamba", "shell", "activate", "--shell", "bash", "cells").out
    assert f"CONDA_PREFIX='{prefix}'" in script


def test_without_conda_it_goes_where_a_later_conda_will_look(alone, monkeypatch):
    monkeypatch.setenv("PATH", str(alone))
    prefix = named_prefix("cells", environment_folders(venv=False))
    (prefix / "conda-meta").mkdir(parents=True)
    assert (prefix, activation(prefix)) == (alone.parent / "home/.conda/envs/cells", None)


def test_r_on_windows_is_warned_of_accents_before_downloading(index, bundle):
    index.add_conda("win-64", "micromamba", "2.0.0")
    envgen("make", *WINDOWS, "--for", "r-keras")
    (target,), home = read_record(bundle).targets, Path("C:/Users/José/env")
    assert "Add --venv" in next(preflight.warnings(target, Machine(()), home, bundle, venv=False))
    assert list(preflight.warnings(target, Machine(()), home, bundle, venv=True)) == []
