"""The strict reader, and what a new row can do with no change to the code."""

import json
import random
import re
import tomllib

import pytest

import envgen as api
from envgen.base.data import OVERLAY, MatrixError
from envgen.catalog.load import load_catalog
from envgen.frontends.facts import facts
from envgen.solve.requests import conda_request, pip_request
from tests.support.running import edit, envgen

PLAN = ("plan", "--gpu", "T4", "--os", "linux", "--for", "jupyter")
DOCTOR = ("doctor", "-")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("file", "old", "new", "named", "command"),
    [
        ("tensorflow.toml", "\nptx_newest =", "\nptx_newst =", "'ptx_newst'", PLAN),
        ("tensorflow.toml", "[release.windows]", "[release.windwos]", "'windwos'", PLAN),
        ("tensorflow.toml", 'cudnn = "9.10"\n', "", "'cudnn' is missing", PLAN),
        ("tensorflow.toml", 'metal = "1.2.0"\n', "", "'metal'", PLAN),
        ("tensorflow.toml", "wheels-12.9-9.24", "wheels-12.9-9.99", "wheels-12.9-9.99", PLAN),
        ("tensorflow.toml", '["html5lib"', '["html6lib"', "'html6lib'", PLAN),
        ("tensorflow.toml", 'cuda = "12.5"', 'cuda = "12.7"', "'12.7'", PLAN),
        ("tensorflow.toml", 'cuda = "12.5"', "cuda = 12.5", "cuda: expected text", PLAN),
        ("tensorflow.toml", '"8.9", "9.0"]', '"8.9", "9.9"]', "sass: '9.9'", PLAN),
        ("tensorflow.toml", "[[release]]", "[[release]", "line", PLAN),
        ("runtimes.toml", "pins.cublas", "pins.cubals", "'cubals'", PLAN),
        ("runtimes.toml", "[cudnn.conda]", "[cudnn.mamba]", "'mamba'", PLAN),
        ("runtimes.toml", "windows_version", "window_version", "'window_version'", PLAN),
        ("evidence.json", '"1.10.0-windows', '"1.10.9-windows', "1.10.9-windows", PLAN),
        ("evidence.json", '"solved"', '"sovled"', "'sovled'", PLAN),
        ("cuda.csv", "linux_floor", "linux_flor", "'linux_flor'", PLAN),
        ("cuda.csv", "9.1,390.46,", "9.1,", "9.1,391.29", PLAN),
        ("packages.toml", "otherwise =", "else =", "'else'", PLAN),
        ("platforms.toml", "os_name", "osname", "'osname'", PLAN),
        ("systems.toml", 'rocky = "rhel"', 'rocky = "rehl"', "'rehl'", PLAN),
        ("systems.toml", 'driver = "495"', "", "'driver' is missing", PLAN),
        ("frontends.toml", "needs_tf_keras", "needs_tfkeras", "'needs_tfkeras'", PLAN),
        ("frontends.toml", '{ linux = "2.11.1"', '{ linus = "2.11.1"', "'linus'", PLAN),
        ("architectures.toml", "first_cuda =", "frist_cuda =", "'frist_cuda'", PLAN),
        ("chips.csv", "G80,1.0", "G80,1.9", "'1.9'", PLAN),
        ("gpus.csv", ",G80,", ",G08,", "'G08'", PLAN),
        ("gpu-names.toml", '"Jetson TK1"', '"Jetson TK9"', "'Jetson TK9'", PLAN),
        ("cloud.csv", "GRID K520", "GRID K529", "'GRID K529'", ("gpu", "g4dn.xlarge")),
        ("doctor/faults.toml", 'needs = ["no-d', 'needs = ["on-d', "'on-distribution'", DOCTOR),
        ("doctor/faults.toml", "\nquotes =", "\nqoutes =", "'qoutes'", DOCTOR),
        ("doctor/clues.toml", '"2.16.1" =', '"2.16.9" =', "'2.16.9'", DOCTOR),
        ("doctor/noise.toml", "\nreason =", "\nraeson =", "'raeson'", DOCTOR),
    ],
)
def test_a_fault_in_a_matrix_stops_the_command(matrices, file, old, new, named, command):
    edit(matrices / file, old, new)
    error = envgen(*command, input="ImportError\n", expect=4).err
    assert f"{matrices / file}: " in error
    assert named in error


def test_any_misspelt_key_is_named(matrices, tmp_path, monkeypatch):
    chance = random.Random(10)
    for number in range(40):
        file = chance.choice(["tensorflow.toml", "frontends.toml", "platforms.toml"])
        text = (matrices / file).read_text()
        key = chance.choice(list(re.finditer(r"(?m)^(?!windows|linux)([a-z_]+) =", text)))
        (folder := tmp_path / str(number)).mkdir()
        (folder / file).write_text(f"{text[: key.start()]}x{text[key.start() :]}")
        assert tomllib.loads((folder / file).read_text())
        monkeypatch.setenv(OVERLAY, str(folder))
        with pytest.raises(MatrixError, match=f"{file}: .*'x{key[1]}'"):
            facts()


NEW_ROW = """[[release]]
minor = "2.23"
distribution = "tensorflow"
cuda = "13.0"
cudnn = "9.12"
sass = ["7.5", "8.0", "9.0", "10.0", "12.0"]
ptx = ["12.0"]
keras = [{ package = "keras", version = "3", accepts = ">=3.12,<4" }]
[release.linux]
runtimes = ["wheels-13.0-9.24"]
patches."3.11-3.15" = ["2.23.0"]
"""
NEW_RUNTIME = """[toolkit.wheels."13.0"]
pins = { cuda-runtime = "13.0.1", cublas = "13.1.0", cufft = "12", curand = "10", cusolver = "12" }

[libraries]
"13.0" = { cudart = "13", cublas = "13", cufft = "12", curand = "10", cusolver = "12" }
"""


@pytest.fixture
def with_2_23(matrices):
    edit(matrices / "tensorflow.toml", "[[release]]", f"{NEW_ROW}\n[[release]]")
    edit(matrices / "runtimes.toml", "[libraries]\n", NEW_RUNTIME)
    return matrices


def plan(**keys):
    return api.plan(api.Target(**{"gpu": "T4", "os": "linux", **keys}))[0]


def test_a_release_on_cuda_13_is_a_row(with_2_23):
    chosen = plan(tensorflow="2.23")
    assert (chosen.choice.min_driver, chosen.stack.libraries["cudart"]) == (
        "580.65.06",
        "libcudart.so.13",
    )
    asked = pip_request(chosen, None).requirements
    assert {"nvidia-cublas==13.1.0", "nvidia-cudnn-cu13==9.24.0.43"} <= set(asked)


@pytest.mark.parametrize(
    ("wish", "version"),
    [(None, "2.22.0"), ("2", "2.22.0"), (">=2.20", "2.22.0"), (">2.22", "2.23.0")],
)
def test_a_release_with_no_record_must_be_named(with_2_23, wish, version):
    assert plan(tensorflow=wish).stack.version == version


def test_it_says_why_and_is_not_a_last_resort_either(with_2_23):
    assert "2.23 has not been tried yet (--tensorflow 2.23.0" in plan().reasons[0]
    with pytest.raises(api.NoFitError):
        plan(python="3.15")


def test_its_first_record_makes_it_the_default(with_2_23):
    stack = "2.23.0-linux-wheels-13.0-9.24"
    run = {"stack": stack, "python": "3.13", "keras": "keras", "level": "solved", "date": "2027"}
    edit(with_2_23 / "evidence.json", "[\n", f"[\n{json.dumps(run)},\n")
    assert plan().stack.id == stack


def test_a_new_patch_waits_likewise(matrices):
    edit(matrices / "tensorflow.toml", '["2.22.0"]', '["2.22.1", "2.22.0"]')
    versions = [plan(tensorflow=wish).stack.version for wish in (None, "2.22", "2.22.1")]
    assert versions == ["2.22.0", "2.22.0", "2.22.1"]


def test_arm_is_a_row(matrices):
    table = (
        '[release.linux-arm64]\nruntimes = ["wheels-12.9-9.24"]\npatches."3.13-3.13" = ["2.22.0"]'
    )
    edit(matrices / "tensorflow.toml", "[release.linux]", f"{table}\n[release.linux]")
    chosen = plan(gpu="GH200", os="Ubuntu 22.04 aarch64")
    assert chosen.stack is load_catalog().stack("2.22.0-linux-arm64-wheels-12.9-9.24")
    assert conda_request(chosen, None).platform.conda_subdir == "linux-aarch64"
