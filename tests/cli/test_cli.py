import json
import os
import sys

import jsonschema
import pytest
from ruamel.yaml import YAML

from envgen.target.schema import schema_text
from tests.support.running import COMMAND, LINUX, envgen, run
from tests.support.terminal import on_a_terminal

COMMANDS = "make plan init install uninstall check update doctor gpu stacks".split()


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_json_and_fits_80_columns(command):
    text = envgen(command, "--help", env={"COLUMNS": "80"}).out
    assert f"envgen {command}" in text.partition("Examples:")[2]
    assert "--json" in text
    assert "--verbose" in text
    assert max(map(len, text.splitlines())) <= 80


def test_plan_json_has_the_promised_keys():
    (target,) = envgen("plan", *LINUX, "--json").json["targets"]
    strings = "os python keras cuda cudnn cuda_from min_driver evidence".split()
    assert all(isinstance(target[key], str) for key in strings)
    assert target["gpus"] == [{"name": "Quadro T1000", "compute_capability": "7.5", "usable": True}]
    assert target["tensorflow"] == {"distribution": "tensorflow", "version": "2.22.0"}
    assert (bool(target["reasons"]), target["rejected"]) == (True, [])


@pytest.mark.parametrize(
    ("name", "capability", "architecture"),
    [("1050ti 4 GB", "6.1", "Pascal"), ("Apple M1", None, "Apple silicon")],
)
def test_gpu_json(name, capability, architecture):
    (card,) = envgen("gpu", name, "--json").json["gpus"]
    assert (card["compute_capability"], card["architecture"]) == (capability, architecture)


def test_an_error_is_json_too_when_json_was_asked_for():
    outcome = envgen("plan", "--gpu", "Titan X", "--json", expect=2)
    assert outcome.json["error"]["exit_code"] == 2
    assert outcome.err.startswith("error: ")


def test_a_terminal_gets_colour_unless_told_not_to_and_lines_that_fit():
    arguments = (*COMMAND, "plan", "--gpu", "GTX 750 Ti", "--os", "linux")
    assert "\x1b[" in on_a_terminal(*arguments).passing
    plain = on_a_terminal(*arguments, NO_COLOR="1").passing
    assert "\x1b" not in plain
    assert max(map(len, plain.splitlines())) <= 80


def test_a_cp1252_console_survives_any_name(alone):
    error = envgen("check", "実験", env={"PYTHONIOENCODING": "cp1252"}, expect=2).err
    assert "\\u5b9f\\u9a13 is not a bundle" in error


def test_completion_offers_gpu_names():
    env = {"_ENVGEN_COMPLETE": "complete_bash", "COMP_WORDS": "envgen plan --gpu tesla"}
    assert "tesla-T4" in envgen(env={**env, "COMP_CWORD": "3"}).out.splitlines()
    assert envgen("gpu", "tesla-T4").out.startswith("Tesla T4:")


def test_init_asks_again_after_a_bad_answer_and_writes_the_target(alone, bundle):
    answers = "Titan X\nQuadro T1000\nwindows\nr-keras, jupyter\npandas>=2,<3 tqdm\n"
    outcome = envgen("init", input=answers)
    assert "TensorFlow 2.10.1" in outcome.out
    assert YAML(typ="safe").load(bundle / "envgen.yml") == {
        "format": 1,
        "gpu": ["Quadro T1000"],
        "os": "windows",
        "for": ["r-keras", "jupyter"],
        "add": ["pandas>=2,<3", "tqdm"],
    }
    assert "already exists" in envgen("init", input="", expect=2).err


def test_init_without_answers_writes_nothing(alone, bundle):
    envgen("init", input="T4\n", expect=2)
    assert not bundle.exists()


def test_the_schema_accepts_a_team_and_refuses_a_typo():
    schema = json.loads(schema_text(""))
    laptop = {"gpu": "T1000", "os": "windows", "for": ["r-keras"], "python": 3.9, "with-r": False}
    jsonschema.validate({"format": 1, "add": ["tqdm"], "targets": {"laptop": laptop}}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"targets": {"laptop": {"pyhton": "3.9"}}}, schema)


def test_verbose_shows_each_program_and_all_its_output_without_the_password(index, monkeypatch):
    index.login = "ci:hunter2"
    for name in ("PIP_INDEX_URL", "ENVGEN_CONDA_CHANNEL"):
        monkeypatch.setenv(name, os.environ[name].replace("//", "//ci:hunter2@"))
    outcome = envgen("make", *LINUX, "--verbose", "--json")
    for shown in ("pip compile", "rattler_worker.py", "< tensorflow==2.22.0", "| Resolved "):
        assert shown in outcome.err
    assert "hunter2" not in outcome.err
    assert outcome.json["targets"]
    assert "pip compile" in envgen("--verbose", "update", "--dry-run").err


def test_the_result_types_can_be_imported_and_start_up_does_not_load_them():
    code = "import sys, envgen.cli; print('envgen.model.plan' in sys.modules); from envgen import *"
    said = run(sys.executable, "-c", f"{code}; print(Plan.__name__, Made.__name__, Installed.ok)")
    assert said.out.startswith("False\nPlan Made <property")


def test_a_command_with_no_project_and_nothing_to_write_loads_neither_readers_nor_conda_lock():
    code = "import sys, envgen.commands.make, envgen.commands.plan; print(*sys.modules)"
    loaded = set(run(sys.executable, "-c", code).out.split())
    assert "envgen.resolve.request" in loaded
    assert not loaded & {"conda_lock", "envgen.project.inference.survey"}
