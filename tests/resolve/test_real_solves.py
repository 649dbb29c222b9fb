"""Solves against the real indexes."""

import json

import pytest

from envgen.base.versions import numbers
from tests.support.running import T1000, contents, envgen, pins

pytestmark = pytest.mark.network


@pytest.fixture(autouse=True)
def patient(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_HTTP_TIMEOUT", "180")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("os", "tensorflow", "cudnn", "numpy"),
    [
        ("linux", "2.22.0", "nvidia-cudnn-cu12", 2),
        ("wsl", "2.22.0", "nvidia-cudnn-cu12", 2),
        ("windows", "2.10.1", "nvidia-cudnn-cu11", 1),
    ],
)
def test_a_quadro_t1000_gets_the_same_bytes_twice(tmp_path, os, tensorflow, cudnn, numpy):
    for folder in ("first", "second"):
        envgen("make", *T1000, "--os", os, "--out", folder)
    assert contents(tmp_path / "first") == contents(tmp_path / "second")
    pinned = pins(tmp_path / "first/requirements.txt")
    assert (pinned["tensorflow"], numbers(pinned["numpy"])[0]) == (tensorflow, numpy)
    assert cudnn in pinned
    envgen("check", "first")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--gpu", "GTX 1080 Ti", "--os", "linux"], {"nvidia-cudnn-cu12": "9.10.2.21"}),
        (["--gpu", "V100", "--os", "CentOS 7"], {"nvidia-cudnn-cu12": "9.3.0.75"}),
        (["--gpu", "T4", "--os", "Ubuntu 18.04"], {"tensorflow": "2.22.0"}),
        (["--gpu", "Apple M2"], {"tensorflow": "2.19.1", "tensorflow-metal": "1.2.0"}),
    ],
)
@pytest.mark.exhaustive
def test_other_machines(tmp_path, arguments, expected):
    envgen("make", *arguments)
    assert expected.items() <= pins(tmp_path / "gpu-env/requirements.txt").items()


@pytest.mark.exhaustive
@pytest.mark.parametrize("version", ["2.19", "2.21", "2.22"])
def test_the_cuda_pins_meet_tensorflows_own_extra(tmp_path, version):
    for folder, added in (("plain", []), ("extra", ["--add", "tensorflow[and-cuda]"])):
        envgen("make", *T1000, "--os", "linux", "--tensorflow", version, "--out", folder, *added)
    assert pins(tmp_path / "plain/requirements.txt") == pins(tmp_path / "extra/requirements.txt")


@pytest.mark.exhaustive
def test_a_real_torch_is_refused_for_its_cudnn():
    error = envgen("make", *T1000, "--os", "linux", "--add", "torch>=2.11", expect=3).err
    assert "another cuDNN" in error


@pytest.mark.exhaustive
def test_an_old_project_gets_cuda_inside_its_environment(tmp_path):
    target = ["--gpu", "GTX 1080 Ti", "--os", "linux", "--python", "3.7"]
    envgen("make", *target, "--tensorflow", "1.14", "--keras", "2.2.4")
    pinned = pins(tmp_path / "gpu-env/requirements.txt")
    assert (pinned["tensorflow-gpu"], pinned["keras"]) == ("1.14.0", "2.2.4")
    conda = (tmp_path / "gpu-env/environment.yml").read_text()
    assert "cudatoolkit=10.0." in conda
    assert "cudnn=7.6." in conda


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--cuda-from", "conda"], ["cudatoolkit=11.2.2", "cudnn=8.1.0.77"]),
        (["--tensorflow", "2.4"], ["cudatoolkit=11.0.3", "cudnn=8.0.5.39"]),
        (["--cuda", "10.1"], ["cudatoolkit=10.1.243", "cudnn=7.6.5.32=cuda10.1"]),
        (["--tensorflow", "1.15"], ["cudatoolkit=10.0.130", "cudnn=7.6.5.32=cuda10.0"]),
    ],
)
@pytest.mark.exhaustive
def test_windows_takes_cuda_from_a_conda_channel(tmp_path, windows_channel, arguments, expected):
    envgen("make", *T1000, "--os", "windows", *arguments, env=windows_channel)
    conda = (tmp_path / "gpu-env/environment.yml").read_text()
    assert [pin for pin in expected if pin not in conda] == []
    assert "nvidia-" not in (tmp_path / "gpu-env/requirements.txt").read_text()


@pytest.mark.exhaustive
def test_three_cards_of_which_two_are_too_old(tmp_path, windows_channel):
    cards = ["--gpu", "Quadro P2000", "--gpu", "Tesla C2050", "--gpu", "Quadro 600"]
    wishes = ["--cuda", "8.0", "--python", "3.5", "--tensorflow", "1.3", "--for", "jupyter"]
    envgen("make", *cards, "--os", "windows", *wishes, env=windows_channel)
    pinned = pins(tmp_path / "gpu-env/requirements.txt")
    assert (pinned["tensorflow-gpu"], pinned["keras"]) == ("1.3.0", "2.0.8")
    assert "tensorflow" not in pinned
    readme, test = ((tmp_path / "gpu-env" / n).read_text() for n in ("README.md", "smoke_test.py"))
    assert "cuda-80-ga2-download-archive" in readme
    for library in ("cudart64_80.dll", "cublas64_80.dll", "cudnn64_6.dll"):
        assert library in readme
        assert json.dumps(library) in test


@pytest.mark.exhaustive
def test_a_freeze_of_2018_moves_no_further_than_tensorflow_and_python_need(tmp_path):
    frozen = "absl-py==0.2.0 astor==0.6.2 numpy==1.14.2 protobuf==3.5.2.post1"
    (tmp_path / "requirements.txt").write_text("\n".join(frozen.split()))
    stack = ["--tensorflow", "1.15", "--python", "3.7"]
    envgen("make", "--gpu", "none", "--os", "linux", *stack, "--from", "requirements.txt")
    nearest = {"absl-py": "0.7.0", "astor": "0.7.0", "numpy": "1.16.0", "protobuf": "3.6.1"}
    assert nearest.items() <= pins(tmp_path / "gpu-env/requirements.txt").items()


@pytest.mark.exhaustive
def test_python_is_not_blamed_for_a_version_that_tensorflow_decides(tmp_path):
    (tmp_path / "requirements.txt").write_text("tensorflow==2.6.0\nwrapt==1.14.1")
    where = ["--gpu", "none", "--os", "linux", "--python", "3.9"]
    (moved,) = envgen("make", *where, "--from", "requirements.txt", "--json").json["relaxed"]
    assert (moved["now"], moved["why"]) == (
        "wrapt==1.12.1",
        "it is the nearest that fits TensorFlow 2.6.0 on Python 3.9",
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "options",
    [
        ["--tensorflow", "2.20"],
        ["--tensorflow", "2.21"],
        ["--tensorflow", "2.22"],
        ["--backend", "jax", "--for", "r-keras3"],
    ],
)
def test_the_latest_packages_hold_no_numpy_that_stops_tensorflows_import(tmp_path, options):
    envgen("make", "--gpu", "none", "--os", "linux", "--python", "3.13", "--latest", *options)
    assert numbers(pins(tmp_path / "gpu-env/requirements.txt")["numpy"])[:2] == (2, 5)
