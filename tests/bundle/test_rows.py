"""A package's source, through the record and the table of changes."""

import json
from dataclasses import replace

import pytest

from envgen.bundle.changes import changes_between
from envgen.bundle.record import LockedTarget, Record
from envgen.bundle.rows import pip_package, pip_row
from envgen.model.lock import Lock, PipFile, PipPackage
from envgen.target.dependency import FromGit, FromIndex, FromPath, FromUrl

WHEEL = PipFile("ours-1.0-py3-none-any.whl", "ab" * 32, 9)
PUBLIC = PipPackage("ours", "1.0", (WHEEL,))
GIT = PipPackage("ours", "1.0", (), FromGit("https://x.example/o.git", "v1", "lib"), "1" * 40)
FOLDER = PipPackage("ours", "1.0", (), FromPath("..", editable=True), requires=("six>=1",))


@pytest.mark.parametrize(
    "package",
    [
        PUBLIC,
        GIT,
        FOLDER,
        replace(FOLDER, source=FromPath("../my code", with_needs=False)),
        replace(PUBLIC, source=FromPath(f"../wheels/{WHEEL.name}")),
        replace(PUBLIC, source=FromUrl(f"https://x.example/{WHEEL.name}")),
        replace(PUBLIC, source=FromIndex("lab"), index="https://x.example/simple"),
    ],
)
def test_each_kind_reads_back(package):
    assert pip_package(json.loads(json.dumps(pip_row(package)))) == package


def test_a_public_package_has_only_the_keys_of_format_1():
    file = {"name": WHEEL.name, "sha256": "ab" * 32, "size": 9}
    assert pip_row(PUBLIC) == {"name": "ours", "version": "1.0", "files": [file]}


@pytest.mark.parametrize(
    "package",
    [
        replace(GIT, commit=None),
        replace(GIT, commit="main"),
        replace(GIT, source=FromGit("https://ada:pw@x.example/o.git")),
        replace(FOLDER, source=FromPath("/home/ada/code")),
        replace(FOLDER, source=FromPath("C:/code")),
        replace(FOLDER, requires=("not a requirement",)),
        replace(PUBLIC, files=()),
        replace(PUBLIC, name="../ours"),
    ],
)
def test_a_row_that_envgen_cannot_have_written_is_refused(package):
    with pytest.raises(ValueError):
        pip_package(json.loads(json.dumps(pip_row(package))))


def change(old, new):
    old, new = (
        Record([LockedTarget(None, {}, None, Lock((), pip, None, None))], True, {})
        for pip in (old, new)
    )
    return [(each.old, each.new) for each in changes_between(old, new)]


def test_another_source_or_commit_is_a_change():
    was, now = (f"1.0 (git https://x.example/o.git@{digit * 12})" for digit in "12")
    assert change([GIT], [replace(GIT, commit="2" * 40)]) == [(was, now)]
    assert change([PUBLIC], [FOLDER]) == [("1.0", "1.0 (-e ..)")]
    assert change([PUBLIC], [replace(PUBLIC, version="2.0")]) == [("1.0", "2.0")]
    assert (change([], [GIT]), change([GIT], [GIT])) == ([(None, "1.0")], [])
