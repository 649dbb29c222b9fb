"""A model loads, and predicts the same, in the environment that is made from its file."""

import json
import shutil

import pytest

from tests.support.running import envgen

pytestmark = pytest.mark.slow
SAVE = """
import sys, keras, numpy
layers = [keras.layers.Dense(4, activation="relu", input_shape=(3,)), keras.layers.Dense(2)]
model = keras.Sequential(layers)
model.compile("adam", "mse")
model.fit(numpy.eye(3), numpy.ones((3, 2)), verbose=0)
model.save(sys.argv[1])
"""
PREDICT = "\nprint(model.predict(numpy.eye(3), verbose=0).ravel().tolist())"


def predicted(folder, code, *arguments):
    envgen("install", "--prefix", "env", cwd=folder)
    said = envgen("run", "python", "-c", code + PREDICT, *arguments, cwd=folder).out
    shutil.rmtree(folder / "env")
    return json.loads(said.splitlines()[-1])


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("model.h5", "--tensorflow 1.15 --keras 2.2.4"),
        ("model.h5", "--tensorflow 2.15"),
        ("model.keras", "--keras 3"),
    ],
)
def test_it_predicts_the_same(tmp_path, file, options):
    for name in ("author", "reader"):
        (tmp_path / name).mkdir()
    envgen("make", "--gpu", "none", *options.split(), cwd=tmp_path / "author")
    expected = predicted(tmp_path / "author", SAVE, tmp_path / "reader" / file)

    made = envgen("make", "--gpu", "none", "--from", file, "--json", cwd=tmp_path / "reader").json
    (call,) = (each["value"] for each in made["inferred"] if each["subject"] == "Load with")
    module = call.partition(".")[0].replace("tf", "tensorflow as tf", call.startswith("tf."))
    code = f"import numpy, {module}\nmodel = {call}"
    assert predicted(tmp_path / "reader", code) == pytest.approx(expected, abs=1e-6)
