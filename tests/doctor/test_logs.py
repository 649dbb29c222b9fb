import copy
import json
import random
import re
import shlex
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from envgen.cli.app import app
from envgen.doctor.diagnosis import diagnose_text
from envgen.doctor.matches import scan
from envgen.doctor.remedy import remedy
from envgen.doctor.setup import Setup
from envgen.doctor.signatures import patterns, signatures
from envgen.hardware.names import identify
from tests.doctor import logs

PASTES_ANYWHERE = re.compile(r'envgen make( --[a-z-]+ ([\w.=:-]+|"[\w ()./+<>=,~*-]+"))+', re.ASCII)
# typer builds every command's options on each run.
PLANNING = copy.copy(app)
PLANNING.registered_commands = [each for each in app.registered_commands if each.name == "plan"]
each_fault = pytest.mark.parametrize(
    ("code", "log"), logs.EVERY_FAULT, ids=[code for code, _ in logs.EVERY_FAULT]
)


def first(log):
    return diagnose_text(log)[0]


def command(log):
    return first(log).fix.splitlines()[-1]


@cache
def planned(line):
    assert PASTES_ANYWHERE.fullmatch(line), line
    arguments = shlex.split(line.replace("<your card>", "T4" if "1.15" in line else "RTX 3060"))[2:]
    result = CliRunner().invoke(PLANNING, ["plan", *arguments, "--json"])
    assert result.exit_code == 0, (line, result.exception)
    return json.loads(result.stdout)["targets"][0]


@each_fault
def test_the_root_cause_comes_first_and_plan_accepts_its_command(alone, code, log):
    findings = diagnose_text(log)
    assert findings[0].code == code
    assert findings[0].severity == ("warning" if code == "inconclusive" else "error")
    for line in (line for found in findings for line in found.fix.splitlines()):
        if line.startswith("envgen make"):
            assert "--gpu none" in line or any(gpu["usable"] for gpu in planned(line)["gpus"])


@each_fault
def test_noise_colour_and_lost_line_ends_change_nothing(code, log):
    coloured = "".join(f"\x1b[1;31m{line}\x1b[0m\r\n" for line in log.splitlines())
    quoted = "".join(f"> {line}\n" for line in log.splitlines())
    for variant in (
        logs.NOISE + log,
        coloured,
        quoted,
        log.replace("\n", " "),
        log.replace(" ", "\xa0"),
    ):
        assert first(variant).code == code


@pytest.mark.parametrize("log", logs.HEALTHY)
def test_a_healthy_log_is_harmless(log):
    assert [(f.code, f.severity) for f in diagnose_text(log)] == [("harmless", "info")]


def test_noise_alone_does_not_claim_that_the_gpu_works():
    assert "does not show whether the GPU is used" in first(logs.NOISE).fix
    assert "found the GPU (Tesla T4)" in first(logs.NOISE + logs.T4).cause


def test_the_r_installer_is_blamed_and_the_gpu_cleared():
    assert "The R installer is at fault" in first(logs.R_INSTALLER).cause
    assert "The GPU works" in first(logs.R_INSTALLER).cause
    assert "GPU works" not in first("Error: invalid version specification").cause
    assert (
        command(logs.R_INSTALLER) == 'envgen make --gpu "Quadro T1000" --os windows --for r-keras'
    )


@pytest.mark.parametrize(
    ("log", "phrases"),
    [
        (
            logs.CUSOLVER,
            ["cusolver64_10.dll", "TensorFlow 2.4", "CUDA 11.1 or later", "needs 11.0"],
        ),
        (logs.SLASHLESS, ["libcudnn.so.7", "CUDA 10.0", "usr/local/cudnn/lib64 lacks its leading"]),
        (logs.NO_CUDA_11, ["TensorFlow 2.5 to 2.10", "CUDA 11.2 and cuDNN 8"]),
        (
            logs.opened("libcudart.so.11.0") + logs.not_opened("libcusolver.so.11"),
            ["CUDA 11.0's, which is too old"],
        ),
    ],
)
def test_library_names_tell_the_generation(log, phrases):
    assert [phrase for phrase in phrases if phrase not in first(log).cause] == []


@pytest.mark.parametrize(
    ("log", "options"),
    [
        (logs.CUSOLVER, '--gpu "GeForce GTX 1650" --os windows'),
        (logs.NO_CUDA_11, '--gpu "<your card>" --os windows'),
        (logs.SPYDER, '--gpu "<your card>" --os windows --for spyder=5.3'),
        (logs.FAULTS["gpu-too-new"][0], '--gpu "GeForce RTX 5070" --os wsl'),
        (
            logs.SLASHLESS + "tensorflow-gpu 1.14.0 /env/lib/python3.7/site-packages",
            '--gpu "GeForce GTX 1080 Ti" --os linux --python 3.7 --tensorflow 1.14',
        ),
        (
            logs.FAULTS["driver-too-old"][1] + " libcuda.so.1",
            '--gpu "Tesla T4" --os linux --driver 470.82',
        ),
    ],
)
def test_the_command_carries_what_the_log_tells(log, options):
    assert command(log) == f"envgen make {options}"


def test_a_card_that_nothing_serves_gets_no_command():
    assert "use the CPU or another card" in command(logs.FAULTS["gpu-too-old"][2])


def test_a_card_name_in_a_log_never_becomes_shell_syntax():
    log = logs.created("GeForce RTX 3060 (echo hi) -- x", "8.6") + logs.SKIPPED
    assert "echo" not in command(log)
    assert PASTES_ANYWHERE.fullmatch(command(log))


@pytest.mark.exhaustive
def test_plan_accepts_the_command_for_any_setup(alone):
    pick = random.Random(6).choice
    cards = ["GTX 660", "Tesla K80", "GTX 960M", "GTX 1080 Ti", "T4", "A100", "RTX 5090", "sm_89"]
    commands = 0
    for _ in range(60):
        setup = Setup(
            gpus=(identify(pick(cards)),),
            os=pick([None, "linux", "windows", "wsl"]),
            glibc=pick([None, None, "2.17", "2.36"]),
            python=pick([None, "2.7", "3.6", "3.10", "3.14"]),
            tensorflow=pick([None, "1.4", "1.15", "2.4", "2.10", "2.16", "2.21"]),
            keras=pick([None, "2"]),
            driver=pick([None, "340.10", "470.82", "580.95"]),
            front_end=pick([None, "jupyter", "spyder=4.1", "r-keras", "r-keras3", "dotnet"]),
        )
        line = remedy(setup).text.splitlines()[-1]
        if line.startswith("envgen "):
            commands += 1
            assert planned(line)["gpus"][0]["usable"]
    assert commands > 45


def test_repeats_are_folded():
    found = first("Could not locate zlibwapi.dll.\n" * 500)
    assert found.evidence == "Could not locate zlibwapi.dll. [500 times]"
    assert len(first(logs.CUSOLVER * 50).evidence.splitlines()) == 1


@pytest.mark.parametrize("size", [7, 1000, 8191, 9000])
def test_a_message_is_seen_once_wherever_the_pieces_are_cut(size):
    log = ("filler words " * 331 + "\x1b[31mCould not locate \x1b[0m zlibwapi.dll\r\n") * 5
    marks = scan(log[start : start + size] for start in range(0, len(log), size))
    assert sum(marks["zlib"].counts.values()) == 5


@settings(max_examples=60)
@given(st.lists(st.one_of(st.text(), st.sampled_from([log for _, log in logs.EVERY_FAULT]))))
def test_any_mixture_gets_an_answer_in_order(parts):
    findings = diagnose_text("".join(parts))
    order = [["error", "warning", "info"].index(found.severity) for found in findings]
    assert order == sorted(order)
    assert all(found.cause and "\x1b" not in found.evidence for found in findings)
    assert findings


def test_patterns_are_lower_case_and_bounded():
    for pattern in patterns():
        source = re.sub(r"\\.|\[[^\]]*\]|(?<=\()\?P", "", pattern.regex.pattern)
        assert source == source.lower(), pattern
        assert not re.search(r"[*+]|,\}", source), pattern
        # A choice outside brackets would make the required word wrong.
        while "(" in source:
            source = re.sub(r"\([^()]*\)", "", source)
        assert "|" not in source, pattern


def test_no_two_signatures_share_an_id():
    ids = [signature.id for signature in signatures()]
    assert len(ids) == len(set(ids))
