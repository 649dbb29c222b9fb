import os
import shutil
import sys

import pytest
from hypothesis import settings

import envgen as api
from envgen.base.data import MATRICES, OVERLAY
from envgen.environment import testing
from scripts import standin
from tests.support.indexes import Index, conda_record, stock, write_channel
from tests.support.launcher import FROZEN

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

os.environ[OVERLAY] = str(FROZEN)

# These start first, so that no core is idle at the end. The last finds the first's downloads.
LONGEST = (
    "test_installed_envgen",
    "test_installs",
    "test_living",
    "test_tensorflow1",
    "test_docs",
    "test_nothing_lost",
    "test_environments",
    "test_newest_stack",
)


def pytest_collection_modifyitems(items):
    place = {name: number for number, name in enumerate(LONGEST)}
    items.sort(key=lambda item: place.get(item.path.stem, len(place)))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Rules are tested on a frozen catalogue. Real runs get the one that users do."""
    live = any(item.get_closest_marker(name) for name in ("live", "network", "install", "slow"))
    os.environ[OVERLAY] = "" if live else str(FROZEN)


@pytest.fixture
def alone(tmp_path, monkeypatch):
    """A working folder and a home with no settings, caches or environments."""
    for name in list(os.environ):
        is_setting = name.startswith(("PIP_", "UV_", "CONDA", "MAMBA", "XDG_", "ENVGEN_"))
        if (is_setting and name != OVERLAY) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for folder in ("home", "work"):
        (tmp_path / folder).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def index(alone, monkeypatch):
    """Both solvers read a loopback index."""
    served = stock(Index())
    monkeypatch.setenv("PIP_INDEX_URL", f"{served.url}/simple")
    monkeypatch.setenv("ENVGEN_CONDA_CHANNEL", f"{served.url}/conda-forge")
    yield served
    served.close()


@pytest.fixture
def private():
    served = Index()
    yield served
    served.close()


@pytest.fixture
def bundle(alone):
    return alone / "gpu-env"


@pytest.fixture
def matrices(tmp_path, monkeypatch):
    """The frozen catalogue, in a copy that a test may edit before it first runs envgen."""
    folder = shutil.copytree(MATRICES, tmp_path / "matrices")
    shutil.copytree(FROZEN, folder, dirs_exist_ok=True)
    monkeypatch.setenv(OVERLAY, str(folder))
    return folder


@pytest.fixture
def windows_channel(tmp_path):
    """Stands in for conda-forge's win-64 CUDA packages, with the constraints that they carry."""
    toolkits = {"10.0.130": "10.0", "10.1.243": "10.1", "11.0.3": "11", "11.2.2": "11"}
    cudnns = [("7.6.5.32", "10.0"), ("7.6.5.32", "10.1"), ("8.0.5.39", "11.0"), ("8.1.0.77", "11")]
    records = [
        *(conda_record("python", v) for v in ("3.5.5", "3.7.12", "3.8.20", "3.10.14")),
        conda_record("pip", "20.3.4", ["python"]),
        *(
            conda_record("cudatoolkit", v, constrains=[f"__cuda >={c}"])
            for v, c in toolkits.items()
        ),
        *(conda_record("cudnn", v, [f"cudatoolkit {c}.*"], f"cuda{c}") for v, c in cudnns),
    ]
    return {"ENVGEN_CONDA_CHANNEL": write_channel(tmp_path / "channel", {"win-64": records})}


@pytest.fixture
def made(index, bundle):
    """A bundle that installs in a venv of this Python. Its TensorFlow is empty."""
    python = "{}.{}".format(*sys.version_info)
    if python not in ("3.11", "3.12", "3.13"):
        pytest.skip("the venv is made on this Python, which the stack does not have")
    index.add("six", "1.16.0", files={"six.py": "__version__ = '1.16.0'", "more/six.py": ""})
    api.make(api.Target(gpu="Quadro T1000", os="linux", python=python))
    index.requests.clear()
    return bundle


@pytest.fixture
def smoke(stocked, monkeypatch):
    """Stands in for the smoke test, in this process."""
    report = {"ok": True, "stages": [], "summary": "", "options": []}

    def pretend(folder, prefix, *options, **_):
        report["options"].append(options)
        return dict(report)

    monkeypatch.setattr(testing, "run_smoke_test", pretend)
    monkeypatch.setattr(testing, "diagnose_smoke_report", lambda *_: [])
    return report


@pytest.fixture
def stocked(made, index):
    for name, version, needs in [
        ("plot", "1.0", ["ink"]),
        ("plot", "2.0", ["ink"]),
        ("ink", "1.0", []),
    ]:
        index.add(name, version, needs, files={f"{name}/__init__.py": f"V = {version!r}"})
    index.add("pen", "1.0", files={"pen.py": ""})
    index.add("mine", "1.0", ["ink"], files={"mine.py": "V = 'mine'"})
    index.add("clobber", "1.0", files={"plot/__init__.py": "V = 'another package'"})


@pytest.fixture(scope="session")
def compiler():
    if sys.platform != "linux" or not shutil.which("gcc"):
        pytest.skip("needs Linux and gcc")


@pytest.fixture(scope="session")
def driver(compiler, tmp_path_factory):
    return standin.build(tmp_path_factory.mktemp("driver"))
