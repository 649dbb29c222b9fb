from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import envgen
from envgen import NoFitError, Target
from envgen.base.versions import numbers
from envgen.catalog.evidence import Run
from envgen.catalog.load import load_catalog
from envgen.choose.plans import plan_targets
from envgen.target.spec import parse_target
from tests.support import running


def plan(gpu, os="linux", **keys):
    (only,) = envgen.plan(Target(gpu=gpu, os=os, **keys))
    return only.to_json()


def refusal(gpu, os="linux", **keys):
    with pytest.raises(NoFitError) as raised:
        plan(gpu, os, **keys)
    return str(raised.value)


@pytest.mark.parametrize(
    ("capability", "linux", "windows"),
    [
        ("3.0", "1.4.1", "1.10.0"),
        ("3.5", "2.14.1", "2.10.1"),
        ("3.7", "2.14.1", "2.10.1"),
        ("5.0", "2.16.2", "2.10.1"),
        ("5.2", "2.16.2", "2.10.1"),
        *(
            (each, "2.22.0", "2.10.1")
            for each in ["6.0", "6.1", "7.0", "7.5", "8.0", "8.6", "8.9", "9.0"]
        ),
        *((each, "2.21.0", None) for each in ("10.0", "10.3")),
        ("12.0", "2.22.0", None),
    ],
)
def test_the_default_is_the_newest_tensorflow_for_the_capability(capability, linux, windows):
    assert plan(capability)["tensorflow"]["version"] == linux
    if windows:
        assert plan(capability, "windows")["tensorflow"]["version"] == windows
    else:
        assert "--os wsl" in refusal(capability, "windows")


@pytest.mark.parametrize(
    ("gpu", "os", "keys", "expected"),
    [
        ("GTX 1080 Ti", "linux", {}, {"cudnn": "9.10.2.21", "min_driver": "525.60.13"}),
        ("Tesla V100", "linux", {"tensorflow": "2.21"}, {"cudnn": "9.10.2.21"}),
        ("Tesla K80", "linux", {}, {"cudnn": "8.6.0.163", "cuda_from": "wheels"}),
        ("Tesla K80", "windows", {}, {"cudnn": "8.1.0.77", "cuda_from": "conda"}),
        ("T1000", "windows", {}, {"cudnn": "8.9.5.29", "python": "3.10", "keras": "2.10"}),
        ("T1000", "win10", {"cuda_from": "conda"}, {"cuda": "11.2", "min_driver": "452.39"}),
        ("T1000", "wsl", {}, {"min_driver": "527.41", "os": "wsl"}),
        ("T1000", "linux", {"keras": "2"}, {"keras": "2.22", "keras_package": "tf-keras"}),
        ("RTX 5090", "linux", {}, {"cuda": "12.9", "min_driver": "575.51.03"}),
        ("RTX 5090", "linux", {"driver": "570.124"}, {"cuda": "12.8", "min_driver": "570.26"}),
        ("RTX 4090", "windows", {}, {"min_driver": "520"}),
        ("Apple M2", None, {}, {"os": "macos", "metal": "1.2.0", "cuda": None}),
    ],
)
def test_the_stack_suits_the_card(gpu, os, keys, expected):
    chosen = plan(gpu, os, **keys)
    assert {key: chosen[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("keys", "version"),
    [
        ({"os": "CentOS 7"}, "2.20.0"),
        ({"os": "Ubuntu 18.04"}, "2.22.0"),
        ({"driver": "470.82.01"}, "2.14.1"),
        ({"driver": "525"}, "2.22.0"),
        ({"driver": "418.87"}, "2.3.4"),
        ({"cuda": "10.0"}, "2.0.4"),
        ({"cuda": "11"}, "2.14.1"),
        ({"python": "3.9"}, "2.20.0"),
        ({"python": "3.7"}, "2.11.0"),
        ({"python": "3.6"}, "2.6.2"),
        ({"python": "3.5"}, "2.3.1"),
        ({"keras": "2.2.4"}, "1.15.5"),
        ({"keras": "2.12"}, "2.12.1"),
        ({"keras": "3.5"}, "2.19.1"),
        ({"tensorflow": "2.1"}, "2.1.4"),
        ({"tensorflow": "2.16.1"}, "2.16.1"),
        ({"tensorflow": "1"}, "1.15.5"),
        ({"tensorflow": ">=2.16,<2.19"}, "2.18.1"),
    ],
)
def test_each_limit_decides_the_version(keys, version):
    assert plan("Quadro T1000", **keys)["tensorflow"]["version"] == version


def test_windows_with_a_new_python_gets_both_ways_out():
    outcome = running.envgen("plan", *running.WINDOWS, "--python", "3.12", expect=3)
    assert outcome.err == (
        "error: no GPU build of TensorFlow fits Quadro T1000 on native Windows with Python 3.12\n"
        "  TensorFlow 2.10 is the last with GPU support on native Windows, "
        "and it stops at Python 3.10.\n"
        "hint: use --python 3.10, or --os wsl for TensorFlow 2.22 on Python 3.12, "
        "or --gpu none for TensorFlow 2.22 on the CPU\n"
    )


@pytest.mark.parametrize(
    ("gpu", "os", "keys", "phrases"),
    [
        ("T1000", "linux", {"python": "3.15"}, ["stops at Python 3.14", "--python 3.14"]),
        ("Apple M2", "macos", {"python": "3.12", "tensorflow": "2.17"}, ["tensorflow-metal"]),
        ("T1000", "windows", {"keras": "3"}, ["not 3", "--keras 2,", "--os wsl"]),
        ("T1000", "windows", {"tensorflow": "2.15"}, ["2.10.1", "--tensorflow 2.10", "--os wsl"]),
        ("T1000", "linux", {"tensorflow": "2.99"}, ["knows no GPU build", "--tensorflow 2.22"]),
        ("T1000", "linux", {"tensorflow": "2.22", "driver": "470"}, ["needs driver 525.60.13"]),
        ("T1000", "linux", {"tensorflow": "2.22", "glibc": "2.17"}, ["glibc 2.27"]),
        ("T1000", "CentOS 6", {}, ["not 2.12", "container"]),
        ("T1000", "linux", {"python": "2.7"}, ["--python 3.5"]),
        ("RTX 5090", "windows", {}, ["CUDA 11.8, which predates"]),
        ("T1000", "macos", {}, ["macOS has no driver", "--os linux"]),
        ("GTX 750 Ti", "linux", {"tensorflow": "2.3"}, ["no GPU code", "5.0"]),
        ("GTX 970", "wsl", {}, ["Pascal", "--os linux"]),
        ("A100", "linux", {"tensorflow": "1.15"}, ["CUDA 10.0", "predates"]),
        ("RTX 5090", "linux", {"tensorflow": "2.20"}, ["does not compile", "--tensorflow 2.21"]),
        ("RTX 5090", "linux", {"driver": "550"}, ["predates", "R570"]),
        ("Tesla K80", "linux", {"driver": "535"}, ["dropped", "R470"]),
        ("Tesla C2050", "linux", {}, ["no GPU code", "Fermi"]),
        ("Jetson AGX Orin", "linux", {}, ["Arm", "JetPack"]),
        ("Apple M2", "linux", {}, ["--os macos"]),
        (["Tesla K80", "RTX 4090"], "linux", {}, ["no NVIDIA driver runs both", "R470"]),
    ],
)
def test_a_refusal_names_the_clash_and_the_way_out(gpu, os, keys, phrases):
    message = refusal(gpu, os, **keys)
    assert [phrase for phrase in phrases if phrase not in message] == [], message


def test_every_newer_tensorflow_is_accounted_for():
    rejected = plan("GTX 750 Ti")["rejected"]
    assert [each["tensorflow"] for each in rejected] == [f"2.{n}" for n in range(22, 16, -1)]
    assert {each["rule"] for each in rejected} == {"kernels"}


def test_a_card_that_compiles_ptx_is_warned_of_its_first_start():
    assert "compile" in " ".join(plan("RTX 5080")["warnings"])
    assert "compile" not in " ".join(plan("RTX 4080")["warnings"])


def test_cards_too_old_to_use_still_cap_the_driver():
    chosen = plan(["Quadro P2000", "Tesla C2050", "Quadro 600"], "windows")
    assert [gpu["usable"] for gpu in chosen["gpus"]] == [True, False, False]
    assert (chosen["cuda"], chosen["cuda_from"]) == ("9.0", "system")
    assert "R390" in " ".join(chosen["reasons"])
    assert "out of the machine would allow a newer driver, and TensorFlow 2.10.1" in " ".join(
        chosen["warnings"]
    )


@pytest.mark.parametrize(
    ("gpus", "version", "usable"),
    [
        (["GTX 970", "RTX 3090"], "2.16.2", [True, True]),
        (["GTX 1080", "RTX 5090"], "2.22.0", [True, True]),
        (["Quadro K600", "GTX 1080"], "2.14.1", [False, True]),
        (["GTX 970", "RTX 5090"], "2.22.0", [False, True]),
    ],
)
def test_several_cards_are_served_within_reason(gpus, version, usable):
    chosen = plan(gpus)
    assert chosen["tensorflow"]["version"] == version
    assert [gpu["usable"] for gpu in chosen["gpus"]] == usable


NEWEST = "2.22.0-linux-wheels-12.9-9.24"


def with_record(*runs, **keys):
    others = [run for run in load_catalog().runs if not run.stack.startswith("2.22")]
    catalog = replace(load_catalog(), runs=(*others, *runs))
    (only,) = plan_targets([parse_target(Target(gpu="T1000", os="linux", **keys))], catalog)
    return only


def test_the_default_python_is_the_newest_proven_one():
    chosen = with_record(Run(NEWEST, "3.11", "keras", "gpu-registered", "2026-01-02"))
    assert (chosen.choice.python, chosen.evidence, chosen.warnings) == (
        "3.11",
        "gpu-registered",
        (),
    )


def test_proof_says_where_the_target_differs_from_what_was_run():
    run = Run(NEWEST, "3.11", "keras", "gpu-registered", "2026-01-02")
    detail = with_record(run, python="3.12", keras="2").evidence_detail
    assert "with Python 3.11, not with Python 3.12 or tf-keras 2.22" in detail


def test_an_unproven_stack_says_so():
    chosen = with_record(tensorflow="2.22")
    assert chosen.evidence == "documented"
    assert "never been installed" in chosen.summary.tested


def test_a_failed_stack_is_never_a_default():
    runtimes = ("12.9-9.24", "12.9-9.10", "12.8-9.10", "12.5-9.10")
    failed = [
        Run(f"2.22.0-linux-wheels-{each}", "3.13", "keras", "solved", "2026-01-02", failure="abort")
        for each in runtimes
    ]
    chosen = with_record(*failed)
    assert chosen.stack.version == "2.21.0"
    assert chosen.rejected[0].reason == "failed verification: abort"
    assert "failed our test: abort" in with_record(*failed, tensorflow="2.22").warnings[0]


# Restated from the wheels and NVIDIA's notes, apart from the matrices.
LAST_DRIVER = {"3": 479, "5": 589, "6": 589, "7.0": 589}
CAPABILITIES = [
    "3.0",
    "3.5",
    "3.7",
    "5.0",
    "5.2",
    "6.0",
    "6.1",
    "7.0",
    "7.5",
    "8.0",
    "8.6",
    "8.9",
    "9.0",
    "10.0",
    "10.3",
    "12.0",
]


def tensorflow_has_code(version, os, card):
    if card == (3, 0):
        return version <= ((1, 10, 0) if os == "windows" else (1, 4, 1))
    if card[0] == 3:
        only_k80 = version[:2] in [(1, 11), (1, 12)] if os == "windows" else version > (1, 12, 0)
        return version < (2, 15) and (card == (3, 7) or not only_k80 or version >= (1, 13))
    if card[0] == 5:
        return version < (2, 17) and (card, version[:2]) != ((5, 0), (2, 3))
    return version >= {6: (1,), 7: (1, 5), 8: (2, 4), 9: (2, 5)}.get(card[0], (2, 21))


def cudnn_has_code(cudnn, card):
    oldest = next(c for v, c in [((9, 11), 75), ((8, 8), 50), ((8,), 35), ((), 30)] if cudnn >= v)
    first = {7: (7,), 8: (8,), 9: (8, 6), 10: (9, 7), 12: (9, 7)}.get(card[0], ())
    return card[0] * 10 + card[1] >= oldest and cudnn >= first


@settings(max_examples=200)
@given(
    cards=st.lists(st.sampled_from(CAPABILITIES), min_size=1, max_size=2, unique=True),
    os=st.sampled_from(["linux", "wsl", "windows"]),
    python=st.none() | st.integers(5, 14).map("3.{}".format),
    driver=st.none()
    | st.sampled_from(["384.111", "390.157", "418.87", "450.80", "472.50", "535", "575.64"]),
    tensorflow=st.none() | st.sampled_from(["<1.13", "<2", "<2.4", "<2.12", "<2.21"]),
)
def test_no_plan_lacks_kernels_or_outruns_the_driver(cards, os, python, driver, tensorflow):
    try:
        chosen = plan(cards, os, python=python, driver=driver, tensorflow=tensorflow)
    except NoFitError as error:
        assert error.details and error.hint
        return
    floor = numbers(chosen["min_driver"])
    assert python in (None, chosen["python"])
    assert driver is None or floor[: len(numbers(driver))] <= numbers(driver)
    assert any(gpu["usable"] for gpu in chosen["gpus"])
    for gpu in chosen["gpus"]:
        capability = gpu["compute_capability"]
        if gpu["usable"]:
            version = numbers(chosen["tensorflow"]["version"])
            assert tensorflow_has_code(version, os, numbers(capability))
            assert cudnn_has_code(numbers(chosen["cudnn"]), numbers(capability))
        if gpu["usable"] or driver is None:
            assert floor[0] <= LAST_DRIVER.get(capability, LAST_DRIVER.get(capability[0], 9999))


@pytest.mark.parametrize(
    ("asked", "reason"),
    [
        ("2.15.0", "TensorFlow 2.15.0 is the version asked for."),
        ("2.15", "TensorFlow 2.15.1 is the newest 2.15."),
        ("<2.16", "TensorFlow 2.15.1 is the newest within <2.16."),
    ],
)
def test_a_version_that_was_asked_for_is_the_reason(asked, reason):
    assert plan("T4", tensorflow=asked)["reasons"][0] == reason
