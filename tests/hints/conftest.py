"""The bundle is not in gpu-env, so a command that leaves out its folder goes astray."""

import gc
import sys
from pathlib import Path

import pytest

from envgen.cli import main
from envgen.hardware import host
from envgen.hardware.names import identify
from envgen.hardware.smi import Machine
from tests.support.running import Outcome

MINE = Path("my env")
INSTALL = ("install", MINE, "--prefix", "env", "--venv")


@pytest.fixture
def typed(made, smoke, monkeypatch, capsys):
    """Runs a command in this process, where the card and the smoke test are stood in for."""
    made.rename(MINE)
    monkeypatch.setattr(gc, "set_threshold", lambda _: None)
    monkeypatch.setattr(host, "detect", lambda: Machine((identify("Quadro T1000"),), "580.65"))

    def typed(*words, expect=0):
        monkeypatch.setattr(sys, "argv", ["envgen", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        outcome = Outcome(ended.value.code, *capsys.readouterr())
        assert outcome.code == expect, outcome
        return outcome

    yield typed
    assert not made.exists()


def is_in_step(typed):
    return typed("check", MINE, "--prefix", "env", "--json").json["findings"] == []
