"""R, Spyder and JupyterLab locked into the environment."""

import pytest

from tests.frontends.desk import CLIENT, LIST, TRAIN, new_desk, stages
from tests.support.running import LINUX

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with new_desk(tmp_path_factory.mktemp("inside")) as made:
        inside = ("--with-r", "--with-spyder", "--with-jupyterlab")
        made.envgen("make", *LINUX, "--for", "r-keras", "--for", "spyder=6.1", *inside)
        made.install()
        yield made


@pytest.fixture
def spyder_settings(desk):
    """What connect.py tells a user with no conda to set."""
    return {
        "QT_QPA_PLATFORM": "offscreen",
        "CHOSEN_PYTHON": desk.python,
        "MAMBA_EXE": desk.prefix / "bin/micromamba",
    }


def test_every_front_end_trains(desk):
    seen = stages(desk.installed.json)
    for name in ("r-keras", "spyder", "jupyter"):
        assert seen[name]["status"] == "passed"
        assert seen[name]["detail"].endswith("computes on the CPU")


def test_every_front_end_lists_the_standin_gpu(desk, standin_gpu):
    report = desk.smoke("--list-only", env=standin_gpu)
    assert report["summary"].startswith("PARTIAL")
    for name in ("r-keras", "spyder", "jupyter"):
        assert stages(report)[name]["detail"].endswith("lists 1 GPU")


def test_spyders_own_kernel_command(desk, spyder_settings, standin_gpu):
    command = desk.run(desk.python, CLIENT, "spyder", "1", env=spyder_settings).out
    assert "micromamba run" in command
    assert "spyder_kernels.console" in command
    losses = desk.cell(desk.python, "spyder", TRAIN, spyder_settings)["result"]
    assert losses[-1] < losses[0] / 2
    listed = desk.cell(desk.python, "spyder", LIST, {**spyder_settings, **standin_gpu})
    assert listed["result"] == ["/physical_device:GPU:0"]


def test_spyder_and_jupyterlab_answer(desk):
    offscreen = {"QT_QPA_PLATFORM": "offscreen"}
    assert "spyder" in desk.run(desk.python, "gpu-env/start_spyder.py", "--help", env=offscreen).out
    assert desk.run(desk.python, "-m", "jupyterlab", "--version").out[0].isdigit()


def test_the_settings_that_r_rewrites_on_activation_are_no_damage(desk):
    settings = desk.prefix / "lib/R/etc/Makeconf"
    installed = settings.read_bytes()
    desk.envgen("run", "R", "--version")
    settings.write_bytes(installed[:-1])
    assert "warning" not in desk.envgen("run", "R", "--version").err
    desk.envgen("check", "--prefix", desk.prefix)
