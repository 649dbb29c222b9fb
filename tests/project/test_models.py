"""Files in each format's layout, made here. tests/real/test_models.py has real ones."""

import base64
import json
import marshal
import os
import random
import sys
import zipfile
from pathlib import Path

import h5py
import pytest
from hypothesis import given
from hypothesis import strategies as st

from envgen.catalog.names import Versions
from envgen.catalog.stacks import Keras
from envgen.errors import InputError
from envgen.project.models import SavedModel, is_model, read_model
from envgen.project.models.bytecode import pythons_of
from envgen.project.models.layers import read_layers

# By the Python that wrote them, in base64: marshal.dumps(f.__code__) of `lambda x: x * 2`,
# `lambda x: K.mean(x[:, 0], axis=1) + K.epsilon()` and, with n from an outer function,
# `lambda x: K.reshape(x, [1, 2, 3]) * n`.
LAMBDAS = json.loads(Path(__file__).with_name("test_models_lambdas.json").read_text())
STACKS = {
    "1.12+2.1.6": Versions("1.12.3", Keras("2.1.6", "keras")),
    "1.15+2.2.4": Versions("1.15.5", Keras("2.2.4", "keras")),
    "2.4": Versions("2.4.4", Keras("2.4.0")),
    "2.15": Versions("2.15.1", Keras("2.15", "keras")),
    "2.19+tf-keras": Versions("2.19.1", Keras("2.19", "tf-keras")),
    "2.19+3.5": Versions("2.19.1", Keras("3.5.0", "keras")),
    "jax+3": Versions(None, Keras("3", "keras")),
}


def layer(kind, **config):
    return {"class_name": kind, "config": config}


def model_of(*layers):
    return layer("Sequential", layers=[layer("Dense", activation="relu"), *layers])


def hdf5(path, version="2.2.4", config=None, **more):
    with h5py.File(path, "w") as file:
        file.attrs.update(keras_version=version.encode(), backend=b"tensorflow", **more)
        if "layer_names" not in more:
            file.attrs["model_config"] = json.dumps(config or model_of()).encode()
        file["model_weights/kernel"] = list(range(2000))
    return path


def archive(path, version="3.8.0", config=None):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("metadata.json", json.dumps({"keras_version": version}))
        file.writestr("config.json", json.dumps(config or model_of()))
    return path


def field(number, *parts, size=None):
    data = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    head, size = bytearray([number << 3 | 2]), size or len(data)
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + data


def graph(version):
    return field(1, field(4, "serve"), field(5, version)) + field(2, "nodes")


def saved_model(folder, version="2.9.1", config=None):
    folder.mkdir()
    (folder / "saved_model.pb").write_bytes(b"\x08\x01" + field(2, graph(version)))
    if config:
        described = json.dumps({"keras_version": version, **config})
        (folder / "keras_metadata.pb").write_bytes(field(1, field(5, described)))
    return folder


def loaders(model):
    return " ".join(label for label, stack in STACKS.items() if not model.objection(stack))


@pytest.mark.parametrize(
    ("version", "likeliest", "loading"),
    [
        ("2.1.6", "1.8", "1.12+2.1.6 1.15+2.2.4 2.4 2.15 2.19+tf-keras"),
        ("2.2.4", "1.14", "1.15+2.2.4 2.4 2.15 2.19+tf-keras"),
        ("2.3.1", "2.2", "2.4 2.15 2.19+tf-keras"),
        ("2.2.4-tf", "2.1", "1.15+2.2.4 2.4 2.15 2.19+tf-keras"),
        ("2.4.0", "2.4", "2.4 2.15 2.19+tf-keras"),
        ("2.15.0", "2.15", "2.15 2.19+tf-keras"),
        ("3.0.1", "2.16", "2.19+tf-keras 2.19+3.5 jax+3"),
        ("3.8.0", "2.18", "2.19+tf-keras jax+3"),
    ],
)
def test_what_loads_a_model_of_each_keras(version, likeliest, loading):
    model = SavedModel(Path("m.h5"), "hdf5", keras_version=version)
    assert (model.written_with[0], loaders(model)) == (likeliest, loading)


def test_an_hdf5_model_whatever_its_name(tmp_path):
    model = read_model(hdf5(tmp_path / "old.keras"))
    assert (model.format, model.saved_by, model.backend) == ("hdf5", "Keras 2.2.4", "tensorflow")
    assert (model.custom_objects, model.pythons, model.weights_only) == ((), (), False)
    call = f'keras.models.load_model("{tmp_path}/old.keras", compile=False)'
    assert model.load_call(STACKS["1.15+2.2.4"]) == call
    assert model.load_call(STACKS["2.19+tf-keras"]) == f"tf.{call}"
    assert model.objection(STACKS["jax+3"]).startswith("old.keras was saved by Keras 2.2.4, and")


def test_weights_alone_rule_nothing_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Neither is imported in place of the real one.
    for name in ("h5py.py", "json.py"):
        Path(name).write_text("raise SystemExit(1)")
    model = read_model(hdf5(Path("-w.h5"), layer_names=[b"dense"]))
    assert loaders(model) == " ".join(STACKS)
    assert model.load_call(STACKS["2.15"]) == 'model.load_weights("-w.h5")'


def test_a_layer_that_keras_dropped_needs_the_keras_that_has_it():
    model = SavedModel(Path("m.h5"), "hdf5", keras_version="2.0.8", classes=frozenset({"Merge"}))
    assert loaders(model) == "1.12+2.1.6"


def test_custom_objects_and_lambdas_are_in_the_call(tmp_path):
    function = {"class_name": "__lambda__", "config": {"code": LAMBDAS["3.12"][1]}}
    config = model_of(
        {**layer("Capsule"), "module": "capsules.layers"},
        {**layer("Attention"), "module": "keras.layers"},
        layer("Dense", activation={"module": "builtins", "class_name": "function", "config": "sq"}),
        layer("Lambda", function=function),
    )
    model = read_model(archive(tmp_path / "m.keras", config=config))
    assert (model.modules, model.pythons) == (("capsules",), ("3.12",))
    assert model.load_call(STACKS["jax+3"]).endswith(
        'compile=False, custom_objects={"Capsule": Capsule, "sq": sq}, safe_mode=False)'
    )


def test_keras_2_names_its_own_objects_and_the_users_alike():
    found = read_layers(
        model_of(
            layer("Conv2D", activation="squash", kernel_initializer=layer("VarianceScaling")),
            layer("Lambda", function="euclid", function_type="function"),
            layer("Lambda", function=["one", None, None], function_type="lambda"),
            layer("Lambda", function={"items": ["two"]}, function_type="lambda"),
            layer("TFOpLambda", function="math.add"),
            layer("Addons>GroupNorm"),
        )
    )
    assert found.custom == {"squash", "euclid", "Addons>GroupNorm"}
    assert sorted(found.functions) == ["one", "two"]


def test_a_name_in_the_file_cannot_put_code_in_the_call(tmp_path):
    model = read_model(archive(tmp_path / "m.keras", config=layer('A": exit(), "\n')))
    assert model.custom_objects == ("A___exit______",)


@pytest.mark.parametrize(
    ("python", "works_on"),
    [
        ("2.7", ["2.7", "2.7", "2.7"]),
        ("3.5", ["3.5", "3.5", "3.5"]),
        ("3.6", ["3.6 3.7", "3.6 3.7", "3.6 3.7"]),
        ("3.7", ["3.6 3.7", "3.7", "3.7"]),
        ("3.8", ["3.8 3.9", "3.8 3.9", "3.8 3.9"]),
        ("3.9", ["3.8 3.9", "3.8 3.9", "3.9"]),
        ("3.10", ["3.10", "3.10", "3.10"]),
        ("3.11", ["3.11 3.12", "3.11", "3.11"]),
        ("3.12", ["3.11 3.12", "3.12", "3.12"]),
        ("3.13", ["3.13", "3.13", "3.13"]),
        ("3.14", ["3.14", "3.14", "3.14"]),
    ],
)
def test_the_pythons_of_a_lambda(python, works_on):
    assert [" ".join(sorted(pythons_of(code))) for code in LAMBDAS[python]] == works_on
    escaped = base64.b64decode(LAMBDAS[python][0]).decode("raw_unicode_escape")
    assert " ".join(sorted(pythons_of(escaped))) == works_on[0]


def test_this_pythons_own_functions_are_known():
    code = base64.encodebytes(marshal.dumps(field.__code__)).decode()
    assert pythons_of(code) == {"{}.{}".format(*sys.version_info)}


@given(st.binary(max_size=60), st.integers(0, 120))
def test_any_bytes_get_an_answer(noise, kept):
    data = base64.b64decode(LAMBDAS["3.10"][1])[:kept] + noise
    assert pythons_of(base64.b64encode(data).decode()) <= LAMBDAS.keys()


def test_saved_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plain = read_model(saved_model(Path("plain"), "1.15.0") / "saved_model.pb")
    assert (plain.saved_by, plain.objection(STACKS["2.19+3.5"])) == ("TensorFlow 1.15.0", None)
    assert plain.objection(STACKS["1.12+2.1.6"]).endswith("needs TensorFlow 1.15 or later")
    assert plain.load_call(STACKS["2.15"]) == 'tf.saved_model.load("plain")'
    assert 'loader.load(session, ["serve"], "plain")' in plain.load_call(STACKS["1.15+2.2.4"])

    function = layer("Lambda", function=LAMBDAS["3.10"][:1], function_type="lambda")
    keras = read_model(saved_model(Path("k"), config=model_of(function, layer("Own"))))
    assert (keras.written_with, keras.pythons) == (("2.9",), ("3.10",))
    assert keras.load_call(STACKS["2.15"]) == 'tf.keras.models.load_model("k", compile=False)'
    assert keras.load_call(STACKS["2.19+3.5"]) == 'keras.layers.TFSMLayer("k")'


def test_a_checkpoint_of_any_size_is_read_from_its_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    start = field(1, field(5, "1.13.1")) + field(2, size=2**31)
    Path("m.ckpt.meta").write_bytes(start)
    os.truncate("m.ckpt.meta", len(start) + 2**31)
    model = read_model(Path("m.ckpt.meta"))
    assert model.written_with == ("1.13",)
    assert model.load_call(STACKS["1.15+2.2.4"]).endswith('.restore(session, "m.ckpt")')


def test_what_counts_as_a_model(tmp_path):
    assert is_model(saved_model(tmp_path / "export")) and is_model(Path("M.H5"))
    assert not is_model(tmp_path) and not is_model(Path("train.py"))


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 5\n"


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("m.h5", lambda data: data[: len(data) // 2], "damaged.*ends too soon"),
        ("m.h5", lambda data: data[:8] + bytes(500), "damaged"),
        ("m.h5", lambda data: b"", "it is empty"),
        ("m.h5", lambda data: POINTER, "Git LFS pointer"),
        ("m.h5", lambda data: b"\n<!DOCTYPE html>", "a web page"),
        ("m.keras", lambda data: data[:-30], "damaged"),
        ("m.keras", lambda data: data.replace(b"config.json", b"other1.json"), "no config.json"),
        ("m/saved_model.pb", lambda data: data[:-3], "ends too soon"),
        ("m/keras_metadata.pb", lambda data: POINTER, "Git LFS pointer"),
    ],
)
def test_a_damaged_model_gets_its_cause(tmp_path, name, damage, cause):
    hdf5(tmp_path / "m.h5"), archive(tmp_path / "m.keras")
    saved_model(tmp_path / "m", config=model_of())
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(InputError, match=cause) as caught:
        read_model(tmp_path / Path(name).parts[0])
    assert caught.value.hint


def test_other_files_are_refused(tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["x"] = [1]
    with pytest.raises(InputError, match="holds no Keras model"):
        read_model(tmp_path / "data.h5")
    with pytest.raises(InputError, match="cannot read"):
        read_model(tmp_path / "absent.h5")
    with zipfile.ZipFile(tmp_path / "deep.keras", "w") as file:
        file.writestr("metadata.json", "[" * 100_000)
    with pytest.raises(InputError, match="damaged"):
        read_model(tmp_path / "deep.keras")


def test_a_crash_of_the_hdf5_library_is_only_an_error(tmp_path, monkeypatch):
    path = hdf5(tmp_path / "m.h5")
    (tmp_path / "h5py.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(InputError, match="HDF5 could not read it"):
        read_model(path)


@pytest.mark.parametrize("name", ["m.keras", "m/saved_model.pb", "m/keras_metadata.pb"])
def test_any_changed_byte_gives_a_model_or_an_error(tmp_path, name):
    archive(tmp_path / "m.keras"), saved_model(tmp_path / "m", config=model_of())
    whole, chance, refused = (tmp_path / name).read_bytes(), random.Random(0), 0
    for place in range(len(whole)):
        (tmp_path / name).write_bytes(whole[:place] + chance.randbytes(1) + whole[place + 1 :])
        try:
            model = read_model(tmp_path / Path(name).parts[0])
            assert model.load_call(STACKS["2.15"]) and model.written_with is not None
        except InputError:
            refused += 1
    assert refused
