"""The smoke test's cures are run as shown, on real venvs of pretend packages."""

import shutil
from pathlib import Path

import pytest

from envgen.environment import testing
from envgen.environment.smoke import run_smoke_test
from tests.doctor.test_live import TENSORFLOW
from tests.hints.conftest import INSTALL, MINE, is_in_step
from tests.runtime.sandbox import KERAS
from tests.support.indexes import LINUX
from tests.support.running import Outcome, advised, by_hand, envgen, pins, run

pytestmark = pytest.mark.exhaustive
# The others need a real TensorFlow.
STAGES = "--only=interpreter,versions,hook,import,packages"
LATELY = "2026-12-01T00:00:00Z"


def module(name, code=""):
    return {f"{name}/__init__.py": code}


@pytest.fixture
def tested(typed, index, monkeypatch):
    """A bundle whose TensorFlow and Keras can be imported, and the real smoke test."""
    version = "__version__ = '2.22.0'"
    needs = ["keras>=3.12", "numpy", "six", "setuptools"]
    del index.wheels["tensorflow_cpu-2.22.0-py3-none-any.whl"]
    for name in ("tensorflow", "tensorflow-cpu"):
        index.add(name, "2.22.0", needs, [LINUX], files=module("tensorflow", version))
    index.add("keras", "3.12.0", files=module("keras", KERAS))
    index.add("tf-keras", "2.22.0", files=module("tf_keras", KERAS))
    server = "TensorBoard = lambda _: __import__('os')._exit(0)"
    parts = {"__init__": "", "default": "get_plugins = list", "main": "", "program": server}
    index.add("tensorboard", "2.20.0", files={f"tensorboard/{n}.py": c for n, c in parts.items()})
    (MINE / "envgen-lock.json").unlink()
    typed("make", "--out", MINE)

    def some_stages(folder, prefix, *options, **more):
        return run_smoke_test(folder, prefix, *options, STAGES, **more)

    monkeypatch.setattr(testing, "run_smoke_test", some_stages)
    return typed


def cure_in(outcome):
    """The commands in the fix of the stage that failed."""
    report = outcome.json.get("sync", outcome.json).get("smoke_test", outcome.json)
    (fix,) = (stage["fix"] for stage in report["stages"] if stage["status"] == "failed")
    return Outcome(1, fix.replace(", then ", "\n").replace(", or the", "\n"), "")


def follow(typed, cure):
    typed(*advised(cure, "make"))
    typed(*advised(cure, "sync"))


@pytest.mark.parametrize("code", ["import sklearn", "import tf_keras"])
def test_after_the_cure_a_failed_add_works(tested, index, code):
    index.add("broken", "1.0", files=module("broken", code))
    index.add("scikit-learn", "1.0", files=module("sklearn"))
    tested(*INSTALL)
    adding = ("add", "--bundle", MINE, "broken")
    assert "run this command again" in " ".join(tested(*adding, expect=1).out.split())
    follow(tested, cure_in(tested(*adding, "--json", expect=1)))
    tested(*adding)
    assert is_in_step(tested)


def test_the_date_that_cures_a_package_which_outgrew_its_tensorflow(tested, index):
    index.add("late", "1.0", files=module("late"))
    index.add("late", "2.0", uploaded=LATELY, files=module("late", "raise TypeError"))
    tested("make", "--out", MINE, "--add", "late", "--latest")
    follow(tested, cure_in(tested(*INSTALL, "--json", expect=1)))
    assert pins(MINE / "requirements.txt")["late"] == "1.0"


@pytest.fixture
def on_torch(tested, index):
    index.add("torch", "2.16.0", platforms=[LINUX], files=module("torch", "__version__ = '2.16.0'"))
    either = "import os\nclass backend:\n    backend = lambda: os.environ['KERAS_BACKEND']\n"
    index.add("keras", "3.12.1", files=module("keras", either))
    tested("make", "--out", MINE, "--gpu", "none", "--backend", "torch")
    return tested


@pytest.mark.parametrize(
    "code",
    ["import tensorflow", "import tf_keras", "__import__('pkg_' + 'resources')", "raise TypeError"],
)
def test_the_cures_on_another_back_end(on_torch, index, code):
    index.add("broken", "1.0", files=module("broken"))
    index.add("broken", "2.0", ["setuptools>=80"], files=module("broken", code))
    index.add("setuptools", "80.0.0", files=module("pkg_resources"))
    index.add("setuptools", "82.0.0")
    on_torch("make", "--out", MINE, "--add", "broken")
    follow(on_torch, cure_in(on_torch(*INSTALL, "--json", expect=1)))
    assert is_in_step(on_torch)


def smoke_test(python, expect):
    return run(python, MINE / "smoke_test.py", "--json", STAGES, expect=expect)


def test_the_reinstall_replaces_the_environment_that_failed(tested, index):
    prefix = Path(tested("install", MINE, "--venv", "--json").json["prefix"])
    by_hand(index, prefix, "numpy==1.26.4")
    cure = cure_in(smoke_test(prefix / "bin/python", expect=1))
    assert tested(*advised(cure, "install"), "--json").json["prefix"] == str(prefix)
    smoke_test(prefix / "bin/python", expect=0)


def test_another_python_is_told_to_create_the_environment(tested):
    cure = cure_in(smoke_test(shutil.which("python3"), expect=1))
    # The loopback channel has no files to make a conda environment of.
    installed = tested(*advised(cure, "install"), "--venv", "--json")
    smoke_test(installed.json["python"], expect=0)


def test_doctors_rebuild_is_of_the_environment_that_it_examined(tested, driver):
    prefix = Path(tested("install", MINE, "--venv", "--allow-cpu", "--json").json["prefix"])
    source = next(prefix.glob("lib/*/site-packages/tensorflow/__init__.py"))
    whole = source.read_text()
    source.unlink()  # It is a link into uv's cache.
    source.write_text(TENSORFLOW.format(names=["libcufft.so.11"], cuda=True, version="2.22.0"))
    told = envgen("doctor", "--python", prefix, env={"LD_LIBRARY_PATH": str(driver)}, expect=1)
    words = advised(told, "install")
    assert "--allow-cpu" in words
    tested(*words)
    assert source.read_text() == whole
