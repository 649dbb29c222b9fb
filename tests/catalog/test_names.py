"""The bounds here were read from wheels and release notes, not from the tables under test."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from envgen.base.data import MatrixError
from envgen.catalog import names
from envgen.catalog.load import load_catalog
from envgen.catalog.names import Versions, objection
from envgen.catalog.nametables import Spans, name_table
from envgen.catalog.stacks import Keras
from envgen.pycode.facts import Use
from envgen.pycode.reading import read_code
from envgen.pycode.signs import signs

KERAS_3 = Keras("3", "keras", ">=3.5,<4")
STACKS = {
    "1.15+2.2.4": Versions("1.15.5", Keras("2.2.4", "keras")),
    "1.15+2.3.1": Versions("1.15.5", Keras("2.3.1", "keras")),
    "2.4": Versions("2.4.4", Keras("2.4.0")),
    "2.4+2.4.3": Versions("2.4.4", Keras("2.4.3", "keras")),
    "2.10": Versions("2.10.1", Keras("2.10", "keras")),
    "2.15": Versions("2.15.1", Keras("2.15", "keras")),
    "2.19+tf-keras": Versions("2.19.1", Keras("2.19", "tf-keras")),
    "2.19+3": Versions("2.19.1", KERAS_3),
}


def objections(text, versions):
    uses = read_code(text).uses
    misleading = names.misleading_signs(uses)
    counted = (use for use in uses if not use.optional and use.sign not in misleading)
    return list(filter(None, (objection(use, versions) for use in counted)))


@pytest.mark.parametrize(
    ("name", "has", "lacks"),
    [
        ("tensorflow.contrib.slim.conv2d", "1.4 1.15", "2.0 2.22"),
        ("tensorflow.Session", "1.3 1.8 1.12 1.15", "2.0 2.1 2.16"),
        ("tensorflow.placeholder", "1.3 1.15", "2.0"),
        ("tensorflow.layers.dense", "1.15", "2.0"),
        ("tensorflow.app.flags.FLAGS", "1.3 1.9 1.15", "2.0"),
        ("tensorflow.train.AdamOptimizer", "1.3 1.15", "2.0 2.22"),
        ("tensorflow.summary.FileWriter", "1.15", "2.0 2.15"),
        ("tensorflow.summary.scalar", "1.3 1.15 2.0 2.10 2.15 2.16 2.22", ""),
        ("tensorflow.examples.tutorials.mnist.input_data", "1.15", "2.0"),
        ("tensorflow.keras.layers.Dense", "1.4 1.8 1.14 2.0 2.6 2.16 2.22", "1.3"),
        ("tensorflow.compat.v1.Session", "1.13 2.22", "1.12"),
        ("tensorflow.function", "1.14 2.22", "1.13"),
        ("tensorflow.config.list_physical_devices", "2.1 2.22", "1.15 2.0"),
        ("tensorflow.data.AUTOTUNE", "2.4", "2.3"),
        ("tensorflow.keras.preprocessing.image_dataset_from_directory", "2.3 2.22", "2.1"),
        ("tensorflow.keras.utils.multi_gpu_model", "1.15 2.3", "2.4 2.22"),
        ("tensorflow.estimator.Estimator", "1.12 1.13 1.14 2.15", "2.16"),
        ("tensorflow.compat.v1.estimator", "1.15 2.15", "2.16"),
        ("tensorflow.optimizers.Adam", "2.0 2.9 2.15 2.22", "1.14"),
        ("keras.layers.Merge", "2.0.8 2.1.6", "2.2.0 2.4.3"),
        ("keras.backend.set_image_dim_ordering", "2.2.4", "2.2.5 2.6"),
        ("keras.backend.tensorflow_backend", "2.3.1", "2.4.3"),
        ("keras.legacy.interfaces", "2.3.1", "2.4.3 3.16"),
        ("keras.engine.topology.Layer", "2.0.8 2.3.1 2.4.3", "2.6"),
        ("keras.layers.normalization.BatchNormalization", "2.2.4 2.4.3", "2.6 2.12"),
        ("keras.optimizers.Adam", "2.2.4 2.4.3 2.9 3.3", "2.6 2.8"),
        ("keras.utils.to_categorical", "2.4.3 2.9 3.0", "2.6 2.8"),
        ("keras.layers.advanced_activations", "2.8", "2.9"),
        ("keras.preprocessing.sequence.pad_sequences", "2.8 2.13", "2.9 2.12"),
        ("keras.utils.np_utils", "2.2.4 2.12", "2.13"),
        ("keras.layers.CuDNNLSTM", "2.0.9 2.3.1 2.12", "2.0.8 2.13"),
        ("keras.preprocessing.image.ImageDataGenerator", "2.2.4 2.15", "3.0 3.16"),
        ("keras.backend.mean", "2.0.8 2.15", "3.0"),
        ("keras.ops.matmul", "3.0 3.3 3.4 3.16", "2.15"),
        ("numpy.int", "1.13 1.19 1.20 1.23", "1.24 2.0"),
        ("numpy.bool", "1.23 2.0", "1.24 1.26"),
        ("numpy.warnings", "1.15 1.19 1.23", "1.24 2.0"),
        ("numpy.NaN", "1.13 1.26", "2.0"),
        ("numpy.float_", "1.13 1.19 1.26", "2.0"),
        ("numpy.float32", "1.13 1.19 1.26 2.0", ""),
        ("numpy.random.default_rng", "1.17 2.0", ""),
        ("scipy.misc.imread", "1.2", "1.3"),
        ("sklearn.cross_validation.train_test_split", "0.19", "0.20"),
        ("sklearn.externals.joblib", "0.22", "0.23"),
        ("sklearn.datasets.load_boston", "0.18 1.1", "1.2 1.5"),
        ("pandas.Panel", "0.24", "1.2 2.0"),
        ("PIL.Image.ANTIALIAS", "4.0 9.1 9.5", "10.0"),
        ("PIL.Image.BICUBIC", "4.0 9.1 9.2 10.0 12.0", ""),
    ],
)
def test_which_releases_have_a_name(name, has, lacks):
    serving = set(names.serving(Use(name)))
    assert serving & {*has.split(), *lacks.split()} == set(has.split())


KERAS = "import keras\n"
TF = "import tensorflow as tf\n"
COMPILE = "model.compile(metrics=['accuracy'])\n"
OLD_KERAS = "1.15+2.2.4 1.15+2.3.1"
KERAS_2 = f"{OLD_KERAS} 2.4 2.4+2.4.3 2.10 2.15 2.19+tf-keras"
WITH_KERAS = f"{OLD_KERAS} 2.4+2.4.3 2.10 2.15 2.19+tf-keras 2.19+3"


@pytest.mark.parametrize(
    ("text", "served"),
    [
        (KERAS, WITH_KERAS),
        ("import tf_keras", "2.19+tf-keras"),
        # Beside tf-keras, `import keras` is still Keras 3.
        (KERAS + "keras.backend.mean", f"{OLD_KERAS} 2.4+2.4.3 2.10 2.15"),
        (KERAS + "keras.ops", "2.19+tf-keras 2.19+3"),
        (TF + "tf.keras.backend.mean", " ".join(STACKS)),
        (TF + "tf.keras.layers.LocallyConnected2D", KERAS_2),
        (TF + "tf.keras.optimizers.Adam(lr=1)", f"{OLD_KERAS} 2.4 2.4+2.4.3 2.10"),
        (TF + "tf.keras.optimizers.legacy.Adam(lr=1)", "2.10 2.15 2.19+tf-keras"),
        (TF + "tf.compat.v1.layers.dense(x, 1)", KERAS_2),
        ("from keras.optimizers import *\nSGD(learning_rate=1)", WITH_KERAS.partition(" ")[2]),
        ("from keras.models import *\nfrom own import *\nModel(input=a, output=b)", OLD_KERAS),
        ("from tensorflow.keras import Model\nModel(input=a)", ""),
        ("model.fit_generator(data)", KERAS_2),
        (TF + "tf.keras.Sequential().predict_classes(x)", f"{OLD_KERAS} 2.4 2.4+2.4.3"),
        ("class M:\n def predict_classes(self): pass\nM().predict_classes()", " ".join(STACKS)),
        (KERAS + COMPILE + "history.history['val_acc']", "1.15+2.2.4"),
        (KERAS + COMPILE + "keras.callbacks.EarlyStopping(monitor='val_caps_acc')", "1.15+2.2.4"),
        (KERAS + COMPILE + "m.compile(metrics=['acc'])\nhistory['acc']", WITH_KERAS),
        (KERAS + COMPILE + "scores = {'acc': 1}\nscores['acc']", WITH_KERAS),
        (KERAS + "scores['acc']", WITH_KERAS),
        (
            TF + "path = folder + '/{}.h5'.format(n)\n"
            "tf.keras.callbacks.ModelCheckpoint(path, save_weights_only=True)",
            KERAS_2,
        ),
        (TF + "model.save_weights(f'{n}.weights.h5')", " ".join(STACKS)),
        (
            TF + "tf.keras.callbacks.ModelCheckpoint('a.h5', save_weights_only=False)",
            " ".join(STACKS),
        ),
        (TF + "tf.no_such_name.at_all\ntf.keras.Nor.this", " ".join(STACKS)),
        (
            "try: import tensorflow.compat.v1 as tf\nexcept: import tensorflow as tf\ntf.Session",
            " ".join(STACKS),
        ),
    ],
)
def test_which_stacks_serve_code(text, served):
    assert [label for label in STACKS if not objections(text, STACKS[label])] == served.split()


def test_keras_2_4_has_only_what_its_tensorflow_has():
    use = Use("keras.layers.MultiHeadAttention")
    assert objection(use, Versions("2.3.4", Keras("2.4.3", "keras")))
    assert not objection(use, STACKS["2.4+2.4.3"])


@pytest.mark.parametrize(
    ("text", "library", "specifier"),
    [
        ("import numpy as np\nnp.float", "numpy", "<1.24"),
        ("import numpy as np\nnp.bool", "numpy", "!=1.24.*,!=1.25.*,!=1.26.*"),
        ("from scipy.sparse.linalg.eigen.arpack import eigsh", "scipy", "<1.8"),
        ("import pandas\ntable.ix[0]", "pandas", "<1.0"),
        ("import pandas\ntable.append(row, ignore_index=True)", "pandas", "<2.0"),
        ("from PIL import Image\nImage.Resampling", "pillow", ">=9.1"),
        ("from keras.backend import set_image_dim_ordering", "keras", "<2.2.5"),
    ],
)
def test_the_range_that_serves_a_use(text, library, specifier):
    use = read_code(text).uses[-1]
    assert names.library_of(use) == library
    assert names.specifier(library, names.serving(use)) == specifier


@given(st.sets(st.sampled_from(names.releases("keras")), min_size=1))
def test_a_range_allows_just_the_chosen_releases(chosen):
    allowed = SpecifierSet(names.specifier("keras", chosen))
    assert set(allowed.filter(names.releases("keras"))) == chosen


@pytest.mark.parametrize(
    ("name", "versions", "reason"),
    [
        ("tensorflow.contrib.slim", Versions("2.10.1"), "tf.contrib is gone from TensorFlow 2.0"),
        ("tensorflow.contrib", Versions("9.0"), "tf.contrib is gone from TensorFlow 2.0"),
        ("tensorflow.function", Versions("1.12.3"), "tf.function came with TensorFlow 1.14"),
        (
            "numpy.bool",
            Versions(others={"numpy": "1.26.4"}),
            "np.bool is missing from NumPy 1.24 until NumPy 2.0",
        ),
        ("keras", STACKS["2.4"], "TensorFlow 2.4 has tf.keras, but no keras of its own"),
        ("numpy.int", Versions("2.22"), None),
    ],
)
def test_the_reason(name, versions, reason):
    assert objection(Use(name), versions) == reason


def test_an_error_message_can_ask_for_a_name():
    library, having = names.versions_with("scipy.misc.imresize")
    assert (library, having[-1]) == ("scipy", "1.2")
    assert names.versions_with("scipy.misc.never_was") is None
    assert names.versions_with("utils.helper") is None


def test_what_nothing_imports():
    uses = read_code("from tensorflow import keras\nkeras.utils.plot_model(m)").uses
    assert (("pydot",), ("graphviz",)) in map(names.needs, uses)


def test_only_a_certain_name_is_checked_in_an_environment():
    text = "import numpy, own\nfrom keras.layers import *\nDense\nif 0: numpy.int\nx.fit_generator"
    assert set(map(names.checkable, read_code(text).uses)) == {None, "numpy", "keras.layers"}


def test_every_sign_that_rules_out_says_why():
    for row in signs().by_id.values():
        assert bool(row.versions) == bool(row.why and row.label), row.id
        assert Spans.parse(row.versions) and Spans.parse(row.in_tensorflow)


@pytest.mark.live
def test_every_tensorflow_on_offer_was_read():
    assert set(load_catalog().minors) <= set(names.releases("tensorflow")), "run `make names`"
    assert names.released("numpy", "1.24") == "2022-12-18"


def test_a_damaged_table_is_named(matrices):
    (matrices / "names/PIL.csv").write_text("module,releases,names\nPIL,9-10,Image\n")
    with pytest.raises(MatrixError, match=r"PIL\.csv: 9-10: expected spans"):
        name_table("PIL")


def test_a_keyword_of_tensorflow_1_is_served_by_no_later_one():
    uses = read_code("import tensorflow as tf\ntf.nn.softmax(x, dim=1)").uses
    (signed,) = (use for use in uses if use.sign)
    assert names.specifier("tensorflow", names.serving(signed)) == "<2.0"
