"""A project with a package from each kind of source, from its author to a teammate."""

import shutil

import pytest

import envgen as api
from tests.support.labs import SHOW, SHOWN, commit, make_lab
from tests.support.packs import serve_conda_files
from tests.support.running import envgen, run

pytestmark = pytest.mark.exhaustive


def test_a_clone_and_a_pack_install_no_namesake(smoke, index, private, alone, monkeypatch):
    serve_conda_files(index)
    make_lab(alone, index, private)
    commit(alone)
    run("git", "clone", "-q", alone, clone := alone.parent / "a teammate's")
    alone.rename(alone.with_name("out of reach"))
    monkeypatch.chdir(clone)
    prefix = api.install(venv=True, allow_cpu=True).prefix
    assert run("git", "status", "--porcelain").out == ""
    assert envgen("run", "python", "-c", SHOW).out == SHOWN
    assert api.check(prefix=prefix) == []

    envgen("pack", "--to", pack := clone.parent / "lab.pack")
    api.uninstall()
    for gone in ("home/.cache", "fork"):
        shutil.rmtree(clone.parent / gone)
    index.fault = private.fault = "error"
    index.requests.clear()
    private.requests.clear()
    api.install(pack, venv=True, allow_cpu=True)
    assert envgen("run", "python", "-c", SHOW).out == SHOWN
    assert index.requests + private.requests == []
