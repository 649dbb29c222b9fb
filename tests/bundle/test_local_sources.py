"""`check` notices a local package that is no longer the one that was locked."""

import shutil

import envgen as api
from tests.support.labs import make_lab
from tests.support.running import edit, envgen


def found():
    return [(finding.code, finding.evidence) for finding in api.check()]


def test_needs_and_files_count_and_code_does_not(index, private, alone):
    make_lab(alone, index, private)
    (alone / "src/own.py").write_text("V = 'edited'")
    assert found() == []
    edit(alone / "pyproject.toml", "dependencies = []", 'dependencies = ["tqdm"]')
    wheel = "our wheels/local-1.0-py3-none-any.whl"
    (alone / wheel).write_bytes((alone / wheel).read_bytes() + b"\0")
    assert found() == [("source-changed", wheel), ("source-changed", ".")]
    envgen("make")
    assert found() == []
    shutil.rmtree(alone / "our tools")
    assert found() == [("source-missing", "our tools")]
