"""Many tests fork envgen from one Python. They must see what a new Python would show."""

import subprocess
import sys

import pytest

from tests.support.running import LINUX, contents, envgen, launcher

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def test_a_fork_answers_and_writes_as_a_new_python_does(index, alone, monkeypatch):
    def seen(folder):
        folder.mkdir()
        report = "GPU 0: Tesla T4 (UUID: GPU-1a)\n"
        return [
            envgen("make", *LINUX, cwd=folder),
            envgen("plan", "--from-smi", "-", "--os", "linux", input=report),
            envgen("plan", "--gpu", "no such c\u00e4rd", expect=2),
            envgen("plan", "--no-such-option", expect=2),
            contents(folder),
        ]

    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "run", None)
        forked = seen(alone / "forked")
    monkeypatch.setattr(launcher, "run", lambda *_, **__: None)
    assert forked == seen(alone / "new")


def test_a_setting_that_python_reads_as_it_starts_takes_effect(alone):
    assert "import time:" in envgen("--version", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
