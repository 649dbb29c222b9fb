"""`envgen install` on a Windows Python under Wine, with Windows' own rattler and uv."""

import io
import time
import urllib.request
import zipfile

import pytest

from envgen.base.network import read_network
from envgen.bundle.runtime import hook_wheel
from envgen.catalog.platforms import platform_of
from envgen.solve.conda import CondaRequest, install_conda, solve_conda
from scripts.wine import windows_path, windows_target
from tests.support.indexes import Index, stock
from tests.support.running import WINDOWS, contents, envgen

pytestmark = pytest.mark.slow

INSTALL = ("install", "--allow-cpu", "--json")


@pytest.fixture(scope="module")
def channel(real_bundle, work):
    """The lock's conda packages in a folder. rattler cannot check certificates under Wine."""
    network = read_network()
    source = (
        network.channel
        or solve_conda(CondaRequest(platform_of("windows"), ("vc",)), network).channel
    )
    for package in windows_target(real_bundle).lock.conda:
        copy = work / "channel" / package.subdir / package.file
        copy.parent.mkdir(parents=True, exist_ok=True)
        urllib.request.urlretrieve(f"{source.rstrip('/')}/{package.subdir}/{package.file}", copy)
    return "file:///" + windows_path(work / "channel").replace("\\", "/")


@pytest.fixture
def ready(laptop, channel):
    """A bundle with the real Python and an empty TensorFlow, so its smoke test fails."""
    index = stock(Index())
    settings = {"UV_DEFAULT_INDEX": f"{index.url}/simple"}
    envgen("make", *WINDOWS, "--out", laptop.project / "gpu-env", env=settings)
    laptop.variables |= {**settings, "ENVGEN_CONDA_CHANNEL": channel}
    yield laptop
    index.close()


@pytest.fixture
def existing(laptop):
    laptop.put(".conda/envs/tf-gpu/conda-meta/history", "mine")
    return laptop.home / ".conda/envs/tf-gpu"


def is_intact(prefix):
    alone = list(prefix.parent.iterdir()) == [prefix]
    return alone and contents(prefix) == {"conda-meta/history": b"mine"}


def passed(report):
    return [stage["name"] for stage in report["stages"] if stage["status"] == "passed"]


def test_it_installs_where_conda_looks_and_uninstalls(ready):
    report = ready.envgen(*INSTALL, expect=1).json
    prefix, listed = ready.home / ".conda/envs/tf-gpu", ready.home / ".conda/environments.txt"
    assert passed(report) == ["interpreter", "versions", "hook"], report
    assert report["python"] == windows_path(prefix / "python.exe")
    assert listed.read_text("utf-8").splitlines() == [windows_path(prefix)]
    ready.envgen("check", "--prefix", prefix)
    ready.envgen("uninstall")
    assert (list(prefix.parent.iterdir()), listed.read_text()) == ([], "")


def test_it_makes_a_venv_on_a_python_that_it_fetches(ready):
    report = ready.envgen(*INSTALL, "--venv", expect=1).json
    prefix = ready.home / ".virtualenvs/tf-gpu"
    assert passed(report) == ["interpreter", "versions", "hook"], report
    assert report["python"] == windows_path(prefix / "Scripts/python.exe")
    ready.envgen("check", "--prefix", prefix)


def test_the_old_environment_comes_back_when_the_new_one_fails(ready, existing):
    assert ready.envgen(*INSTALL, "--force", expect=1).json["restored"]
    assert is_intact(existing)


def test_read_only_files_do_not_keep_an_old_environment_from_going(laptop, existing):
    code = """
from pathlib import Path
from envgen.environment.replacement import replacing
from envgen.report import Reporter
prefix = Path(sys.argv[1])
(prefix / "conda-meta/history").chmod(0o444)
with replacing(prefix, Reporter()):
    pass
"""
    laptop.put(".conda/envs/tf-gpu/results.csv", "mine")
    laptop.run(code, existing)
    assert list(existing.parent.rglob("*")) == [existing, existing / "results.csv"]


def test_the_real_bundle_installs_and_trains_on_the_cpu(laptop, real_bundle, channel):
    settings = {"ENVGEN_CONDA_CHANNEL": channel, "UV_DEFAULT_INDEX": read_network().index}
    report = laptop.envgen(*INSTALL, real_bundle, env=settings).json
    assert (report["ok"], report["trained_on"]) == (True, "cpu")
    assert {"libraries", "train", "xla", "save"} <= set(passed(report))


def test_python_3_7_has_ssl_and_sqlite_with_nothing_activated(wine, work):
    environment, network, windows = work / "python 3.7", read_network(), platform_of("windows")
    layer = solve_conda(CondaRequest(windows, ("python 3.7.*",)), network)
    install_conda(layer.packages, windows, environment, network, link_scripts=False)
    command = (environment / "python.exe", "-c", "import ssl, sqlite3")
    assert not wine.run(command).ok
    wheel = hook_wheel({"platform": "windows"})[2]
    zipfile.ZipFile(io.BytesIO(wheel)).extractall(environment / "Lib/site-packages")
    assert wine.run(command).ok


def test_a_child_dies_with_envgen(laptop, work):
    code = """
import os, threading, time
from pathlib import Path
from envgen.base import locks, process
late = "import sys, time; open(sys.argv[1], 'w'); time.sleep(5); open(sys.argv[1], 'w').write('on')"
def die():
    while not os.path.exists(sys.argv[1]):
        time.sleep(0.1)
    os._exit(0)
threading.Thread(target=die).start()
with locks.exclusive(Path(sys.argv[1] + "-prefix"), 1):
    process.run([sys.executable, "-c", late, sys.argv[1]])
"""
    laptop.run(code, work / "written")
    time.sleep(8)
    assert (work / "written").read_text() == ""


def test_a_pack_made_on_linux_installs_with_no_index(laptop, real_bundle):
    envgen("pack", real_bundle, "--to", laptop.project / "lab.pack")
    nowhere = {"UV_DEFAULT_INDEX": "file:///Z:/none", "ENVGEN_CONDA_CHANNEL": "file:///Z:/none"}
    report = laptop.envgen(*INSTALL, "lab.pack", env=nowhere).json
    assert {"versions", "libraries", "train", "save"} <= set(passed(report))


def test_run_passes_arguments_and_status(ready):
    ready.envgen(*INSTALL, expect=1)
    code = "import sys; print(ascii(sys.argv[1:]), 'tf-gpu' in sys.prefix); sys.exit(7)"
    outcome = ready.envgen("run", "python", "-c", code, "a b", "--json", "é", expect=7)
    assert outcome.out.strip() == r"['a b', '--json', '\xe9'] True"


def test_sync_changes_nothing_while_a_file_is_held_open(ready):
    ready.envgen(*INSTALL, expect=1)
    site = ready.home / ".conda/envs/tf-gpu/Lib/site-packages"
    (record,) = site.glob("numpy-*.dist-info")
    (record / "WHEEL").unlink()
    before = contents(site)
    holding = f"held = open({windows_path(record / 'METADATA')!a})"
    refusal = ready.envgen("sync", "--allow-cpu", first=holding, expect=4).err
    assert "close R, RStudio, Spyder" in refusal
    assert contents(site) == before
