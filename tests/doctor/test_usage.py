"""Cures that come from reading the failing code against the project's bundle."""

from pathlib import Path

import pytest

import envgen as api

SESSION = "import tensorflow as tf\nsession = tf.Session()\n"


@pytest.fixture(autouse=True)
def with_scipy(made, index):
    index.add("scipy", "1.14.0")
    api.add(["scipy"], sync=False)


def cure(error, *frames):
    lines = "".join(f'  File "{file}", line {line}, in <module>\n' for file, line in frames)
    found = api.diagnose(text=f"Traceback (most recent call last):\n{lines}{error}\n")[0]
    return " ".join(found.cure.options)


def test_an_old_library_moves_alone_where_tensorflow_serves_the_code():
    Path("train.py").write_text("import tensorflow\nfrom scipy.misc import imread\n")
    error = "ImportError: cannot import name 'imread' from 'scipy.misc'"
    assert cure(error, ("train.py", 2)) == "--add scipy<1.3"


def test_an_old_library_and_tensorflow_move_together_where_the_code_needs_both():
    Path("train.py").write_text(f"from scipy.misc import imread\n{SESSION}")
    error = "ImportError: cannot import name 'imread' from 'scipy.misc'"
    options = cure(error, ("train.py", 1))
    assert "--add scipy<1.3" in options
    assert "--tensorflow 1.1" in options


def test_a_script_outside_the_project_is_read_with_the_projects_code(tmp_path):
    Path("model.py").write_text("from keras.layers import Merge\n")
    (script := tmp_path / "try.py").write_text(f"{SESSION}import model\n")
    options = cure("AttributeError: module 'tensorflow' has no attribute 'Session'", (script, 2))
    assert "--keras 2.1.6" in options


def test_a_keras_that_the_projects_own_tensorflow_cannot_use_is_no_part_of_the_cure():
    Path("requirements.txt").write_text("tensorflow~=2.5.0\nkeras~=2.3.1\n")
    Path("train.py").write_text(
        "import numpy as np\nimport tensorflow as tf\nnp.warnings.simplefilter('ignore')\n"
        "tf.keras.layers.LocallyConnected1D(1, 1)\n"
    )
    options = cure("AttributeError: module 'numpy' has no attribute 'warnings'", ("train.py", 3))
    assert "--add numpy<1.24" in options
    assert "2.5" in options
    assert "--keras 2.3" not in options
