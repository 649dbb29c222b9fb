"""`tensorflow-api: 1` beside real TensorFlow 1.15, on the CPU.

The stand-in driver shows that the GPU is found and compiled for. Nothing here computes on one.
"""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest

from envgen.catalog.tensorflow1 import tensorflow_1
from scripts import standin
from tests.real.test_installs import NO_CUDA, failure, smoke, statuses, workspace
from tests.scripts.test_compile_check import compiled
from tests.support.running import envgen, run

PROGRAMS = Path(__file__).with_name("tensorflow1")
CPU = ("--gpu", "none", "--os", "linux")
OLD_KERAS = ("--keras", "2.2.4")
HOSTS = {"2.5": OLD_KERAS, "2.22": ("--tensorflow", "2.22", "--add", "scipy")}


@contextmanager
def installed(factory, *target):
    with workspace(factory, *target) as (bundle, prefix):
        report = envgen("install", bundle, "--prefix", prefix, "--allow-cpu", "--json").json
        yield bundle, prefix, report


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with installed(tmp_path_factory, *CPU, "--tensorflow", "1.15", *OLD_KERAS) as (_, prefix, _):
        yield prefix / "bin/python"


@pytest.fixture(scope="module")
def saved(original, tmp_path_factory):
    """Checkpoints, an .h5 and the numbers that 1.15 gets from them."""
    folder = tmp_path_factory.mktemp("saved")
    run(original, PROGRAMS / "models.py", folder, "write")
    return folder


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("2.5", marks=pytest.mark.install),
        pytest.param("2.22", marks=pytest.mark.slow),
    ],
)
def host(request, tmp_path_factory):
    target = (*CPU, "--tensorflow-api", "1", *HOSTS[request.param])
    with installed(tmp_path_factory, *target) as (bundle, prefix, report):
        assert report["tensorflow"].startswith(f"{request.param}.")
        yield request.param, bundle, prefix, report


def python_of(host):
    return host[2] / "bin/python"


def test_the_smoke_test_trains_in_a_session(host):
    _, bundle, prefix, report = host
    assert statuses(report)["session"] == "passed"
    assert envgen("check", bundle, "--prefix", prefix, "--json").json == {"findings": []}


def test_saved_models_give_the_outputs_gradients_and_losses_of_1_15(host, saved):
    has_old_keras = host[0] == "2.5"
    options = () if has_old_keras else ("--without-keras",)
    run(python_of(host), PROGRAMS / "models.py", saved, "read", *options)
    there, here = (json.loads((saved / f"{mode}.json").read_text()) for mode in ("write", "read"))
    assert len(here["numbers"]) == (14 if has_old_keras else 11)
    for what, numbers in here["numbers"].items():
        assert numbers == pytest.approx(there["numbers"][what], rel=1e-4, abs=1e-5), what
    assert here["settings"] == there["settings"]


def test_each_served_name_takes_the_arguments_that_it_took_in_1_15(host, original):
    table = tensorflow_1().table_for(tensorflow_1().host_on(host[0]))
    names = "\n".join(name for name in table["successors"] if not name.endswith("HParams"))
    there, here = (
        run(python, PROGRAMS / "signatures.py", input=names).json
        for python in (original, python_of(host))
    )
    assert len(here) > 500
    # A successor may take more, after them, or name what 1.15 only passed on.
    there = {name: old for name, old in there.items() if old != ["self", "args", "kwargs"]}
    assert {name: old for name, old in there.items() if here[name][: len(old)] != old} == {}


def test_a_transposed_convolution_knows_its_shape_as_in_1_15(host, original):
    code = """
import tensorflow as tf
x, w = tf.placeholder("float", [None, 2, 2, 1]), tf.ones([3, 3, 5, 1])
for batch in (8, tf.shape(x)[0]):
    print(tf.nn.conv2d_transpose(x, w, [batch, 4, 4, 5], [1, 2, 2, 1]).shape)
"""
    for python in (original, python_of(host)):
        assert run(python, "-c", code).out == "(8, 4, 4, 5)\n(?, 4, 4, 5)\n"


def test_every_way_of_importing_gives_version_1(host):
    code = """
from tensorflow import placeholder, Session
import tensorflow.train, tensorflow.contrib.slim as slim, tensorflow as tf
from tensorflow.contrib import layers
from tensorflow.python.ops import math_ops
print(tf.__version__, tf.executing_eagerly(), tensorflow.train.AdamOptimizer.__name__)
print(tf.constant([1, 2]).shape[0].value, slim.conv2d is layers.conv2d)
print(tf.compat.v2.config.experimental.tensor_float_32_execution_enabled())
"""
    assert run(python_of(host), "-c", code).out == "1.15.5 False AdamOptimizer\n2 True\nFalse\n"


@pytest.mark.parametrize(
    "code", ["import tensorflow as tf; tf.contrib.crf", "from tensorflow.contrib import crf"]
)
def test_a_name_that_is_not_served_says_so(host, code):
    last = run(python_of(host), "-c", code, expect=1).err.splitlines()[-1]
    assert "tensorflow.contrib.crf is not served" in last
    assert "--gpu none --tensorflow 1.15" in last


@pytest.mark.slow
@pytest.mark.parametrize(("card", "capability"), [("RTX 3060", "8.6"), ("RTX 5090", "12.0")])
def test_the_stand_in_gpu_is_listed_and_compiled_for(tmp_path_factory, tmp_path, card, capability):
    driver = {**NO_CUDA, "LD_LIBRARY_PATH": standin.build(tmp_path)}
    driver |= {"STANDIN_GPU": card, "STANDIN_CC": capability}
    target = ("--gpu", card, "--os", "linux", "--tensorflow-api", "1")
    with installed(tmp_path_factory, *target) as (bundle, prefix, _):
        listing = smoke(bundle, prefix, "--until", "device", env=driver)
        assert statuses(listing)["device"] == "passed"
        # The stand-in runs no kernel, so only a fall back to the CPU could pass this.
        session = smoke(bundle, prefix, "--allow-cpu", "--only=session", env=driver, expect=1)
        assert failure(session)[0] == "session"
        # The workload is TensorFlow 2 code, which the same libraries compile.
        next(prefix.glob("lib/*/site-packages/envgen_tf1.pth")).unlink()
        assert compiled(bundle, prefix, capability)[1][capability].result == "compiles"
