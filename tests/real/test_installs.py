"""Real environments. The stand-in driver shows that TensorFlow finds and loads its libraries;
it runs no kernels, so nothing here shows computation on a GPU."""

import re
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from envgen.environment.location import set_listed
from scripts import standin
from tests.scripts.test_compile_check import compiled
from tests.support.running import LINUX, envgen, run

needs_micromamba = pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
NO_CUDA = {"LD_LIBRARY_PATH": None, "PATH": "/usr/bin:/bin", "CUDA_VISIBLE_DEVICES": None}
LIST_GPUS = "import tensorflow as tf; print(len(tf.config.list_physical_devices('GPU')))"
# What users report of tensorflow-metal: ReLU is right by itself, and left out in a graph.
WRONG_RELU = """
import sys
if "--worker" in sys.argv:
    import tensorflow as tf
    right = tf.nn.relu
    tf.nn.relu = lambda x, name=None: right(x) if tf.executing_eagerly() else x
"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return {**NO_CUDA, "LD_LIBRARY_PATH": standin.build(tmp_path_factory.mktemp("driver"))}


@contextmanager
def workspace(factory, *target):
    """A bundle, and a place for its environment that is emptied afterwards."""
    folder = factory.mktemp("real")
    envgen("make", *target, "--out", folder / "bundle", env={"UV_HTTP_TIMEOUT": "180"})
    try:
        yield folder / "bundle", folder / "env"
    finally:
        set_listed(folder / "env", listed=False)
        shutil.rmtree(folder)


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    with workspace(tmp_path_factory, *LINUX) as (bundle, prefix):
        outcome = envgen("install", bundle, "--prefix", prefix, "--allow-cpu", "--json")
        yield bundle, prefix, outcome.json


def smoke(bundle, prefix, *options, env=NO_CUDA, expect=0):
    command = (prefix / "bin/python", bundle / "smoke_test.py", "--json", *options)
    return run(*command, env=env, expect=expect).json


def statuses(report):
    return {stage["name"]: stage["status"] for stage in report["stages"]}


def failure(report):
    (stage,) = (stage for stage in report["stages"] if stage["status"] == "failed")
    assert stage["fix"]
    return stage["name"], stage["cause"]


def assert_works(bundle, prefix):
    run(prefix / "bin/python", "-m", "pip", "check")
    assert statuses(smoke(bundle, prefix, "--allow-cpu"))["train"] == "passed"
    envgen("check", bundle, "--prefix", prefix)


@contextmanager
def moved(path, name):
    path.rename(path.with_name(name))
    try:
        yield
    finally:
        path.with_name(name).rename(path)


def decoy_cuda(folder):
    """Empty libraries under the names of the real ones."""
    for name in ("libcudart.so.12", "libcublas.so.12", "libcusolver.so.11", "libcudnn.so.9"):
        run("gcc", "-shared", "-xc", "/dev/null", f"-Wl,-soname,{name}", "-o", folder / name)
    return folder


@pytest.mark.install
class TestDefaultStack:
    def test_it_trains_on_the_cpu_and_claims_no_gpu(self, default):
        bundle, prefix, report = default
        stages = statuses(report)
        assert {stages[name] for name in ("libraries", "train", "xla", "save")} == {"passed"}
        assert (stages["device"], report["trained_on"]) == ("skipped", "cpu")
        run(prefix / "bin/python", "-m", "pip", "check")
        assert envgen("check", bundle, "--prefix", prefix, "--json").json == {"findings": []}

    def test_it_lists_the_gpu_with_its_own_libraries_despite_a_decoy(
        self, default, driver, tmp_path
    ):
        bundle, prefix, _ = default
        path = f"{decoy_cuda(tmp_path)}:{driver['LD_LIBRARY_PATH']}"
        report = smoke(bundle, prefix, "--until", "device", env={**driver, "LD_LIBRARY_PATH": path})
        assert statuses(report)["device"] == "passed"
        assert all(Path(file).is_relative_to(prefix) for file in report["libraries"].values())

    def test_its_tensorboard_starts(self, default):
        (stage,) = (each for each in default[2]["stages"] if each["name"] == "packages")
        assert (stage["status"], stage["detail"]) == ("passed", "used: tensorboard")

    def test_it_compiles_gpu_code_where_its_release_can(self, default):
        stack, verdicts = compiled(*default[:2], "7.5", "10.0")
        assert (verdicts["7.5"].result, verdicts["7.5"].note) == ("compiles", "")
        if stack.version == "2.22.0":
            assert (verdicts["10.0"].result, "sm_100a" in verdicts["10.0"].note) == ("fails", True)

    @pytest.mark.parametrize(
        ("file", "part"), [("bin/ptxas", "ptxas"), ("nvvm/libdevice/libdevice.10.bc", "libdevice")]
    )
    def test_it_does_not_compile_without(self, default, file, part):
        bundle, prefix, _ = default
        with moved(next(prefix.glob(f"lib/*/site-packages/nvidia/cuda_nvcc/{file}")), "gone"):
            verdict = compiled(bundle, prefix, "7.5")[1]["7.5"]
        assert (verdict.result, f"{part} is not found" in verdict.note) == ("fails", True)

    def test_a_relu_that_is_wrong_only_in_a_graph_fails_it(self, default, tmp_path):
        (tmp_path / "sitecustomize.py").write_text(WRONG_RELU)
        variables = {**NO_CUDA, "PYTHONPATH": tmp_path}
        report = smoke(*default[:2], "--allow-cpu", "--only=train", env=variables, expect=1)
        stage, cause = failure(report)
        assert (stage, "Dense and ReLU is wrong" in cause) == ("train", True)

    def test_no_driver_fails_the_driver_stage(self, default):
        stage, cause = failure(smoke(*default[:2], expect=1))
        assert (stage, "driver" in cause) == ("driver", True)

    def test_a_listed_but_unusable_gpu_fails_the_first_computation(self, default, driver):
        report = smoke(*default[:2], "--allow-cpu", env=driver, expect=1)
        assert (statuses(report)["device"], failure(report)[0]) == ("passed", "matmul")

    def test_a_removed_library_is_named(self, default):
        bundle, prefix, _ = default
        with moved(
            next(prefix.glob("lib/*/site-packages/nvidia/cufft/lib/libcufft.so.11")), "gone"
        ):
            stage, cause = failure(smoke(bundle, prefix, "--allow-cpu", expect=1))
        assert (stage, "libcufft.so.11" in cause) == ("libraries", True)

    def test_a_changed_package_is_named(self, default):
        bundle, prefix, _ = default
        pip = (prefix / "bin/python", "-m", "pip", "install", "--no-deps")
        locked = re.search(r"(?m)^six==\S+", (bundle / "requirements.txt").read_text())[0]
        run(*pip, "six==1.15.0")
        report = smoke(bundle, prefix, "--allow-cpu", expect=1)
        drift = envgen("check", bundle, "--prefix", prefix, expect=1).out
        run(*pip, locked)
        assert (failure(report)[0], "six" in failure(report)[1]) == ("versions", True)
        assert "six is 1.15.0" in drift


# pip takes minutes to unpack NVIDIA's wheels.
@pytest.mark.install
@pytest.mark.parametrize("gpu", ["none", pytest.param("Quadro T1000", marks=pytest.mark.slow)])
def test_pip_in_a_plain_venv(tmp_path_factory, gpu):
    python = "{}.{}".format(*sys.version_info)
    target = ("--gpu", gpu, "--os", "linux", "--python", python)
    with workspace(tmp_path_factory, *target) as (bundle, prefix):
        run(sys.executable, "-m", "venv", prefix)
        # Compiling and caching several gigabytes takes pip minutes, and shows nothing about a lock.
        pip = (prefix / "bin/python", "-m", "pip", "install", "--no-compile", "--no-cache-dir")
        run(*pip, "-r", bundle / "requirements.txt")
        assert_works(bundle, prefix)


@pytest.mark.slow
class TestOtherRoutes:
    @needs_micromamba
    def test_micromamba(self, tmp_path_factory):
        with workspace(tmp_path_factory, *LINUX) as (bundle, prefix):
            run("micromamba", "create", "-y", "-p", prefix, "-f", bundle / "environment.yml")
            assert_works(bundle, prefix)

    @needs_micromamba
    def test_conda_lock_and_the_one_command_that_the_readme_adds(self, tmp_path_factory):
        with workspace(tmp_path_factory, *LINUX) as (bundle, prefix):
            tool = (
                sys.executable,
                "-m",
                "conda_lock",
                "install",
                "--conda",
                shutil.which("micromamba"),
            )
            run(*tool, "-p", prefix, bundle / "conda-lock.yml")
            stage, cause = failure(smoke(bundle, prefix, "--allow-cpu", expect=1))
            assert (stage, "hook" in cause) == ("hook", True)
            command = re.search(
                r"python (-m pip install --no-index.*)", (bundle / "README.md").read_text()
            )
            run(prefix / "bin/python", *command[1].split(), cwd=bundle)
            assert_works(bundle, prefix)

    def test_a_venv_on_a_python_that_envgen_fetches(self, tmp_path_factory, tmp_path):
        with workspace(tmp_path_factory, *LINUX) as (bundle, prefix):
            bare = {"PATH": "/usr/bin:/bin", "XDG_DATA_HOME": tmp_path}
            outcome = envgen(
                "install", bundle, "--prefix", prefix, "--venv", "--allow-cpu", env=bare
            )
            assert "has no Python 3.13" in outcome.err
            assert_works(bundle, prefix)
        shutil.rmtree(tmp_path)

    def test_tensorflow_2_21_lists_the_gpu_only_through_the_hook(
        self, tmp_path_factory, driver, tmp_path
    ):
        with workspace(tmp_path_factory, *LINUX, "--tensorflow", "2.21") as (bundle, prefix):
            envgen("install", bundle, "--prefix", prefix, "--allow-cpu")
            listing = (prefix / "bin/python", "-c", LIST_GPUS)
            path = f"{decoy_cuda(tmp_path)}:{driver['LD_LIBRARY_PATH']}"
            assert run(*listing, env={**driver, "LD_LIBRARY_PATH": path}).out == "1\n"
            with moved(next(prefix.glob("lib/*/site-packages/envgen_hook.pth")), "off"):
                assert run(*listing, env=driver).out == "0\n"

    def test_a_working_environment_is_replaced_with_force(self, tmp_path_factory):
        with workspace(tmp_path_factory, *LINUX) as (bundle, prefix):
            (prefix / "conda-meta").mkdir(parents=True)
            (prefix / "conda-meta/old").touch()
            envgen("install", bundle, "--prefix", prefix, "--allow-cpu", "--force")
            assert not (prefix / "conda-meta/old").exists()
            assert sorted(path.name for path in prefix.parent.iterdir()) == ["bundle", "env"]

    def test_tensorflow_1_14_for_two_gtx_1080_ti(self, tmp_path_factory, driver):
        target = (
            "--gpu",
            "GTX 1080 Ti",
            "--os",
            "linux",
            "--python",
            "3.7",
            "--tensorflow",
            "1.14",
        )
        with workspace(tmp_path_factory, *target, "--keras", "2.2.4") as (bundle, prefix):
            envgen("install", bundle, "--prefix", prefix, "--allow-cpu")
            run(prefix / "bin/python", "-m", "pip", "check")
            two = {"STANDIN_GPU": "GTX 1080 Ti,GTX 1080 Ti", "STANDIN_CC": "6.1,6.1"}
            report = smoke(bundle, prefix, "--until", "device", env={**driver, **two})
            assert statuses(report)["device"] == "passed"
            assert Path(report["libraries"]["libcudnn.so.7"]).is_relative_to(prefix)
