"""formats/1.zip was made by the first release, from a loopback index. Never remake it."""

import re
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

import envgen as api
from envgen.bundle.record import read_record
from envgen.target import formats
from tests.support.running import advised, contents, edit, envgen, pins, run

FORMATS = Path(__file__).parent


@pytest.fixture
def stored(index, alone):
    with zipfile.ZipFile(FORMATS / "1.zip") as archive:
        archive.extractall(alone)
    return alone


@pytest.mark.parametrize("name", ["single", "team"])
def test_it_opens_whole_and_make_leaves_it_alone(stored, index, name):
    before = contents(stored / name)
    assert {(found.code, found.severity) for found in api.check(name)} == {("old-hook", "info")}
    assert api.make(bundle=name).written == ()
    assert (contents(stored / name), index.requests) == (before, [])


def test_its_targets_and_pins_read_back(stored):
    cluster, laptop = read_record(stored / "team").targets
    assert (cluster.spec.gpus[0].compute_capability, cluster.spec.glibc) == ("8.0", "2.34")
    assert (laptop.summary.stack_id, laptop.summary.python) == (
        "2.10.1-windows-wheels-11.8-8.9",
        "3.10",
    )
    assert laptop.lock.pip_versions["numpy"] == "1.26.4"
    assert laptop.lock.conda_versions["python"] == "3.10.14"


def test_an_edit_keeps_its_pins_and_comments(stored, index):
    before = pins(stored / "single/requirements.txt")
    index.add("six", "1.17.0")
    api.make(api.Target(add="pandas"), "single")
    after = pins(stored / "single/requirements.txt")
    del before["envgen-hook"]
    assert {**before, "pandas": "2.2.0"}.items() <= after.items()
    assert "# progress bars" in (stored / "single/envgen.yml").read_text()


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="the index has no such Python")
def test_a_program_written_against_the_first_release_runs(index):
    assert run(sys.executable, FORMATS / "program_1.py").out == "It works.\n"


@pytest.mark.parametrize("name", ["single", "team"])
def test_refresh_gives_it_todays_scripts_and_moves_no_pin(stored, index, name):
    before, old = contents(stored / name), read_record(stored / name)
    assert advised(envgen("check", name), "update") == ["update", name, "--refresh"]
    envgen("update", name, "--refresh", "--dry-run")
    assert contents(stored / name) == before
    index.add("six", "1.17.0")
    assert envgen("update", name, "--refresh", "--json").json["changes"] == []
    after, new = contents(stored / name), read_record(stored / name)
    assert [target.lock for target in new.targets] == [target.lock for target in old.targets]
    assert (api.check(name), index.requests) == ([], [])
    for path, content in before.items():
        if path.endswith("smoke_test.py"):
            assert after[path] != content
        elif path.endswith(("conda-lock.yml", "pylock.toml", "explicit.txt", "envgen.yml")):
            assert re.findall(rb"\S+://\S+", after[path]) == re.findall(rb"\S+://\S+", content)
    assert api.update(name, refresh=True).written == ()


def test_refresh_does_not_take_in_an_edited_target(stored):
    edit(stored / "single/envgen.yml", "tqdm", "pandas")
    assert "envgen make" in envgen("update", "single", "--refresh", expect=1).err
    assert "moves no pin" in envgen("update", "single", "--refresh", "--stack", expect=2).err


def test_a_new_default_reaches_new_bundles_only(matrices, stored):
    edit(matrices / "systems.toml", 'default_glibc = "2.28"', 'default_glibc = "2.34"')
    assert api.make(bundle="single").written == ()
    assert api.make(api.Target(gpu="T4", os="linux"), "new").targets[0]["glibc"] == "2.34"


def test_keys_that_a_later_envgen_adds_to_the_record_are_not_damage(stored):
    for key in ('"format"', '"stack"', '"build"', '"as_of"', '"files": [{'):
        more = f'{key}"more": 1, ' if key.endswith("{") else f'"more": 1, {key}'
        edit(stored / "single/envgen-lock.json", key, more)
    assert api.make(bundle="single").written == ()


def test_each_format_keeps_its_defaults_and_the_lowest_is_written(index, bundle, monkeypatch):
    first = replace(formats.FIRST, keys=tuple(k for k in formats.FIRST.keys if k != "export"))
    second = replace(formats.FIRST, number=2, glibc="2.34", name="gpu")
    monkeypatch.setattr(formats, "FORMATS", [first, second])

    def made(**keys):
        (target,) = api.make(api.Target(**keys)).targets
        numbers = re.findall(r'format"?: (\d)', "".join(p.read_text() for p in stated))
        return target["glibc"], target["name"], numbers

    stated = bundle / "envgen.yml", bundle / "envgen-lock.json"
    assert made(gpu="T4", os="linux") == ("2.28", "tf-gpu", ["1", "1"])
    assert made(export="pylock") == ("2.28", "tf-gpu", ["2", "2"])
    stated[0].write_text("format: 2\ngpu: T4\nos: linux\n")
    assert made() == ("2.34", "gpu", ["2", "1"])
