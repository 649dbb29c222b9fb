"""`make --from`, with both solvers, on loopback indexes."""

import random

import pytest

import envgen as api
from envgen.index.files import File, Project, releases_of
from envgen.resolve.sameproject import is_same_project
from envgen.solve.conda import CondaProject
from tests.support.running import LINUX, contents, envgen, pins


def adopt(folder, text, *options, name="requirements.txt", **how):
    (folder / name).write_text(text)
    return envgen("make", *LINUX, "--from", name, *options, **how)


def locked(folder):
    return pins(folder / "gpu-env/requirements.txt")


@pytest.fixture
def quarrel(index):
    """`old` and `tool` cannot both have the `base` that they ask for."""
    for version in ("1.0", "1.5", "2.0", "3.0"):
        index.add("base", version)
    index.add("old", "1.0", ["base<2"])
    index.add("old", "1.1", ["base<3"])
    index.add("old", "2.0", ["base"])
    index.add("tool", "1.0", ["base>=2"])
    return ["old==1.0", "tool==1.0", "base==2.0", "tqdm==4.66.0", "pandas", "tensorflow==2.21.0"]


def test_the_fewest_pins_move_to_the_nearest_that_fits(quarrel, alone):
    relaxed = adopt(alone, "\n".join(quarrel), "--json").json["relaxed"]
    assert [(each["was"], each["now"]) for each in relaxed] == [("old==1.0", "old==1.1")]


@pytest.fixture
def outdated(index):
    """`tool` needs later releases of two pins. The nearest `aged` that fits has no wheel."""
    for minor in range(6):
        (index.add_source if minor < 4 else index.add)("aged", f"1.{minor}")
        index.add("base", f"1.{minor}")
    index.add("tool", "1.0", ["aged>=1.2", "base>=1.2"])
    return "aged==1.0\nbase==1.0\ntool==1.0\ntensorflow==2.21.0"


def test_a_release_without_a_wheel_keeps_no_other_pin_from_its_nearest(outdated, alone):
    relaxed = adopt(alone, outdated, "--json").json["relaxed"]
    assert {each["now"]: each["why"] for each in relaxed} == {
        "aged==1.2": "it is the nearest that fits tool",
        "base==1.2": "it is the nearest that fits tool",
    }


def test_a_release_is_called_the_nearest_only_if_the_search_finished(outdated, alone, monkeypatch):
    monkeypatch.setattr("envgen.resolve.loosening._MOST_POLISHING", 0)
    (alone / "requirements.txt").write_text(outdated)
    made = api.make(api.Target(gpu="T4", os="linux"), from_files=["requirements.txt"])
    assert {each.why for each in made.relaxed} == {"it fits tool"}


def test_strict_refuses_and_writes_nothing(quarrel, alone):
    assert "old==1.0" in adopt(alone, "\n".join(quarrel), "--strict", expect=3).err
    assert not (alone / "gpu-env").exists()


def test_what_the_user_adds_is_never_loosened(quarrel, alone):
    adopt(alone, "base==2.0", "--add", "old==1.0")
    assert (locked(alone)["old"], locked(alone)["base"]) == ("1.0", "1.5")


def test_neither_the_order_of_lines_nor_a_slow_index_changes_the_lock(quarrel, index, tmp_path):
    chance, locks = random.Random(23), []
    for number, fault in enumerate([None, None, "busy", "trickle"]):
        (folder := tmp_path / str(number)).mkdir()
        index.fault, index.pause, index.faulty = fault, 0.03, "/simple"
        cold = {"XDG_CACHE_HOME": folder / "cache"}
        adopt(folder, "\n".join(chance.sample(quarrel, len(quarrel))), cwd=folder, env=cold)
        files = contents(folder / "gpu-env")
        locks.append((files["requirements.txt"], files["conda-lock.yml"]))
    assert len(set(locks)) == 1


@pytest.mark.parametrize("option", ["--index-url", "--extra-index-url"])
def test_a_package_stays_with_the_index_that_the_file_names(index, private, alone, option):
    index.add("toolz", "99.0")
    private.add("toolz", "1.0")
    private.add("tqdm", "4.66.0")
    private.login = "ann:secret-word"
    address = private.url.replace("//", "//ann:secret-word@")
    said = adopt(alone, f"{option} {address}/simple\ntoolz\ntqdm\n", "--strict")
    assert [each.version for each in api.list_packages() if each.name == "toolz"] == ["1.0"]
    assert "toolz" not in locked(alone), "stock pip must not look for it on the usual index"
    (index,) = api.plan(bundle=alone / "gpu-env")[0].spec.indexes
    assert (index.url, list(index.packages)) == (f"{private.url}/simple", ["toolz"])
    assert "secret-word" not in f"{said}{contents(alone / 'gpu-env')}"


def test_an_index_of_the_project_that_cannot_be_read_stops_it(index, private, alone):
    private.login = "ann:secret-word"
    refusal = adopt(alone, f"--extra-index-url {private.url}/simple\ntqdm\n", expect=4)
    assert "requirements.txt:1 names the index" in refusal.err


def test_a_conda_package_is_not_exchanged_for_pips_namesake(index, alone):
    index.add_conda("linux-64", "nifty", "1.2.4", ["python"])
    index.add("nifty", "9.2.0")
    index.add_conda("noarch", "tqdm", "4.66.0", ["python"], timestamp=1_578_000_000_000)
    adopt(alone, "dependencies: [nifty, tqdm]", "--strict", name="environment.yml")
    added = api.plan(bundle=alone / "gpu-env")[0].spec.added
    assert added == ("tqdm", "conda:nifty")


def test_a_package_of_another_channel_is_not_guessed_to_be_pips(index, alone):
    index.add("samtools", "0.1")
    said = adopt(alone, "dependencies: [samtools]", "--strict", name="environment.yml", expect=3)
    assert "may be another" in said.err


@pytest.mark.parametrize(
    ("in_conda", "is_same"),
    [
        ({"1.0": "2020-01-05", "2.0": "2021-01-02"}, True),
        ({"1.0": "2024-01-01", "2.0": "2024-01-01", "3.0": "2024-01-01"}, True),
        ({"1.0": "2024-01-01"}, False),
        ({"1.0": "2016-01-01", "2.0": "2017-01-01", "3.0": "2018-01-01"}, False),
        ({"1.0": "2020-01-05", "1.2": "2020-03-01", "1.3": "2020-04-01"}, False),
    ],
)
def test_one_project_has_one_history_of_releases(in_conda, is_same):
    files = [File(f"x-{n}.0.tar.gz", "", "", 0, f"{2019 + n}-01-01") for n in (1, 2, 3)]
    conda = CondaProject(True, in_conda, frozenset())
    assert is_same_project("x", conda, Project("x", releases_of("x", files))) is is_same
