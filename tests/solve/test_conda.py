import json
import os

import pytest

from envgen.base.folders import cache_folder
from envgen.base.network import read_network
from envgen.errors import ToolError
from envgen.solve.conda import CondaRequest, conda_projects, install_conda, solve_conda
from envgen.solve.workers import Workers
from tests.index.solving import LINUX

TEXT, BINARY = "print('whole')\n", "\0" * 2**20


def names(*specs):
    return [
        p.name
        for p in solve_conda(CondaRequest(LINUX, specs, glibc="2.28"), read_network()).packages
    ]


@pytest.fixture
def install(index, alone):
    index.add_conda_files("tool", "1.0", {"lib/tool.py": TEXT, "lib/tool.so": BINARY})
    layer = solve_conda(CondaRequest(LINUX, ("tool",), glibc="2.28"), read_network())

    def install(name):
        install_conda(layer.packages, LINUX, alone / name, read_network())
        return alone / name / "lib"

    return install


DAMAGE = {
    "missing": lambda file: file.unlink(),
    "emptied": lambda file: file.write_text(""),
    "edited": lambda file: file.write_text(TEXT.replace("whole", "wrong")),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_fetched_again(install, damage):
    install("first")
    DAMAGE[damage](cache_folder("conda") / "tool-1.0-0/lib/tool.py")
    assert (install("second") / "tool.py").read_text() == TEXT


def test_a_damaged_cache_is_named_when_it_cannot_be_fetched_again(install, index):
    install("first")
    (cache_folder("conda") / "tool-1.0-0/info/paths.json").write_text("")
    index.conda_files.clear()
    with pytest.raises(ToolError, match="cache had a damaged tool"):
        install("second")


def test_an_edit_reaches_neither_the_cache_nor_another_environment(install, index):
    first, second = install("first"), install("second")
    index.requests.clear()
    with (first / "tool.py").open("a") as file:
        file.write("# edited\n")
    assert [(lib / "tool.py").read_text() for lib in (second, install("third"))] == [TEXT] * 2
    assert index.requests == []


@pytest.mark.parametrize("status", [400, 403])
def test_a_mirror_that_refuses_what_it_lacks_is_read(index, status):
    index.absent = status
    assert names("python") == ["python"]


@pytest.mark.parametrize("kind", ["BasicHTTPAuthentication", "CondaToken"])
def test_mambas_own_login_is_used(index, alone, kind):
    index.login, index.token = ("ada:s3cret", "") if "Basic" in kind else (None, "/t/tk-0123456789")
    entry = {"type": kind, "user": "ada", "password": "czNjcmV0", "token": "tk-0123456789"}
    file = alone.parent / "home/.mamba/auth/authentication.json"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps({index.url.removeprefix("http://"): entry}))
    assert names("python") == ["python"]
    assert f"{index.token}/conda-forge/noarch/repodata.json" in index.requests


def test_a_token_anywhere_in_the_channels_path_is_sent_and_not_kept(index, alone, monkeypatch):
    index.token = "/Qw83kZp7LmN2"
    monkeypatch.setenv("ENVGEN_CONDA_CHANNEL", f"{index.url}{index.token}/conda-forge")
    assert names("python") == ["python"]
    assert all(path.startswith(index.token) for path in index.requests)
    kept = (path for path in cache_folder("repodata").rglob("*") if path.is_file())
    assert not any(b"Qw83kZp7LmN2" in path.read_bytes() + os.fsencode(path) for path in kept)


def test_a_channels_projects_are_described(index):
    workers = Workers()
    found = conda_projects(["pip", "python", "absent"], LINUX, read_network(), workers)
    workers.close()
    assert (found["pip"].uses_python, found["python"].uses_python) == (True, False)
    assert (found["pip"].days, found["pip"].needs) == (
        {"24.0": "2020-09-13"},
        {"python", "setuptools"},
    )
    assert "absent" not in found
