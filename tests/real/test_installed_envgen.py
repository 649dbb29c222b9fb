"""Every command and every project format, through the wheel installed with nothing else."""

import shutil
import sys
from pathlib import Path

import pytest

from envgen.base.uv import UV
from tests.support import project_files
from tests.support.running import LINUX, contents, pins, run
from tests.support.terminal import on_a_terminal

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[2]
CPU = ("--gpu", "none")
MISFIT = "import numpy as np\nimport tabulate\nimport yaml\n\nprint('nan is', np.NaN)\n"


@pytest.fixture(scope="module")
def envgen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    run(UV, "venv", "--python", sys.executable, folder / "venv")
    install = (UV, "pip", "install", "--system-certs", "--compile-bytecode", "-p", folder / "venv")
    run(*install, next(folder.glob("*.whl")))

    def installed(*arguments, **options):
        outcome = run(installed.program, *arguments, **options)
        assert arguments[0] == "run" or "Traceback" not in outcome.err, outcome.err
        return outcome

    installed.program = folder / "venv/bin/envgen"
    return installed


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    yield
    shutil.rmtree(tmp_path / "env", ignore_errors=True)


@pytest.mark.parametrize("name", project_files.SAMPLES)
def test_each_list_is_read(envgen, tmp_path, name):
    project_files.write(tmp_path, {name: project_files.SAMPLES[name]})
    (target,) = envgen("plan", *LINUX, "--from", name, "--json").json["targets"]
    assert target["tensorflow"]["version"] == "2.21.0"


@pytest.mark.parametrize("name", project_files.CODE)
def test_each_kind_of_code_is_read(envgen, tmp_path, name):
    project_files.write(tmp_path, {name: project_files.CODE[name]})
    (target,) = envgen("plan", *CPU, "--from", ".", "--json").json["targets"]
    assert target["tensorflow"]["version"].startswith("2.12.")


def test_a_saved_model_is_read(envgen, tmp_path):
    import h5py

    with h5py.File(tmp_path / "model.h5", "w") as file:
        file.attrs.update(keras_version="2.12.0", backend="tensorflow")
        file.attrs["model_config"] = '{"class_name": "Sequential", "config": {"layers": []}}'
    (target,) = envgen("plan", *CPU, "--from", "model.h5", "--json").json["targets"]
    assert target["tensorflow"]["version"].startswith("2.12.")


def test_the_commands_that_need_no_bundle(envgen):
    assert "7.5" in envgen("gpu", "Quadro T1000").out
    assert "missing-package" in envgen("doctor", "-", input="No module named 'mne'", expect=1).out
    assert "2.10" in envgen("stacks").out


def test_a_project_from_first_command_to_last(envgen, tmp_path):
    bundle = tmp_path / "gpu-env"
    envgen("init", input="none\n" + "\n" * 10)
    program = envgen.program
    assert on_a_terminal(program, "make").left[-1].endswith("envgen install")
    shown = on_a_terminal(program, "install", "--prefix", "env")
    assert "smoke test" in shown.passing and len(shown.left) <= 14
    assert any(line.startswith("PASSED") for line in shown.left)

    before = contents(bundle)
    for code, status in (("import numpy\n[][1]", 1), ("import utils", 1), ("exit(5)", 5)):
        (tmp_path / "train.py").write_text(code)
        envgen("run", "--fix", "python", "train.py", expect=status)
        assert contents(bundle) == before
    (tmp_path / "train.py").write_text(MISFIT)
    assert envgen("run", "--fix", "python", "train.py").out == "nan is nan\n"
    locked = pins(bundle / "requirements.txt")
    assert {"tabulate", "pyyaml"} <= locked.keys() and locked["numpy"].startswith("1.")

    shown = on_a_terminal(program, "add", "toolz")
    assert len(shown.left) <= 10 and "PARTIAL" not in shown.passing
    assert "toolz" in envgen("list").out
    envgen("remove", "toolz")
    envgen("run", "python", "-c", "import toolz", expect=1)
    envgen("update", "--package", "tabulate")
    envgen("sync")
    envgen("check", "--prefix", "env")
    envgen("doctor", "--python", "env")
    envgen("pack", "--to", "env/cpu.pack")
    (tmp_path / "env/cpu.pack").unlink()
    envgen("uninstall")
    assert not (tmp_path / "env").exists()


def test_a_projects_own_folder_installs_on_a_date_before_setuptools_could(envgen, tmp_path):
    (tmp_path / "lab.py").write_text("V = 1")
    (tmp_path / "setup.py").write_text(
        "from setuptools import setup\nsetup(name='lab', version='1', py_modules=['lab'])"
    )
    envgen("make", *CPU, "--tensorflow", "2.4", "--as-of", "2021-06-01", "--add", "-e .")
    assert int(pins(tmp_path / "gpu-env/requirements.txt")["setuptools"].split(".")[0]) < 64
    envgen("install", "--prefix", "env")
    (tmp_path / "lab.py").write_text("V = 'edited'")
    assert envgen("run", "python", "-Ic", "import lab; print(lab.V)").out == "edited\n"
