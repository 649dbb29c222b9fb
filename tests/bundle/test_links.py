"""A clone can bring a link at any path of a bundle. Nothing is read or written through one."""

import os
import shutil

import pytest

import envgen as api
from tests.support.running import contents

PATHS = ["README.md", "envgen-lock.json", "lab/requirements.txt", "lab/hook", "lab"]


@pytest.fixture
def team(index, bundle):
    bundle.mkdir()
    (bundle / "envgen.yml").write_text("targets:\n  lab: {gpu: T4, os: linux}\n")
    api.make()
    return bundle


def move_out(place, outside):
    outside.mkdir()
    place.symlink_to(shutil.move(place, outside))
    return contents(outside)


@pytest.mark.parametrize("path", PATHS)
def test_a_link_is_reported_and_never_followed(team, alone, path):
    before = move_out(team / path, alone.parent / "outside")
    assert [(found.code, found.evidence) for found in api.check()] == [("file-edited", path)]
    for command in (lambda: api.pack(to="p"), api.make, lambda: api.add(["tqdm"], sync=False)):
        with pytest.raises(api.EnvgenError):
            command()
    assert (contents(alone.parent / "outside"), (alone / "p").exists()) == (before, False)


def test_a_linked_envgen_yml_is_not_packed(team, alone):
    move_out(team / "envgen.yml", alone.parent / "outside")
    with pytest.raises(api.InputError, match=r"envgen\.yml is a link"):
        api.pack(to="p")


@pytest.mark.parametrize("path", ["README.md", "envgen-lock.json", "lab/pylock.toml"])
def test_a_pipe_is_refused_and_not_waited_for(team, path):
    (team / path).unlink(missing_ok=True)
    os.mkfifo(team / path)
    with pytest.raises(api.EnvgenError):
        api.make(api.Target(export="pylock"))
