"""The project's own package and the names that its code uses: told of, and never a failure."""

import pytest

from tests.runtime.sandbox import write

OWN = {"direct": {"lab-kit": "folder"}}


def outcome(sandbox, **expected):
    report = sandbox.smoke("--only=versions,packages", expected=expected)
    assert report["ok"]
    return report["stages"][-1], report["summary"]


def editable(sandbox, code, top_level=None):
    """As hatchling, flit and Poetry install one, or with top_level.txt as setuptools does."""
    source = sandbox.folder / "project/src"
    write(source / "labcode/__init__.py", code)
    write(source / "train.py", "raise SystemExit('it started to train')")
    sandbox.record("lab-kit", "2.0.dev7", [write(sandbox.site / "lab.pth", f"{source}\n")])
    sandbox.packages["lab-kit"] = "1.0"
    if top_level:
        write(sandbox.site / "lab_kit.dist-info/top_level.txt", top_level)


@pytest.mark.parametrize("top_level", [None, "labcode\ntrain\n"])
def test_an_editable_package_is_imported_at_any_version_and_no_script_is_run(sandbox, top_level):
    editable(sandbox, "", top_level)
    stage, _ = outcome(sandbox, **OWN)
    assert (stage["status"], stage["detail"]) == ("passed", "imported, not used: labcode")


def test_one_that_was_not_built_is_named(sandbox):
    sandbox.packages["lab-kit"] = "1.0"
    stage, summary = outcome(sandbox, **OWN)
    assert stage["status"] == "warning"
    assert "PROJECT: lab-kit is not installed\nfix: run envgen sync" in summary


@pytest.mark.parametrize(
    ("code", "fix"),
    [
        ("import sklearn", "envgen make --add scikit-learn"),
        ("import utils", "find which package has the module utils"),
        ("print 'Python 2'", "mend the line"),
        ("import os; os.abort()", "mend the line"),
    ],
)
def test_one_that_does_not_import_is_named(sandbox, code, fix):
    editable(sandbox, code)
    stage, _ = outcome(sandbox, **OWN)
    assert (stage["status"], stage["cause"].split(":")[0]) == ("warning", "lab-kit does not import")
    assert stage["fix"].startswith(fix)


@pytest.fixture
def library(sandbox):
    sandbox.tensorflow("class Model:\n    fit = None\nFLAGS = object()")
    write(sandbox.site / "tensorflow/examples/__init__.py", "mnist = 1")
    return sandbox


def test_submodules_methods_and_what_an_object_holds_are_not_missing(library):
    names = ("tensorflow.examples.mnist", "tensorflow.Model.fit", "tensorflow.FLAGS.batch_size")
    stage, _ = outcome(library, uses=[[name, "model.py", 1] for name in names])
    assert (stage["name"], stage["status"]) == ("names", "passed")


def test_a_missing_name_is_given_with_its_file_and_line_until_it_is_mended(library):
    uses = [
        ["tensorflow.contrib.slim.conv2d", "nets/model.py", 12],
        ["tensorflow.contrib.rnn", "nets/model.py", 40],
        ["tensorflow.Model.fit_generator", "a.ipynb cell 3", 2],
    ]
    write(library.folder / "nets/model.py", "slim = tf.contrib.slim")
    stage, _ = outcome(library, uses=uses)
    assert stage["status"] == "warning"
    assert stage["cause"] == (
        "not in this environment: a.ipynb cell 3:2 uses tensorflow.Model.fit_generator; "
        "nets/model.py:12 uses tensorflow.contrib"
    )
    write(library.folder / "nets/model.py", "import tf_slim")
    write(library.folder / "a.ipynb", "model.fit(x)")
    assert outcome(library, uses=uses)[0]["status"] == "passed"
