"""What the compile check and the binaries' PTX mean for plans and for stored bundles."""

import json

import pytest

import envgen as api
from envgen import Target
from envgen.bundle.record import read_record
from envgen.environment.preflight import needed_driver
from tests.support.running import edit, envgen, pins


def planned(gpu, **keys):
    (plan,) = api.plan(Target(gpu=gpu, os="linux", **keys))
    return plan


@pytest.mark.parametrize("gpu", ["B200", "B300", ["B200", "T4"]])
def test_a_pair_that_fails_is_not_chosen(gpu):
    plan = planned(gpu)
    assert (plan.stack.version, plan.rejected[0].rule) in {
        ("2.21.0", "compiles"),
        ("2.21.0", "cards"),
    }
    assert {"10.0", "10.3"} <= set(plan.to_json()["compiles_for"])


def test_a_team_does_not_share_it_either(alone):
    targets = "targets:\n  a: {gpu: T4, os: linux}\n  b: {gpu: B200, os: linux}\n"
    (alone / "envgen.yml").write_text(targets)
    assert {plan.stack.version for plan in api.plan(bundle=alone)} == {"2.21.0"}


def test_named_it_comes_with_a_warning():
    plan = planned("B200", tensorflow="2.22")
    assert any("seen to fail" in warning for warning in plan.warnings)
    assert "10.0" not in plan.to_json()["compiles_for"]


def test_a_stack_that_was_not_tried_claims_nothing(alone):
    assert planned("GTX 1080", tensorflow="1.15").to_json()["compiles_for"] == []
    said = envgen("plan", "--gpu", "GTX 1080", "--os", "linux", "--tensorflow", "1.15").out
    assert "not seen to compile" in said


@pytest.mark.parametrize(
    ("gpu", "driver", "minor", "floor"),
    [
        ("H100", None, "2.22", "555.42.02"),
        ("H100", "550", "2.18", "545.23.06"),
        ("H100", "535", "2.16", "525.60.13"),
        ("T4", "535", "2.22", "525.60.13"),
        ("A100", "535", "2.22", "525.60.13"),
    ],
)
def test_floors_follow_the_ptx_that_a_card_needs(gpu, driver, minor, floor):
    plan = planned(gpu, driver=driver)
    assert (plan.stack.minor, plan.choice.min_driver) == (minor, floor)
    assert ("cannot compile most" in plan.reasons[0]) == (minor != "2.22")


def stored_before_the_faults_were_known(matrices, *options):
    known = {name: (matrices / name).read_text() for name in ("compiles.json", "tensorflow.toml")}
    (matrices / "compiles.json").write_text("[]")
    edit(matrices / "tensorflow.toml", 'partial_sass = ["9.0"]', "partial_sass = []")
    envgen("make", "--os", "linux", *options)
    for name, text in known.items():
        (matrices / name).write_text(text)


@pytest.mark.exhaustive
@pytest.mark.parametrize("named", [(), ("--tensorflow", "2.22")])
def test_check_reports_a_stored_pair_that_fails_and_only_its_command_moves_it(
    index, bundle, matrices, named
):
    stored_before_the_faults_were_known(matrices, "--gpu", "B200", *named)
    (finding,) = json.loads(envgen("check", "--json", expect=1).out)["findings"]
    assert (finding["severity"], "B200" in finding["cause"]) == ("error", True)
    for command in (["make", "--add", "tqdm"], ["update"], ["update", "--refresh"]):
        envgen(*command)
        assert pins(bundle / "requirements.txt")["tensorflow"] == "2.22.0"
    envgen(*finding["fix"].split()[1:])
    assert pins(bundle / "requirements.txt")["tensorflow"] == "2.21.0"
    envgen("check")


def test_check_reports_a_declared_driver_that_is_too_old(index, bundle, matrices):
    stored_before_the_faults_were_known(matrices, "--gpu", "H100", "--driver", "535")
    assert "needs driver 555.42.02 or later, not 535" in envgen("check", expect=1).out
    assert "555.42.02" in envgen("make", "--add", "tqdm").err
    assert pins(bundle / "requirements.txt")["tensorflow"] == "2.22.0"


def test_install_asks_for_todays_floor_of_a_stored_bundle(index, bundle, matrices):
    stored_before_the_faults_were_known(matrices, "--gpu", "H100")
    (target,) = read_record(bundle).targets
    assert (target.summary.min_driver, needed_driver(target)) == ("525.60.13", "555.42.02")


def test_another_card_moves_a_bundle_off_a_stack_that_fails_on_it(index, bundle):
    envgen("make", "--gpu", "T4", "--os", "linux")
    envgen("make", "--gpu", "B200")
    assert pins(bundle / "requirements.txt")["tensorflow"] == "2.21.0"


def test_a_login_node_is_told_what_the_gpu_nodes_need(made):
    assert "GPU nodes" in envgen("install", "--venv", expect=1).err
    said = envgen("install", "--venv", "--allow-cpu", expect=None).err
    assert "the GPU nodes need NVIDIA driver 525.60.13 or later" in said
