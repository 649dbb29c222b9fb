import pytest

import envgen as api
from envgen.bundle.record import read_record
from envgen.environment.preflight import pick_target
from envgen.hardware.gpu import Machine
from envgen.hardware.names import identify
from tests.support.indexes import LINUX as LINUX_WHEEL
from tests.support.running import envgen, pins

TEAM = """\
add: [tqdm]
targets:
  cluster: {gpu: A100, os: Rocky Linux 9}
  laptop: {gpu: Quadro T1000, os: windows}
"""


def declare(bundle, text):
    bundle.mkdir(exist_ok=True)
    (bundle / "envgen.yml").write_text(text)


def chosen(bundle):
    plans = api.plan(bundle=bundle)
    return {p.spec.label: (p.stack.minor, p.choice.keras.version, p.choice.python) for p in plans}


def test_targets_share_a_stack_and_plan_names_the_one_that_holds_it_back(bundle):
    declare(bundle, TEAM)
    assert set(chosen(bundle).values()) == {("2.10", "2.10", "3.10")}
    assert "2.11 to 2.22: each is held back by target laptop" in envgen("plan").out


def test_a_setting_lets_each_take_its_own_best(bundle):
    declare(bundle, TEAM + "same-tensorflow: false\n")
    assert chosen(bundle) == {"cluster": ("2.22", "3", "3.13"), "laptop": ("2.10", "2.10", "3.10")}


def test_one_targets_keras_becomes_the_teams(bundle):
    declare(bundle, "os: linux\ntargets:\n  a: {gpu: A100}\n  b: {gpu: T4, keras: 2}\n")
    assert set(chosen(bundle).values()) == {("2.22", "2.22", "3.13")}


def test_one_targets_patch_becomes_the_teams(bundle):
    declare(bundle, "os: linux\ntargets:\n  a: {gpu: A100}\n  b: {gpu: T4, python: 3.7}\n")
    assert {plan.stack.version for plan in api.plan(bundle=bundle)} == {"2.11.0"}


def test_targets_with_nothing_in_common_point_to_the_setting(bundle):
    declare(bundle, TEAM.replace("A100", "RTX 5090"))
    error = envgen("plan", expect=3).err
    assert "cluster can run TensorFlow 2.21 to 2.22" in error
    assert "same-tensorflow: false" in error


def test_each_target_gets_a_folder_with_the_same_shared_versions(index, bundle):
    index.add("six", "1.17.0", platforms=[LINUX_WHEEL])
    declare(bundle, TEAM)
    envgen("make")
    cluster, laptop = (pins(bundle / name / "requirements.txt") for name in ("cluster", "laptop"))
    assert (
        (cluster["six"], cluster["tqdm"]) == (laptop["six"], laptop["tqdm"]) == ("1.16.0", "4.66.0")
    )
    assert (bundle / "envgen.yml").read_text() == TEAM
    envgen("check")
    declare(bundle, TEAM.rpartition("  laptop")[0])
    envgen("make")
    assert not (bundle / "laptop").exists()
    assert pins(bundle / "cluster/requirements.txt") == cluster


def test_options_go_to_the_target_they_name(index, bundle):
    declare(bundle, TEAM)
    assert "--target cluster" in envgen("make", "--gpu", "T4", expect=2).err
    envgen("make", "--target", "desk", "--gpu", "T4", "--os", "linux")
    assert list(chosen(bundle)) == ["cluster", "laptop", "desk"]


def test_install_picks_the_target_that_fits_the_machine(index, bundle):
    declare(bundle, TEAM + "  desk: {gpu: GTX 1080, os: linux}\n")
    api.make()
    targets = read_record(bundle).targets
    for card, label in (("A100", "cluster"), ("GTX 1060", "desk")):
        assert pick_target(targets, Machine((identify(card),), "550.54")).label == label
    with pytest.raises(api.InputError, match="cluster and desk all fit"):
        pick_target(targets, Machine())


def test_a_second_target_turns_one_machines_bundle_into_a_teams(index, bundle):
    envgen("make", "--gpu", "T4", "--os", "linux", "--add", "tqdm")
    before = pins(bundle / "requirements.txt")
    index.add("tqdm", "5.0")
    said = envgen("make", "--target", "lab", "--gpu", "RTX 3090", "--os", "linux").err
    assert "with its files in gpu-env/main." in " ".join(said.split())
    assert pins(bundle / "main/requirements.txt") == before
    assert "tqdm" in pins(bundle / "lab/requirements.txt")
    assert not (bundle / "requirements.txt").exists()
    envgen("check")
