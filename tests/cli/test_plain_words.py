"""What a scientist reads: summaries, errors and the bundle's README."""

import re

import pytest
from ruamel.yaml import YAML

from envgen.base.networkfaults import network_cause
from tests.support.running import LINUX, T1000, WINDOWS, envgen

pytestmark = pytest.mark.usefixtures("alone")
JARGON = re.compile(
    r"(?i)gpu-registered|trains-on-cpu|stand-in|(pip|conda) layer|no --for|\bkernels\b|\bstack\b"
    r"|\bPTX\b|\bwheels?\b|\bsolved\b|\bredist\b|we can conclude"
)
TARGETS = [
    LINUX,
    (*WINDOWS, "--for", "r-keras"),
    (*WINDOWS, "--cuda-from", "conda"),
    ("--gpu", "RTX 5090", "--os", "wsl"),
    ("--gpu", "H100", "--os", "linux"),
    ("--gpu", "GTX 1080 Ti", "--os", "linux"),
    ("--gpu", "Tesla K80", "--os", "linux"),
    ("--gpu", "Quadro P2000", "--gpu", "Tesla C2050", "--os", "windows"),
    ("--gpu", "RTX 3090", "--os", "linux", "--backend", "torch"),
    ("--gpu", "RTX 3090", "--os", "linux", "--add", "torch"),
    ("--gpu", "none", "--os", "windows"),
    ("--gpu", "Apple M2"),
]


def unexplained(text):
    return [found[0] for found in JARGON.finditer(text)]


@pytest.mark.parametrize("target", TARGETS, ids=" ".join)
def test_a_plan_has_no_word_of_our_own(target):
    outcome = envgen("plan", *target)
    assert unexplained(outcome.out + outcome.err) == []


def test_a_summary_says_what_then_needs_then_proof_then_the_next_command(index):
    index.add("tqdm", "4.0")
    lines = envgen("make", *WINDOWS, "--add", "tqdm").out.splitlines()
    labels = [line.split()[0] for line in lines if line.startswith("  ")]
    assert labels == ["Python", "Keras", "CUDA", "Added", "Why", "Needs", "Tested"]
    assert "not been run on a real GPU" in lines[-3]
    assert "under Wine" in lines[-3]
    assert lines[-1].endswith("run: envgen install")


def test_json_gives_the_level_of_evidence():
    (target,) = envgen("plan", *LINUX, "--json").json["targets"]
    assert target["evidence"] == "gpu-registered"
    assert target["evidence_detail"].startswith("gpu-registered. ")
    assert "It has GPU code for Quadro T1000 (compute capability 7.5)." in target["reasons"]


def test_a_readme_opens_with_the_steps_for_its_own_program_and_system(index, bundle):
    index.add_conda("win-64", "micromamba", "2.0")
    envgen("make", *WINDOWS, "--for", "r-keras")
    text = (bundle / "README.md").read_text()
    assert re.findall(r"(?m)^## (.*)", text)[:2] == ["Set it up on native Windows", "R"]
    assert "Spyder" not in text
    assert unexplained(text) == []


def test_the_solvers_words_wait_for_verbose(index):
    index.add("fussy", "1.0", requires=["numpy<1"])
    asked = ("make", *LINUX, "--add", "fussy")
    plain = envgen(*asked, expect=3).err
    assert "fussy" in plain
    assert "needs numpy<1." in plain
    assert "Because" not in plain
    assert "Because" in envgen(*asked, "--verbose", expect=3).err.split("error: fussy")[-1]
    assert "Because" in " ".join(envgen(*asked, "--json", expect=3).json["error"]["details"])


@pytest.mark.parametrize(
    ("needs", "cause"),
    [
        ("python >=3.10,<3.12", "conda-forge has no fussy that works with python 3.13 on this"),
        ("libgone >=1,<2", "conda-forge has no libgone >=1,<2 for this system."),
    ],
)
def test_what_conda_forge_lacks_is_told_from_what_does_not_fit(index, needs, cause):
    index.add_conda("linux-64", "fussy", "1.0", [needs])
    refused = envgen("make", *LINUX, "--python", "3.13", "--add", "conda:fussy", expect=3)
    assert cause in refused.err


def test_r_keras3_on_windows_is_offered_r_keras():
    refusal = envgen("plan", *T1000, "--os", "windows", "--for", "r-keras3", expect=3).err
    assert "--for r-keras in place of r-keras3" in refusal


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("error sending request: invalid peer certificate: UnknownIssuer", "Its certificate"),
        ("tcp connect error: Connection refused (os error 111)", "It refused"),
        ("HTTP status server error (503 Service Unavailable)", "503 Service Unavailable"),
        ("operation timed out", "in time"),
        ("Es konnte keine Verbindung hergestellt werden. (os error 10061)", "It refused"),
        ("[WinError 10061] Aucune connexion n'a pu être établie", "It refused"),
        ("Se produjo un error durante el intento de conexión. (os error 10060)", "in time"),
        ("Une connexion existante a dû être fermée. (os error 10054)", "cut off"),
    ],
)
def test_a_network_fault_is_named_in_plain_words(said, cause):
    address, why = network_cause(f"Failed to fetch: `http://127.0.0.1:1/simple/six/` {said}")
    assert address == "The address is http://127.0.0.1:1/simple/six/"
    assert cause in why


FOUR_ANSWERS = "Quadro T1000\nlinux\npython\n\n"


def declared(bundle):
    return YAML(typ="safe").load(bundle / "envgen.yml")


def test_init_asks_what_the_project_needs(bundle):
    outcome = envgen("init", input=FOUR_ANSWERS + "Keras 2 and CUDA\nKeras 2, TensorFlow 2.15\n")
    assert "'cuda' was not understood" in outcome.err
    assert (str(declared(bundle)["keras"]), str(declared(bundle)["tensorflow"])) == ("2", "2.15")


@pytest.mark.parametrize(("answer", "taken"), [("\n\n", True), ("no\n\n", False), ("", False)])
def test_init_offers_the_projects_own_list(index, alone, bundle, answer, taken):
    index.add("tqdm", "4.0")
    (alone / "requirements.txt").write_text("tqdm\n")
    assert "from requirements.txt" in envgen("init", input=FOUR_ANSWERS + answer).err
    assert declared(bundle).get("add") == (["tqdm"] if taken else None)
