"""The command under a diagnosis gives what the text beside it says."""

import itertools
import shlex

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from envgen.doctor.deductions import open_case
from envgen.doctor.diagnosis import diagnose_text
from envgen.doctor.judge import _report
from envgen.doctor.matches import Mark
from envgen.doctor.setup import Setup
from envgen.doctor.signatures import signatures
from envgen.hardware.names import identify
from tests.doctor import logs
from tests.doctor.test_logs import command, first, planned

# What each one's words promise, beyond a stack that uses the card.
PROMISES = {
    "tensorflow-1-code": {"tensorflow": "==1.15.*"},
    "tensorflow-2-code": {"tensorflow": ">=2"},
    "estimator": {"tensorflow": "<2.16"},
    "directml": {"tensorflow": "==2.10.*", "cpu": True},
    "amd": {"cpu": True},
    "intel": {"cpu": True},
    "keras-2-code": {"keras": "2"},
    "old-keras-2": {"keras": "2"},
    "r-keras-meets-keras-3": {"keras": "2", "for": "r-keras"},
    "r-installer": {"for": "r-keras"},
    "r-finds-no-tensorflow": {"for": "r-keras"},
    "spyder-kernels": {"for": "spyder"},
    "dotnet-entry-point": {"for": "dotnet"},
    "pkg-resources": {"add": "setuptools<81"},
    "yaml-without-loader": {"add": "pyyaml<6"},
    "scikit-learn": {"add": "scikit-learn<1.6"},
    "glibc": {"glibc": "2.17"},
    "metal-plugin": {"metal": True},
    **{
        name: {"add": "torch"}
        for name in (
            "torch-libraries",
            "torchs-cudnn",
            "torch-after-tensorflow",
            "died-beside-torch",
        )
    },
}
SETUPS = [
    Setup(),
    Setup(gpus=(identify("T4"),), os="linux", python="3.12", tensorflow="2.18"),
    Setup(gpus=(identify("GTX 1060"),), os="windows", python="3.9", tensorflow="2.10"),
]


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "signature", [s for s in signatures() if s.command == "make"], ids=lambda s: s.id
)
def test_each_command_plans_and_satisfies_its_advice(alone, signature):
    promise = PROMISES.get(signature.id, {})
    for setup in SETUPS[:1] if "metal" in promise else SETUPS:
        line = _report(
            signature, open_case({signature.id: Mark.of(["x"])}, setup), True
        ).fix.splitlines()[-1]
        plan, words = planned(line + " --os linux" * ("--os" not in line)), shlex.split(line)
        assert plan["tensorflow"]["version"] in SpecifierSet(promise.get("tensorflow", "")), line
        assert plan["keras"].startswith(promise.get("keras", "")), line
        assert [card["usable"] for card in plan["gpus"]] == ([] if "cpu" in promise else [True]), (
            line
        )
        assert (
            promise.get("for", plan["for"][0]) in plan["for"]
            and promise.get("add", "make") in words
        )
        assert bool(plan["metal"]) == ("metal" in promise)
        assert plan["glibc"] in (None, promise.get("glibc", plan["glibc"]))
        # A pin that cures the user's own TensorFlow goes wherever that TensorFlow does.
        own = signature.pins.get(signature.id, "{")
        if "--tensorflow" in words and "{" not in own and not signature.tensorflow:
            assert Requirement(own) in [
                Requirement(w) for a, w in itertools.pairwise(words) if a == "--add"
            ]


@pytest.mark.parametrize(
    ("code", "held", "log"), logs.OTHER_PACKAGES, ids=[row[1] for row in logs.OTHER_PACKAGES]
)
def test_the_fix_names_the_cure(code, held, log):
    assert held in first(log).fix


@pytest.mark.parametrize(
    ("log", "options"),
    [
        (
            logs.created("RTX 3090", "8.6") + "/home/x No module named 'tensorflow.contrib'",
            '--gpu "GeForce RTX 3090" --os linux --tensorflow-api 1',
        ),
        (
            logs.T4 + "python.exe: module 'tensorflow' has no attribute 'estimator'",
            '--gpu "Tesla T4" --os windows --tensorflow "<2.16"',
        ),
    ],
)
def test_the_cure_is_never_given_up_for_the_machine(log, options):
    assert command(log) == f"envgen make {options}"


@pytest.mark.parametrize(
    "ending",
    [
        "Killed",
        "Aborted",
        "Bus error",
        "R Session Aborted",
        "Process finished with exit code -1073741819 (0xC0000005)",
        "Fatal Python error: Segmentation fault",
    ],
)
def test_a_process_that_dies_is_never_harmless(ending):
    codes = [found.code for found in diagnose_text(logs.NOISE + logs.T4 + logs.TRAINED + ending)]
    assert codes == ["inconclusive"]


def test_what_could_be_read_is_said_when_nothing_matches():
    found = first(
        "tensorflow==2.15.1\n/home/x\n" + logs.traceback("pandas", error="KeyError: 'age'")
    )
    assert found.code == "inconclusive" and found.fix.endswith("envgen doctor")
    assert all(
        fact in found.cause for fact in ("TensorFlow 2.15", "Python 3.11", "Linux", "inside pandas")
    )
