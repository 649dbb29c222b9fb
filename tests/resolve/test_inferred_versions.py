"""Which TensorFlow, Keras, Python and date a project's files lead to."""

import pytest

from envgen.errors import InputError, NoFitError
from tests.support.repositories import (
    CONTRIB,
    PLAIN,
    added,
    adoption_of,
    commit,
    lines,
    notebook,
    write,
)

OLD_RATE = "import tensorflow as tf\ntf.keras.optimizers.Adam(lr=0.1)\n"
KERAS_2 = "from keras.preprocessing.image import ImageDataGenerator\n"
KERAS_3 = "import keras\nkeras.ops.sum(1)\n"
ACC = """import keras
model = keras.Sequential()
model.compile("adam", "mse", metrics=["accuracy"])
print(model.fit(1, 2).history["acc"])
"""


@pytest.fixture
def keys(tmp_path):
    def of(files, day=None, **options):
        commit(tmp_path, day, files) if day else write(tmp_path, files)
        found = adoption_of(tmp_path, **options).keys.declared()
        return {key: value for key, value in found.items() if key != "as-of" or day}

    return of


def test_code_that_any_version_serves_leaves_the_choice_open(keys):
    assert keys({"train.py": PLAIN}) == {}


def test_a_name_decides_and_is_named(tmp_path):
    adoption = adoption_of(write(tmp_path, {"model.py": CONTRIB}))
    assert lines(adoption) == ["TensorFlow 1.15: model.py:3 uses tf.contrib"]
    assert ("model.py", 3) in [(use.file, use.line) for use in adoption.uses]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (OLD_RATE, {"tensorflow": "2.10"}),
        (KERAS_2, {"tensorflow": "2.15"}),
        (KERAS_3, {"tensorflow": ">=2.16"}),
        (ACC, {"tensorflow": "1.15", "keras": "2.2.5"}),
    ],
)
def test_the_newest_on_which_it_behaves_as_written(keys, code, expected):
    assert keys({"train.py": code}) == expected


def test_the_date_of_the_code_and_not_of_head(tmp_path, keys):
    commit(tmp_path, "2022-05-02", {"train.py": PLAIN})
    assert keys({"README.md": "News"}, "2026-02-11") == {"tensorflow": "2.8", "as-of": "2022-05-02"}


def test_names_come_before_a_date_that_points_at_keras_3(keys):
    assert keys({"train.py": KERAS_2}, "2024-12-11") == {
        "tensorflow": "2.15",
        "as-of": "2024-12-11",
    }


def test_tf_keras_code_keeps_its_day_with_keras_2(keys):
    code = "import tensorflow as tf\ntf.keras.layers.LocallyConnected2D(1, 1)\n"
    found = keys({"train.py": code}, "2024-12-11")
    assert (found["tensorflow"], found["keras"]) == ("2.18", "2")


def test_code_older_than_any_build_gets_the_keras_of_its_day(keys):
    found = keys({"train.py": "import keras\nkeras.Sequential()\n"}, "2018-12-03")
    assert found == {"tensorflow": "1.15", "keras": "2.2.4", "as-of": "2019-10-16"}


def test_a_readme_comes_before_the_date(keys):
    found = keys({"train.py": PLAIN, "README.md": "TensorFlow 2.7, Python 3.8"}, "2024-12-11")
    assert found == {"tensorflow": "2.7", "python": "3.8", "as-of": "2024-12-11"}


def test_names_come_before_a_readme(keys):
    assert keys({"train.py": OLD_RATE, "README.md": "TensorFlow 2.13"})["tensorflow"] == "2.10"


def test_a_readmes_version_for_a_later_branch_is_passed_over(keys):
    readme = "On the other branch, `pip install tensorflow==2.2`.\n\n`pip install tensorflow==1.2`"
    assert keys({"train.py": PLAIN, "README.md": readme}, "2018-12-03")["tensorflow"] == "1.15"


def test_a_lower_bound_in_a_readme_leaves_it_to_the_date(keys):
    files = {"train.py": PLAIN, "README.md": "tensorflow (>0.12), Keras >= 1.0"}
    assert keys(files, "2021-09-01")["tensorflow"] == "2.6"


@pytest.mark.parametrize(
    "code",
    [
        "# tf.contrib.slim\n'''tf.Session()'''\n",
        "if False:\n    tf.Session()\n",
        "if tf.__version__.startswith('1'):\n    tf.Session()\n",
        "try:\n    from tensorflow.contrib import slim\nexcept ImportError:\n    pass\n",
    ],
)
def test_comments_and_dead_branches_say_nothing(keys, code):
    assert keys({"train.py": PLAIN + code}) == {}


@pytest.mark.parametrize("stray", ["convert.py", "legacy/net.py", "tools/export.py"])
def test_one_stray_file_does_not_decide_and_is_named(tmp_path, stray):
    files = {"train.py": PLAIN, "nets.py": PLAIN, "plot.py": PLAIN, stray: CONTRIB + "import cv2"}
    adoption = adoption_of(write(tmp_path, files))
    assert adoption.keys.tensorflow is None
    assert lines(adoption) == [f"Left out {stray}: {stray}:3 uses tf.contrib"]
    assert not added(adoption)
    assert stray not in [use.file for use in adoption.uses]


def test_a_file_that_the_main_script_imports_does_decide(keys):
    others = {f"plot{n}.py": PLAIN for n in range(9)}
    assert keys({"train.py": "import net", "net.py": CONTRIB, **others})["tensorflow"] == "1.15"


def test_one_old_name_in_a_function_gives_way_to_the_rest(tmp_path):
    new = "import tensorflow as tf\nimport debug\ntf.random.set_seed(1)\n"
    debug = "import tensorflow as tf\ndef show():\n    tf.Session()\n"
    adoption = adoption_of(write(tmp_path, {"train.py": new, "debug.py": debug}))
    assert adoption.keys.tensorflow == ">=2.0"
    assert adoption.warnings[0].startswith("debug.py:3 uses tf.Session")


def test_earlier_editions_do_not_outvote_the_top(tmp_path):
    old = {f"first/{n}.ipynb": notebook(CONTRIB, python="3.5.2") for n in range(8)}
    new = {f"{n}.ipynb": notebook(KERAS_3) for n in range(4)}
    adoption = adoption_of(write(tmp_path, {**old, **new}))
    assert (adoption.keys.tensorflow, adoption.keys.python) == (">=2.16", None)
    assert lines(adoption)[-1].startswith("Left out 8 files of first/")


def test_a_script_narrows_it(tmp_path):
    write(tmp_path, {"train.py": KERAS_3, "old.py": "import net", "net.py": CONTRIB})
    assert adoption_of(tmp_path / "train.py").keys.tensorflow == ">=2.16"
    assert adoption_of(tmp_path / "old.py").keys.tensorflow == "1.15"


def test_kernels_count_only_where_they_agree(keys):
    one = {"a.ipynb": notebook(PLAIN, python="3.8.5")}
    assert keys(one)["python"] == "3.8"
    assert keys({"b.ipynb": notebook(PLAIN, python="3.11.2")}) == {"for": ("jupyter",)}


def test_a_stale_tutorial_says_nothing_beside_the_main_scripts(keys):
    files = {
        "train.py": PLAIN,
        "tutorial.ipynb": notebook("!pip install tensorflow==2.1\n" + PLAIN),
    }
    assert keys(files, "2022-05-02")["tensorflow"] == "2.8"


def test_colabs_versions_of_its_day(tmp_path):
    # TensorFlow 2.16 had been out for two months, and Colab stayed on 2.15.
    cell = {
        "source": PLAIN + "import pandas",
        "metadata": {"executionInfo": {"timestamp": 1.716e12}},
    }
    adoption = adoption_of(write(tmp_path, {"a.ipynb": notebook(cell, colab={})}) / "a.ipynb")
    assert (adoption.keys.tensorflow, adoption.keys.python) == ("2.15", "3.10")
    assert added(adoption) == ["numpy==1.25.*", "pandas==2.0.*"]


def test_a_cell_chooses_the_back_end(keys):
    cells = ["import os\nos.environ['KERAS_BACKEND'] = 'jax'", KERAS_3]
    assert keys({"a.ipynb": notebook(*cells)}) == {"backend": "jax", "for": ("jupyter",)}


def test_a_dockerfile(keys):
    assert keys({"Dockerfile": "FROM tensorflow/tensorflow:2.9.1-gpu"}) == {"tensorflow": "2.9"}


def test_a_declared_tensorflow_stays_and_the_code_gets_a_warning(tmp_path):
    files = {"train.py": CONTRIB, "requirements.txt": "tensorflow==2.11.1", "README.md": "TF 1.15"}
    adoption = adoption_of(write(tmp_path, files))
    assert adoption.keys.tensorflow == "2.11.1"
    assert adoption.warnings[0].startswith("train.py:3 uses tf.contrib")


def test_an_unpinned_tensorflow_is_filled_in(keys):
    assert keys({"train.py": OLD_RATE, "requirements.txt": "tensorflow"}) == {"tensorflow": "2.10"}


def test_a_lists_pins_may_still_ask_for_an_earlier_one(keys):
    files = {"train.py": OLD_RATE + "tf.data.AUTOTUNE", "requirements.txt": "numpy==1.19.5"}
    assert keys(files) == {"tensorflow": ">=2.4,<2.11"}


def test_cuda_pins_imply_a_tensorflow(keys):
    files = {"environment.yml": "dependencies:\n- cudatoolkit=10.1\n- tensorflow-gpu\n"}
    assert keys(files, gpu="T4")["tensorflow"] == "2.3"


def test_the_user_comes_first(tmp_path):
    adoption = adoption_of(write(tmp_path, {"model.py": CONTRIB}), tensorflow="2.15")
    assert not adoption.inferred
    assert [use.name for use in adoption.uses if "contrib" in use.name]


def test_code_that_no_route_serves_is_refused_with_the_reason(tmp_path):
    with pytest.raises(NoFitError, match=r"model\.py:3 uses tf\.contrib") as error:
        adoption_of(write(tmp_path, {"model.py": CONTRIB}), gpu="RTX 4090", tensorflow_api="2")
    assert error.value.hint.startswith("use --gpu none for TensorFlow 1.15")


def test_a_card_moves_a_stated_version_where_the_code_allows(keys):
    files = {"train.py": PLAIN, "README.md": "TensorFlow 2.1, Python 3.6"}
    found = keys(files, gpu="A100")
    assert found["tensorflow"] in ("2.4", "2.5") and "python" not in found


def test_a_name_that_numpy_dropped_limits_it_and_dates_the_rest(tmp_path):
    adoption = adoption_of(write(tmp_path, {"a.py": PLAIN + "import numpy as np\nnp.float(1)"}))
    assert added(adoption) == ["numpy<1.24"]
    assert (adoption.keys.tensorflow, adoption.keys.as_of) == ("2.11", "2022-12-17")


def test_undated_old_code_gets_packages_of_its_tensorflows_time(tmp_path):
    adoption = adoption_of(write(tmp_path, {"a.py": CONTRIB + "import skimage"}))
    assert adoption.keys.as_of == "2020-01-07"


def test_python_2_is_named(tmp_path):
    write(tmp_path, {"train.py": PLAIN + "print 'done'\n"})
    with pytest.raises(NoFitError, match=r"Python 2 code(?s:.*)train\.py:3"):
        adoption_of(tmp_path)
    assert adoption_of(tmp_path, python="3.7").warnings == ("train.py:3 is Python 2 code.",)


def test_a_folder_with_nothing_to_read(tmp_path):
    with pytest.raises(InputError, match="no list of packages, code or saved model"):
        adoption_of(write(tmp_path, {"README.md": "Version 1.0", "data.csv": ""}))


@pytest.mark.parametrize(
    ("files", "front_end"),
    [
        ({"a.R": "library(keras3)\nlibrary(tensorflow)"}, "r-keras3"),
        ({"a.Rmd": "```{r}\nlibrary(keras)\n```"}, "r-keras"),
        ({"DESCRIPTION": "Package: x\nImports: tensorflow (>= 2.2.0)"}, "r-keras"),
        ({"train.py": PLAIN, "figure.R": "library(ggplot2)"}, None),
    ],
)
def test_r_implies_its_front_end(keys, files, front_end):
    assert keys(files) == ({"for": (front_end,)} if front_end else {})


def test_a_card_too_new_for_tensorflow_1_gets_its_api(tmp_path):
    adoption = adoption_of(write(tmp_path, {"model.py": CONTRIB}), gpu="RTX 3060")
    assert (adoption.keys.tensorflow_api, adoption.keys.tensorflow) == ("1", None)
    assert lines(adoption) == ["TensorFlow API 1: model.py:3 uses tf.contrib"]
    assert [each.now for each in adoption.relaxed] == ["TensorFlow 1's API on TensorFlow 2.5"]


def test_a_card_that_can_run_tensorflow_1_keeps_it(keys):
    assert keys({"model.py": CONTRIB}, gpu="T4") == {"tensorflow": "1.15"}


def test_an_old_keras_moves_to_the_nearest_that_the_api_hosts(keys):
    files = {"train.py": ACC, "requirements.txt": "tensorflow-gpu==1.12.0\nkeras==2.1.6"}
    found = keys(files, gpu="RTX 3060")
    assert (found["tensorflow-api"], found["keras"]) == ("1", "2.2.4")


def test_a_name_that_the_api_does_not_serve_is_named(tmp_path):
    code = "import tensorflow as tf\ntf.contrib.seq2seq.BasicDecoder"
    with pytest.raises(NoFitError) as refusal:
        adoption_of(write(tmp_path, {"model.py": code}), gpu="RTX 3060")
    assert "model.py:2: tf.contrib.seq2seq.BasicDecoder is not" in refusal.value.details[0]
    assert "--tensorflow-api 1" in refusal.value.hint and "--gpu none" in refusal.value.hint
