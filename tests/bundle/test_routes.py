"""The commands of a bundle's README, run as they stand. None may install a namesake."""

import re
import shlex
import sys
import tomllib

import pytest
from packaging.pylock import Pylock

from envgen.base.uv import UV
from scripts import standin
from tests.support.labs import NAMES, PYTHON, SHOW, SHOWN, make_lab
from tests.support.running import LINUX, envgen, run

pytestmark = pytest.mark.exhaustive
LIST_GPUS = "import tensorflow as tf; print(len(tf.config.list_physical_devices('GPU')))"


def steps(bundle, heading, start):
    """The commands under a heading that begin with `start`, without it."""
    text = (bundle / "README.md").read_text()
    block = re.search(rf"(?ms)^{heading}.*?:\n\n(.*?)(?:\n\n|\Z)", text)[1]
    lines = (line.strip() for line in block.splitlines())
    return [shlex.split(line.removeprefix(start)) for line in lines if line.startswith(start)]


def run_pip_steps(bundle, heading, python):
    for words in steps(bundle, heading, "python -m pip "):
        run(python, "-m", "pip", *words, cwd=bundle)


def uv_settings(index):
    return {"UV_DEFAULT_INDEX": f"{index.url}/simple", "UV_PYTHON_DOWNLOADS": "never"}


def run_uv_steps(bundle, heading, folder, env):
    for words in steps(bundle, heading, "uv "):
        run(UV, *words, cwd=folder, env=env)


def pixi_settings(bundle, *more):
    """pixi would fetch a map of names from its makers' server, so its copy gets an empty one."""
    (bundle / ".pixi").mkdir()
    (bundle / ".pixi/config.toml").write_text('tls-root-certs = "system"\n')
    (bundle / "map.json").write_text("{}")
    lines = ["[workspace]", 'conda-pypi-map = { conda-forge = "map.json" }', *more]
    manifest = bundle / "pixi.toml"
    manifest.write_text(manifest.read_text().replace("[workspace]", "\n".join(lines)))


def test_pip_in_a_venv(index, private, alone, bundle):
    make_lab(alone, index, private)
    run(sys.executable, "-m", "venv", alone.parent / "env")
    python = alone.parent / "env/bin/python"
    run_pip_steps(bundle, "With Python", python)
    assert run(python, "-c", SHOW).out == SHOWN
    (alone / "src/own.py").write_text("V = 'edited'")
    assert run(python, "-c", "import own; print(own.V)").out == "edited\n"


def test_pylock(index, private, alone, bundle):
    make_lab(alone, index, private, "--export", "pylock")
    Pylock.from_dict(tomllib.loads((bundle / "pylock.toml").read_text()))
    run(UV, "venv", "-p", sys.executable, alone.parent / "env")
    env = {**uv_settings(index), "VIRTUAL_ENV": alone.parent / "env"}
    run_uv_steps(bundle, "With uv", bundle, env)
    assert run(alone.parent / "env/bin/python", "-c", SHOW).out == SHOWN


def test_the_wheels_that_an_image_copies(index, private, alone, bundle):
    make_lab(alone, index, private, "--export", "dockerfile")
    run_pip_steps(bundle, "An image", sys.executable)
    wheels = sorted((bundle / "image-wheels").iterdir())
    assert [wheel.name.split("-")[0] for wheel in wheels] == sorted(NAMES)
    run(UV, "pip", "install", "-p", sys.executable, "--target", "site", "--no-index", *wheels)
    assert run(sys.executable, "-c", SHOW, env={"PYTHONPATH": "site"}).out == SHOWN


def test_a_uv_project(index, private, alone, bundle):
    make_lab(alone, index, private, "--export", "uv")
    index.add("six", "1.17.0")
    run_uv_steps(bundle, "In a uv project", alone, uv_settings(index))
    code = f"{SHOW}; import envgen_hook, importlib.metadata as m; print(m.version('six'))"
    assert run(UV, "run", "python", "-c", code, env=uv_settings(index)).out == f"{SHOWN}1.16.0\n"
    envgen("check")


@pytest.fixture
def real_conda(managers, index, monkeypatch):
    """Python comes from conda-forge, and the empty pip packages from the loopback index."""
    monkeypatch.delenv("ENVGEN_CONDA_CHANNEL")
    # The version that conda-forge's pip brings is not one of the loopback index's.
    for file in [file for file in index.wheels if file.startswith("tensorflow-2")]:
        del index.wheels[file]
    index.add("tensorflow", "2.22.0", ["keras>=3.12", "numpy", "six"], ["manylinux2014_x86_64"])
    return managers


@pytest.mark.network
def test_conda_lock(real_conda, index, private, alone, bundle):
    make_lab(alone, index, private, "--tensorflow", "2.22")
    micromamba = run("sh", "-c", "command -v micromamba", env=real_conda).out.strip()
    install = (sys.executable, "-m", "conda_lock", "install", "--conda", micromamba)
    run(*install, "-p", alone.parent / "env", bundle / "conda-lock.yml")
    python = alone.parent / "env/bin/python"
    assert "keras==3.12.0" in run(python, "-m", "pip", "list", "--format=freeze").out
    run_pip_steps(bundle, "With conda-lock", python)
    assert run(python, "-c", f"import envgen_hook; {SHOW}").out == SHOWN


@pytest.mark.network
def test_pixi(real_conda, index, private, alone, bundle):
    make_lab(alone, index, private, "--tensorflow", "2.22", "--export", "pixi")
    pixi_settings(bundle, f'pypi-options = {{ index-url = "{index.url}/simple" }}')
    run("pixi", "install", cwd=bundle, env=real_conda)
    code = f"import envgen_hook; {SHOW}"
    assert run("pixi", "run", "python", "-c", code, cwd=bundle, env=real_conda).out == SHOWN


@pytest.mark.slow
class TestWithTensorFlow:
    """The stand-in driver shows that its libraries are found and loaded, and no computation."""

    @pytest.fixture
    def env(self, tmp_path):
        driver = standin.build(tmp_path / "driver")
        return {"LD_LIBRARY_PATH": driver, "CUDA_VISIBLE_DEVICES": None, "UV_SYSTEM_CERTS": "1"}

    def test_uv(self, tmp_path, env):
        project = tmp_path / "project"
        run(UV, "init", "--bare", "--python", PYTHON, project)
        envgen("make", *LINUX, "--python", PYTHON, "--export", "uv", cwd=project)
        run_uv_steps(project / "gpu-env", "In a uv project", project, env)
        bare = {**env, "PATH": "/usr/bin:/bin"}
        assert run(UV, "run", "python", "-c", LIST_GPUS, cwd=project, env=bare).out == "1\n"

    def test_pixi(self, tmp_path, env, managers):
        envgen("make", *LINUX, "--export", "pixi", cwd=tmp_path)
        pixi_settings(bundle := tmp_path / "gpu-env")
        listed = run("pixi", "run", "python", "-c", LIST_GPUS, cwd=bundle, env=env | managers)
        assert listed.out == "1\n"
