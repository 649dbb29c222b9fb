"""The front ends of the Windows bundle. Wine has no R, and is not real Windows."""

import json
import shutil

import pytest

from scripts import standin
from scripts import wine as wine_tools
from tests.frontends.desk import stages
from tests.support.running import T1000, envgen

pytestmark = pytest.mark.slow
FRONT_ENDS = ("--python", "3.9", "--for", "r-keras", "--for", "spyder=4.1.5", "--for", "jupyter")


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wine")
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="module")
def wine(work):
    with wine_tools.started(work / "prefix") as running:
        running.allow_rust_programs()
        yield running


@pytest.fixture(scope="module")
def places(work, wine):
    bundle, prefix = work / "José's project" / "gpu-env", work / "José Müller" / "r-tensorflow"
    envgen("make", *T1000, "--os", "windows", *FRONT_ENDS, "--out", bundle)
    wine_tools.install_bundle(bundle, prefix)
    (bundle.parent / ".Renviron").write_bytes(b"MINE=caf\xe9\r\n")
    connected = wine.run([prefix / "python.exe", bundle / "connect.py"])
    assert connected.ok, connected.stderr
    return bundle, prefix


def test_spyder_and_jupyter_train(wine, places):
    report = wine.smoke_test(*places, "--allow-cpu")
    assert report["ok"], json.dumps(report["stages"], indent=1)
    for name in ("spyder", "jupyter"):
        assert stages(report)[name]["detail"].endswith("computes on the CPU")
    assert "NOT TESTED: r-keras: found no R" in report["summary"]


def test_they_list_the_standin_gpu(work, wine, places):
    driver = standin.build(work / "driver", windows=True)
    seen = stages(wine.smoke_test(*places, "--list-only", path=[driver]))
    for name in ("spyder", "jupyter"):
        assert seen[name]["detail"].endswith("lists 1 GPU")


def test_the_renviron_leads_reticulate_to_this_python(work, wine, places):
    """The batch file has the two commands that reticulate runs on Windows."""
    content = (places[0].parent / ".Renviron").read_bytes()
    assert content.startswith(b"MINE=caf\xe9\r\n")
    assert content.count(b"\n") == content.count(b"\r\n")
    lines = content.partition(b"\n")[2].decode("ascii").splitlines()
    values = dict(line.replace('"', "").split("=") for line in lines if "=" in line)
    assert "\\" not in "".join(values.values())
    root = values["RETICULATE_PYTHON"].removesuffix("/python.exe").replace("/", "\\")
    conda = values["RETICULATE_CONDA"].replace("/", "\\")
    activate = conda.replace("micromamba.bat", "activate.bat")
    ask = '"python" -c "import sys, envgen_hook; print(sys.version_info[:2])"'
    (work / "ask.bat").write_text(f'@echo off\nCALL "{activate}" "{root}"\n{ask}\n')
    assert wine.run(["cmd", "/c", work / "ask.bat"]).stdout.strip() == "(3, 9)"
    (record,) = places[1].glob("conda-meta/micromamba-*.json")
    assert record.name.split("-")[1] in wine.run(["cmd", "/c", conda, "--version"]).stdout


def test_undoing(wine, places):
    bundle, prefix = places
    kernels = "drive_c/users/*/AppData/Roaming/jupyter/kernels/*"
    assert [path.name for path in wine.prefix.glob(kernels)] == ["r-tensorflow"]
    assert wine.run([prefix / "python.exe", bundle / "connect.py", "--undo"]).ok
    assert (bundle.parent / ".Renviron").read_bytes() == b"MINE=caf\xe9\r\n"
    assert list(wine.prefix.glob(kernels)) == []
