"""The CPU target, torch beside TensorFlow and the other back ends, in real environments.

The stand-in driver proves that a card is listed, and never that anything computes on one.
"""

import shutil
import sys

import pytest

from envgen.base.network import read_network
from envgen.base.uv import UV
from envgen.bundle.record import read_record
from envgen.environment.location import set_listed
from envgen.solve.conda import CondaRequest, install_conda, solve_conda
from scripts import standin
from tests.support.running import envgen, pins, run

TRAIN = """
import keras, numpy, sys
model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, kernel_initializer="ones")])
model.save(sys.argv[1])
"""
LOAD = """
import keras, numpy, sys
print(keras.models.load_model(sys.argv[1])(numpy.ones((1, 3))).numpy())
"""


@pytest.fixture
def work(tmp_path, monkeypatch):
    for name, folder in (("XDG_DATA_HOME", "data"), ("JUPYTER_DATA_DIR", "jupyter")):
        monkeypatch.setenv(name, str(tmp_path / folder))
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    for prefix in tmp_path.iterdir():
        set_listed(prefix, listed=False)
    shutil.rmtree(tmp_path)


def stages(report):
    return {stage["name"]: stage for stage in report["stages"]}


def smoke(*options, env=None):
    return envgen(
        "run", "python", "gpu-env/smoke_test.py", "--json", *options, env=env, expect=None
    ).json


def posing(work, capability):
    driver = standin.build(work / "driver")
    runtime = standin.build_runtime(driver)
    return {
        "LD_LIBRARY_PATH": driver,
        "LD_PRELOAD": runtime,
        "STANDIN_CC": capability,
        "STANDIN_GPU": "Card",
    }


@pytest.mark.exhaustive
@pytest.mark.network
@pytest.mark.parametrize(
    ("card", "added", "tensorflow", "torch"),
    [
        ("RTX 3090", "torchvision", "2.22.0", "2.10.0"),
        ("GTX 1080 Ti", "torch", "2.21.0", "2.7.1"),
        ("GTX 970", "torch", "2.16.2", "1.12.1"),
    ],
)
def test_torch_is_locked_on_one_cuda_with_tensorflow(work, card, added, tensorflow, torch):
    envgen("make", "--gpu", card, "--os", "linux", "--add", added)
    locked = pins(work / "gpu-env/requirements.txt")
    assert (locked["tensorflow"], locked["torch"]) == (tensorflow, torch)
    assert all(name.endswith("-cu12") for name in locked if name.startswith("nvidia-"))
    assert [
        change["name"] for change in envgen("add", "toolz", "--no-sync", "--json").json["changes"]
    ] == ["toolz"]


@pytest.mark.slow
def test_a_model_moves_from_the_cpu_runner_to_the_server(work):
    team = {
        "laptop": ("T1000", "windows"),
        "server": ("A100", "linux"),
        "runner": ("none", "linux"),
    }
    for label, (card, os) in team.items():
        made = envgen("make", "--target", label, "--gpu", card, "--os", os, "--json").json
    assert {target["tensorflow"]["version"] for target in made["targets"]} == {"2.10.1"}
    assert "which uses the CPU" in envgen("install", "--prefix", "runner").err
    envgen("install", "--prefix", "server", "--target", "server", "--allow-cpu")
    envgen("run", "--target", "runner", "python", "-c", TRAIN, "model.h5")
    assert envgen("run", "--target", "server", "python", "-c", LOAD, "model.h5").out == "[[3.]]\n"


@pytest.mark.slow
def test_both_frameworks_list_the_card_in_either_order(work):
    envgen("make", "--gpu", "RTX 3090", "--os", "linux", "--add", "torch")
    report = envgen("install", "--prefix", "env", "--allow-cpu", "--json").json
    assert "compute on the CPU" in stages(report)["torch"]["detail"]
    assert (
        "list the GPU" in stages(smoke("--list-only", env=posing(work, "8.6")))["torch"]["detail"]
    )
    without_runtime = {**posing(work, "8.6"), "LD_PRELOAD": None}
    assert (
        "torch lists no GPU" in stages(smoke("--list-only", env=without_runtime))["torch"]["cause"]
    )


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["torch", "jax"])
def test_a_back_end_trains_in_jupyter_and_fails_when_it_falls_back(work, backend):
    options = ("--backend", backend, "--for", "jupyter", "--add", "keras-tuner")
    envgen("make", "--gpu", "RTX 5090", "--os", "linux", *options)
    report = envgen("install", "--prefix", "env", "--allow-cpu", "--json").json
    assert {stages(report)[name]["status"] for name in ("train", "save", "jupyter")} == {"passed"}
    assert (report["tensorflow"], report["backend"]["name"]) == (None, backend)
    assert envgen("check", "--prefix", "env", "--json").json == {"findings": []}
    assert stages(smoke())["driver"]["status"] == "failed"
    silent = {**posing(work, "12.0"), "LD_PRELOAD": None}
    assert "lists no GPU" in stages(smoke(env=silent))["device"]["cause"]
    assert (
        "Keras is set to use"
        in stages(smoke(env={"KERAS_BACKEND": "tensorflow"}))["import"]["cause"]
    )
    if backend == "torch":
        assert smoke("--list-only", env=posing(work, "12.0"))["ok"]
        assert "cannot use Card" in stages(smoke(env=posing(work, "7.0")))["driver"]["cause"]


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["tensorflow", "torch", "jax"])
def test_r_keras3_uses_the_back_end(work, backend):
    rscript = shutil.which("Rscript")
    if not rscript or run(rscript, "-e", "packageVersion('keras3')", expect=None).code:
        pytest.skip("R keras3 is not in the library of an Rscript on PATH")
    envgen("make", "--gpu", "none", "--os", "linux", "--backend", backend, "--for", "r-keras3")
    report = envgen("install", "--prefix", "env", "--json").json
    assert stages(report)["r-keras3"]["status"] == "passed", report
    assert stages(report)["r-keras3"]["detail"].endswith("computes on the CPU")
    # Outside the project no .Renviron names the back end, and the hook alone must.
    code = "library(keras3); cat(config_backend())"
    variables = {
        "RETICULATE_PYTHON": work / "env/bin/python",
        "RETICULATE_CONDA": work / "env/bin/micromamba",
    }
    assert run(rscript, "-e", code, cwd=work / "gpu-env", env=variables).out == backend


FIT = """
import platform, keras, numpy
x = numpy.random.RandomState(0).rand(32, 4).astype("float32")
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
loss = model.fit(x, x.sum(1), epochs=8, verbose=0).history["loss"]
print(platform.machine(), keras.backend.backend(), loss[-1] < loss[0])
"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("qemu-aarch64-static"), reason="needs qemu-user-static")
def test_an_arm_lock_trains_under_qemu(work):
    """An emulated processor: this says nothing of speed, or of a GPU."""
    envgen("make", "--gpu", "none", "--os", "linux", "--arch", "arm64", "--backend", "jax")
    (target,), network = read_record(work / "gpu-env").targets, read_network()
    arm, python = target.spec.runs_on, target.summary.python
    system = solve_conda(
        CondaRequest(arm, ("sysroot_linux-aarch64 2.28.*",), glibc="2.28"), network
    )
    for name, packages in (("env", target.lock.conda), ("system", system.packages)):
        install_conda(packages, arm, work / name, network, link_scripts=False)
    options = ["--python-platform=aarch64-manylinux_2_28", f"--python-version={python}"]
    options += [f"--target={work}/env/lib/python{python}/site-packages", "--no-deps"]
    command = (UV, "pip", "install", f"--python={sys.executable}", *options)
    run(*command, "-r", "requirements-conda.txt", cwd="gpu-env", env=network.uv_variables())
    root = work / "system/aarch64-conda-linux-gnu/sysroot"
    trained = run("qemu-aarch64-static", "-L", root, work / "env/bin/python", "-c", FIT)
    assert trained.out.split() == ["aarch64", "jax", "True"]
