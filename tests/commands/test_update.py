import pytest

from tests.support.indexes import FUTURE
from tests.support.running import LINUX, WINDOWS, contents, envgen, pins


@pytest.fixture
def outdated(index, bundle):
    envgen("make", *WINDOWS, "--add", "tqdm")
    for name, version in (("six", "1.17.0"), ("tqdm", "5.0"), ("numpy", "3.0")):
        index.add(name, version, uploaded=FUTURE)
    index.add_conda("win-64", "python", "3.10.19")
    return bundle


def test_one_package_moves_alone(outdated):
    before = pins(outdated / "requirements.txt")
    assert envgen("update", "--package", "Six").out == (
        "| Package | From | Old    | New    |\n"
        "| ------- | ---- | ------ | ------ |\n"
        "| six     | pip  | 1.16.0 | 1.17.0 |\n"
    )
    assert pins(outdated / "requirements.txt") == {**before, "six": "1.17.0"}
    envgen("check")


def test_everything_moves_inside_the_stacks_limits(outdated):
    moved = {change["name"]: change["new"] for change in envgen("update", "--json").json["changes"]}
    assert moved == {"python": "3.10.19", "six": "1.17.0", "tqdm": "5.0"}


def test_a_later_edit_keeps_what_update_moved(outdated):
    envgen("update", "--package", "six")
    envgen("make", "--add", "pandas")
    assert {"six": "1.17.0", "tqdm": "4.66.0"}.items() <= pins(
        outdated / "requirements.txt"
    ).items()


def test_a_dry_run_writes_nothing(outdated):
    before = contents(outdated)
    assert "1.17.0" in envgen("update", "--dry-run").out
    assert contents(outdated) == before


def test_a_capped_or_unknown_package_is_explained(outdated):
    assert "numpy is already the newest" in envgen("update", "--package", "numpy").err
    assert "did you mean numpy?" in envgen("update", "--package", "nunpy", expect=2).err


def test_a_superseded_patch_survives_an_edit_and_moves_on_update(index, bundle):
    index.add("tensorflow", "2.10.0", ["keras<2.11"], ["win_amd64"])
    envgen("make", *WINDOWS, "--tensorflow", "2.10.0")
    (bundle / "envgen.yml").write_text("gpu: Quadro T1000\nos: windows\n")
    envgen("make")
    assert pins(bundle / "requirements.txt")["tensorflow"] == "2.10.0"
    envgen("update")
    assert pins(bundle / "requirements.txt")["tensorflow"] == "2.10.1"


def test_the_tensorflow_minor_moves_only_with_stack(index, bundle):
    envgen("make", *LINUX, "--tensorflow", "2.21")
    (bundle / "envgen.yml").write_text("gpu: Quadro T1000\nos: linux\n")
    envgen("update")
    assert pins(bundle / "requirements.txt")["tensorflow"] == "2.21.0"
    envgen("check")
    envgen("update", "--stack")
    assert pins(bundle / "requirements.txt")["tensorflow"] == "2.22.0"
    (bundle / "envgen.yml").write_text("gpu: Quadro T1000\nos: linux\ntensorflow: 2.21\n")
    assert "--stack" in envgen("update", expect=3).err


def test_with_no_pin_to_move_nothing_is_written(index, bundle):
    envgen("make", *LINUX, "--export", "pylock", "--export", "explicit")
    before = contents(bundle)
    assert envgen("update").out == "No package has a newer version that fits.\n"
    assert "already has" in envgen("update", "--refresh").out
    assert contents(bundle) == before
