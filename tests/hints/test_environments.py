"""Each command that envgen advises about an environment is run as shown."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from envgen.environment import replacement
from envgen.hardware import host
from envgen.hardware.names import identify
from envgen.hardware.smi import Machine
from tests.hints.conftest import INSTALL, MINE, is_in_step
from tests.support.indexes import LINUX
from tests.support.running import advised, by_hand, contents, edit, envgen, pins

pytestmark = pytest.mark.exhaustive
CUDA_12_8 = (
    "cuda-runtime=12.8.90 cublas=12.8.4.1 cufft=11.3.3.83 curand=10.3.9.90 cusolver=11.7.3.90 "
    "cusparse=12.5.8.93 cuda-nvcc=12.8.93 cuda-nvrtc=12.8.93 nvjitlink=12.8.93 cuda-cupti=12.8.90"
)


def in_folder(words):
    return [word.replace("FOLDER", "another") for word in words]


def test_from_run_to_install_and_back(typed):
    early = envgen("run", "--bundle", MINE, "--prefix", "env", "--venv", "true", expect=2)
    installed = typed(*advised(early, "install"))
    shown = envgen(*advised(installed, "run"), input="import sys; print(sys.prefix)")
    assert shown.out.strip() == os.path.realpath("env")
    Path("my script.py").write_text("print('ran')")
    refused = envgen("run", "--bundle", MINE, "my script.py", expect=127)
    assert envgen(*advised(refused, "run")).out == "ran\n"


@pytest.mark.parametrize(
    ("teller", "status"),
    [(("run", "--bundle", MINE, "true"), 0), (("check", MINE, "--prefix", "env"), 1), (INSTALL, 2)],
    ids=["run", "check", "install"],
)
def test_each_call_to_sync(typed, teller, status):
    typed(*INSTALL)
    typed("make", "--out", MINE, "--add", "pen")
    words = advised(envgen(*teller, expect=status), "sync")
    typed(*words)
    assert is_in_step(typed)


def test_the_step_after_add_and_after_update(typed, index):
    added = typed("add", "--bundle", MINE, "plot")
    typed(*advised(added, "install"), "--prefix", "env", "--venv")
    typed(*advised(typed("add", "--bundle", MINE, "pen", "--no-sync"), "sync"))
    assert is_in_step(typed)
    index.add("pen", "2.0", files={"pen.py": ""})
    typed(*advised(typed("update", MINE), "sync"))
    assert pins(MINE / "requirements.txt")["pen"] == "2.0"
    assert is_in_step(typed)


@pytest.mark.parametrize(
    ("teller", "status", "command", "stays"),
    [
        (("sync", MINE), 0, "add", True),
        (("sync", MINE), 0, "sync", False),
        (INSTALL, 2, "add", True),
    ],
    ids=["add", "exact", "install"],
)
def test_what_to_do_with_a_package_installed_by_hand(typed, index, teller, status, command, stays):
    typed(*INSTALL)
    by_hand(index, Path("env").resolve(), "pen")
    typed(*advised(typed(*teller, expect=status), command))
    assert ("pen" in pins(MINE / "requirements.txt")) == stays
    assert is_in_step(typed)


def test_two_bundles_with_one_name(typed):
    shutil.copytree(MINE, "twin")
    typed("install", "twin", "--venv")
    assert "no environment of its own" in typed("uninstall", MINE, "--venv", expect=2).err
    typed(*advised(typed("run", "--bundle", MINE, "--venv", "true", expect=2), "install"))
    typed("uninstall", "twin", "--venv")
    (left,) = typed("list", "--environments", "--json").json["environments"]
    assert Path(left["bundle"]).name == MINE.name


@pytest.mark.parametrize(
    ("card", "driver"), [("RTX 5090", "570.86.16"), ("GTX 1080", "550.54"), (None, None)]
)
def test_the_bundle_for_a_machine_that_this_one_does_not_suit(
    typed, index, monkeypatch, card, driver
):
    del index.wheels["tensorflow_cpu-2.22.0-py3-none-any.whl"]
    index.add("tensorflow-cpu", "2.22.0", ["keras", "numpy"], [LINUX])
    for part, version in (each.split("=") for each in CUDA_12_8.split()):
        index.add(f"nvidia-{part}-cu12", version, platforms=[LINUX])
    gpus = (identify(card),) if card else ()
    monkeypatch.setattr(host, "detect", lambda: Machine(gpus, driver))
    monkeypatch.setattr(host, "driver_loads", lambda: False)
    words = in_folder(advised(typed(*INSTALL, expect=1), "make"))
    typed(*words)
    (target,) = typed("plan", "--out", words[words.index("--out") + 1], "--json").json["targets"]
    assert [each["compute_capability"] for each in target["gpus"]] == [
        gpu.compute_capability for gpu in gpus
    ]
    assert not driver or int(target["min_driver"].split(".")[0]) <= int(driver.split(".")[0])


def test_the_way_to_the_tensorflow_that_a_package_needs(typed, index):
    index.add("fussy", "1.0", ["tensorflow<2.22"], uploaded="2026-06-01T00:00:00Z")
    typed(*advised(typed("add", "--bundle", MINE, "fussy", expect=3), "make"))
    assert pins(MINE / "requirements.txt").items() >= {("fussy", "1.0"), ("tensorflow", "2.21.0")}


def test_the_cure_for_a_damaged_record(typed):
    edit(record := MINE / "envgen-lock.json", "{", "<")
    words = advised(typed("check", MINE, expect=1), "make")
    record.unlink()
    typed(*words)
    typed("check", MINE)


def test_the_remake_for_a_card_that_the_locked_tensorflow_cannot_compile_for(
    typed, index, monkeypatch
):
    monkeypatch.setattr(host, "detect", lambda: Machine((identify("B200"),), "580.65"))
    typed(*in_folder(advised(typed(*INSTALL, expect=1), "make")))
    assert pins(Path("another/requirements.txt"))["tensorflow"] == "2.21.0"


def test_the_way_on_from_a_refresh_that_is_refused(typed, matrices):
    rows = json.loads((seen := matrices / "evidence.json").read_text())
    for row in (row for row in rows if row["stack"].startswith("2.22")):
        row |= {"failure": "it crashed", "python": "{}.{}".format(*sys.version_info)}
    seen.write_text(json.dumps(rows))
    words = advised(envgen("update", MINE, "--refresh", expect=3), "update")
    envgen(*words)
    envgen("update", MINE, "--refresh")
    assert pins(MINE / "requirements.txt")["tensorflow"] == "2.21.0"


def test_the_update_after_the_index_has_lost_a_locked_file(typed, index):
    del index.wheels["six-1.16.0-py3-none-any.whl"]
    index.add("six", "1.17.0")
    typed(*advised(typed(*INSTALL, expect=4), "update"))
    typed(*INSTALL)


def test_the_way_past_a_damaged_record_of_a_change(typed, alone):
    typed(*INSTALL)
    (work := alone / "env/.envgen-installing.d").mkdir()
    (work / "journal").write_text("{")
    next(alone.glob("env/lib/*/site-packages/six.py")).rename(work / "six.py")
    said = " ".join(typed("sync", MINE, expect=4).err.split())
    assert f"move {work} away, and run this command again" in said
    work.rename("away")
    typed("sync", MINE)
    assert is_in_step(typed)


def test_the_way_past_a_link_that_leads_out_of_the_environment(typed, alone):
    typed(*INSTALL)
    (alone / "outside").mkdir()
    (alone / "outside/notes.txt").write_text("mine")
    (link := next(alone.glob("env/lib/*/site-packages")) / "plot").symlink_to(alone / "outside")
    adding = ("add", "--bundle", MINE, "plot")
    assert f"belongs in {link}," in " ".join(typed(*adding, expect=4).err.split())
    link.rename("away")
    typed(*adding)
    assert is_in_step(typed)
    assert contents(alone / "outside") == {"notes.txt": b"mine"}


def test_the_remake_of_a_bundle_whose_target_is_a_link(typed, alone):
    (MINE / "envgen.yml").rename(shared := alone / "shared.yml")
    (MINE / "envgen.yml").symlink_to(shared)
    words = advised(typed("make", "--out", MINE, "--add", "pen", expect=2), "make")
    shared.write_text(shared.read_text() + "add: [pen]\n")
    typed(*words)
    assert "pen" in pins(MINE / "requirements.txt")


def test_the_bundle_for_a_machine_of_another_system(typed):
    typed("make", "--out", MINE, "--os", "windows", "--python", "3.10")
    typed(*in_folder(advised(typed(*INSTALL, expect=3), "make")))
    assert typed("plan", "--out", "another", "--json").json["targets"][0]["os"] == "linux"


@pytest.mark.parametrize(
    "teller", [("update", MINE, "--package", "pen"), ("run", "--bundle", MINE, "pen")], ids=str
)
def test_the_way_to_a_package_that_the_bundle_lacks(typed, teller):
    typed(*INSTALL)
    words = advised(envgen(*teller, expect=None), "add")
    typed(*(word.replace("PACKAGE", "pen") for word in words))
    assert "pen" in pins(MINE / "requirements.txt")


def test_the_list_that_shows_who_asked_for_a_package(typed):
    listed = typed(*advised(typed("remove", "--bundle", MINE, "six", expect=2), "list"))
    assert "six" in listed.out


@pytest.mark.parametrize("teller", ["plan", "make"])
def test_the_update_to_a_newer_tensorflow_that_fits(typed, teller):
    declared = (MINE / "envgen.yml").read_text()
    typed("make", "--out", MINE, "--tensorflow", "2.21")
    (MINE / "envgen.yml").write_text(declared)
    typed(*advised(typed(teller, "--out", MINE), "update"))
    assert pins(MINE / "requirements.txt")["tensorflow"] == "2.22.0"


def test_the_second_try_once_an_unfinished_environment_is_free(typed, smoke, monkeypatch):
    typed(*INSTALL)
    Path("env/notes.txt").write_text("mine")
    smoke["ok"] = False
    with monkeypatch.context() as in_use:
        in_use.setattr(replacement, "remove_tree", lambda _: None)
        said = " ".join(typed(*INSTALL, "--force", expect=4).err.split())
    assert "is safe in" in said
    assert "run this command again" in said
    smoke["ok"] = True
    typed(*INSTALL, "--force")
    assert is_in_step(typed)
    assert Path("env/notes.txt").read_text() == "mine"
