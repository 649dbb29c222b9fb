"""The quick reading of options gives what typer's own would."""

import sys

import pytest
import typer.main
from hypothesis import given
from hypothesis import strategies as st

from envgen.cli.app import app
from envgen.cli.plainvalues import take_plain_values
from tests.support.running import LINUX, run

SLOW, QUICK = typer.main.get_command(app), typer.main.get_command(app)
take_plain_values(QUICK)
VALUES = st.sampled_from(["", " ", ".", "-", "a b", "é", "\udcff", "a\nb", "3", "~", "x" * 300])


def read(group, name, words):
    try:
        params = group.commands[name].make_context(name, list(words)).params
    except typer.TyperException as error:
        return error.format_message()
    # typer hands a command None for an empty list of either kind.
    return {key: None if value in ((), []) else value for key, value in params.items()}


@pytest.mark.parametrize("name", SLOW.commands)
@given(data=st.data())
def test_any_command_line_means_the_same(name, data):
    params = (p for p in SLOW.commands[name].params if p.name != "verbose")
    flags = [flag for p in params for flag in (*p.opts, *p.secondary_opts) if flag[0] == "-"]
    words = data.draw(st.lists(st.sampled_from(flags) | VALUES, max_size=5))
    assert read(QUICK, name, words) == read(SLOW, name, words)


@pytest.mark.parametrize("words", [("plan", *LINUX, "--add", "tqdm"), ("check", ".", "--json")])
def test_ordinary_commands_load_no_validator(alone, words):
    done = run(sys.executable, "-X", "importtime", "-m", "envgen", *words, expect=None)
    assert "envgen.commands" in done.err
    assert "pydantic" not in done.err
