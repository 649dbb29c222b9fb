"""A hint that is a command works when it is followed."""

import ast
import re
from pathlib import Path

import pytest
import typer.main

from envgen.cli.app import app
from tests.support.running import LINUX, WINDOWS, advised, edit, envgen

ROOT = Path(__file__).parents[2]
COMMANDS = typer.main.get_command(app).commands
pytestmark = [pytest.mark.usefixtures("alone"), pytest.mark.exhaustive]


def texts_in_the_source(but=None):
    for path in [*ROOT.glob("envgen/**/*.py"), *ROOT.glob("templates/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text())) if path.name != but else ():
            if isinstance(node, ast.JoinedStr):
                yield "".join(v.value if isinstance(v, ast.Constant) else "X" for v in node.values)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value
    for path in [*ROOT.glob("templates/**/*.j2"), *ROOT.glob("matrices/**/*.toml")]:
        yield re.sub(r"\{\{.*?\}\}", "X", path.read_text())


def test_every_command_in_a_message_has_the_options_that_it_shows():
    pattern = rf"(?m)(?:`|: |^ *)envgen ({'|'.join(COMMANDS)})\b((?:(?!envgen)[^`\n;,])*)"
    shown = {found for text in texts_in_the_source() for found in re.findall(pattern, text)}
    assert len(shown) > 50
    for name, rest in shown:
        known = {o for p in COMMANDS[name].params for o in (*p.opts, *p.secondary_opts)}
        own = rest.partition(" python")[0].partition(" tensorboard")[0] if name == "run" else rest
        assert set(re.findall(r"--[a-z][a-z-]+", own)) <= known, (name, rest)


@pytest.mark.parametrize(
    "refused",
    [
        {"--os": "windows", "--python": "3.12"},
        {"--os": "windows", "--keras": "3"},
        {"--os": "windows", "--for": "r-keras3"},
        {"--os": "windows", "--tensorflow": "2.15"},
        {"--os": "windows", "--gpu": "RTX 5090"},
        {"--os": "windows", "--backend": "torch"},
        {"--for": "spyder=4.1.5", "--python": "3.13"},
        {"--gpu": "GH200"},
        {"--gpu": "RTX 4090", "--tensorflow": "1.15"},
        {"--gpu": "RTX 4090", "--driver": "470.82"},
        {"--gpu": "Tesla K80", "--tensorflow": "2.22"},
    ],
    ids=str,
)
def test_each_way_out_of_a_refusal_gives_a_plan(refused):
    def plan(options, **more):
        return envgen("plan", *(word for pair in options.items() for word in pair), **more)

    asked = {"--gpu": "Quadro T1000", "--os": "linux", **refused}
    hint = plan(asked, expect=3).err.split("hint: ")[1]
    ways = [dict(re.findall(r"(--[a-z-]+) ([\w.=-]*\w)", way)) for way in hint.split(", or ")]
    assert any(ways)
    for way in filter(None, ways):
        # A driver or a CUDA source means nothing without a card.
        kept = {k: v for k, v in asked.items() if way.get("--gpu") != "none" or k != "--driver"}
        plan({**kept, **way})


def test_the_command_after_a_plan_makes_that_plan(index):
    planned = envgen("plan", *WINDOWS, "--python", "3.10")
    made = envgen(*advised(planned, "make"))
    assert made.out.splitlines()[0] == planned.out.splitlines()[0]


def test_the_command_after_init(index, alone):
    started = envgen("init", "--out", "my env", input="T4\nlinux\npython\n\n")
    envgen(*advised(started, "make"))
    envgen("check", "my env")


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "smoke_test.py").unlink(),
        lambda folder: edit(folder / "envgen.yml", "os: linux", "os: wsl"),
        lambda folder: edit(folder / "requirements.txt", "numpy==", "numpy>="),
    ],
)
@pytest.mark.parametrize("command", ["check", "install"])
def test_the_cure_for_a_bundle_that_has_changed(index, alone, damage, command):
    envgen("make", *LINUX, "--out", "my env")
    damage(alone / "my env")
    envgen(*advised(envgen(command, "my env", expect=1), "make"))
    envgen("check", "my env")


def test_the_cure_for_a_bundle_that_was_never_locked(index):
    envgen("init", input="T4\nlinux\npython\n\n")
    envgen(*advised(envgen("check", expect=None), "make"))
    envgen("check")


def test_the_pointer_from_a_card_called_none():
    assert "for the CPU" in envgen(*advised(envgen("gpu", "none", expect=2), "plan")).out


def test_the_way_to_another_tensorflow(index, bundle):
    envgen("make", *LINUX, "--tensorflow", "2.21")
    edit(bundle / "envgen.yml", "tensorflow:", "# tensorflow:")
    envgen("make")
    assert "2.22.0" in envgen(*advised(envgen("plan"), "update")).out


@pytest.mark.parametrize("added", [(), ("--add", "tensorflow==2.10.1", "--add", "keras>=3")])
def test_another_back_end_is_not_sent_to_an_option_that_it_refuses(index, added):
    if added:
        index.add("torch", "2.16.0", platforms=["manylinux2014_x86_64"])
    refused = envgen("make", "--gpu", "none", "--backend", "torch", *added, expect=3)
    assert "--tensorflow" not in refused.err
