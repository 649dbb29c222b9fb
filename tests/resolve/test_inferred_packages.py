"""Which packages a project's imports become, and which they never do."""

import pytest

import envgen
from tests.support.repositories import PLAIN, added, adoption_of, commit, notebook, write


@pytest.fixture
def packages(tmp_path):
    def of(files, **options):
        adoption = adoption_of(write(tmp_path, files), **options)
        return added(adoption), list(adoption.unknown_imports)

    return of


def test_well_known_imports_and_the_rest(packages):
    code = """import os, cv2, numpy, helpers, mystery
from PIL import Image
from google.colab import drive
from google.protobuf import text_format
try:
    import seaborn
except ImportError:
    pass
def load():
    import mne
"""
    found = packages({"train.py": PLAIN + code, "lib/helpers.py": "import yaml"})
    assert found == (["mne", "opencv-python", "pillow", "pyyaml"], ["google.colab", "mystery"])


def test_a_list_comes_first_and_gets_what_it_forgot(packages):
    files = {
        "train.py": "import cv2, pandas, tqdm, rare",
        "tests/test_it.py": "import pytest",
        "requirements.txt": "opencv-python-headless\npandas==1.5.3\npython-rare",
    }
    assert packages(files) == (
        ["opencv-python-headless", "pandas==1.5.3", "python-rare", "tqdm"],
        [],
    )


def test_a_readme_names_what_the_code_imports(packages):
    readme = "```\npip install rare==1.2 mine unrelated\n```\n\nNeeds matplotlib 3.9"
    files = {
        "train.py": "import rare, matplotlib, mine",
        "mine/__init__.py": "",
        "README.md": readme,
    }
    assert packages(files) == (["matplotlib==3.9.*", "rare==1.2"], [])


def test_a_notebooks_own_commands_are_all_taken(packages):
    book = notebook("!pip install -q rare==1.2 unimported tensorflow pip", "import rare")
    assert packages({"a.ipynb": book}) == (["rare==1.2", "unimported"], [])


def test_a_package_from_git_is_never_exchanged_for_its_namesake(packages):
    book = notebook("!pip install git+https://example.org/lab/seaborn.git", "import seaborn")
    assert packages({"a.ipynb": book})[0] == ["seaborn @ git+https://example.org/lab/seaborn.git"]


def test_what_a_call_needs_and_nothing_imports(packages):
    code = PLAIN + "tf.keras.utils.plot_model(layer)"
    assert packages({"train.py": code})[0] == ["conda:graphviz", "pydot"]


def test_a_stray_file_brings_no_second_framework(packages):
    files = {"train.py": PLAIN, "a.py": PLAIN, "b.py": PLAIN, "compare.py": "import torch"}
    assert packages(files) == ([], ["torch"])


def test_a_whole_computers_list_is_cut_to_the_imports(tmp_path):
    listed = "apturl==0.5.2 ufw==0.35 Orange3==3.13.0 pandas==0.23.0 tensorflow-gpu==1.12.0"
    files = {"main.py": PLAIN + "import pandas", "requirements.txt": listed.replace(" ", "\n")}
    write(tmp_path, files)
    assert added(adoption_of(tmp_path, gpu="GTX 1080")) == ["pandas==0.23.0"]
    on_the_cpu = adoption_of(tmp_path)
    assert (on_the_cpu.keys.tensorflow, added(on_the_cpu)) == ("1.15", ["pandas"])
    assert on_the_cpu.relaxed[0].was == "tensorflow 1.12.0"


def test_rs_packages_are_locked_with_r(packages):
    files = {"DESCRIPTION": "Package: x\nImports: keras, stats, RColorBrewer, purrr"}
    assert packages(files)[0] == []
    assert packages(files, with_r=True)[0] == ["conda:r-purrr", "conda:r-rcolorbrewer"]


def test_only_a_package_that_is_shown_to_be_the_one_is_installed(index, alone):
    offers = {
        "utils": {"utils.py": "def load(): ..."},
        "data_utils": {"data_utils.py": "def load(): ..."},
        "wavelets": {"wavelets/__init__.py": "from .core import *", "wavelets/core.py": "load = 1"},
        "namesake": {"namesake.py": "def other(): ..."},
        "latecomer": {"latecomer.py": "def load(): ..."},
        "cloned": {"cloned.py": "def load(): ..."},
    }
    for name, files in offers.items():
        day = "2026-12-20" if name == "latecomer" else "2020-01-01"
        index.add(name, "1.0", files=files, uploaded=f"{day}T00:00:00Z")
    index.add("elsewhere", "1.0", platforms=["win_amd64"], files={"elsewhere.py": "load = 1"})
    offers["elsewhere"] = {}
    index.add("unused", "1.0", files={"unused.py": ""})
    code = "".join(f"from {name} import load\n" for name in offers) + "import unused, nowhere\n"
    readme = "`git clone https://example.org/lab/cloned.git`"
    project = commit(alone / "project", "2026-12-10", {"train.py": code, "README.md": readme})

    target = envgen.Target(gpu="Quadro T1000", os="linux")
    made = envgen.make(target, from_files=[project]).to_json()

    assert [each["value"] for each in made["inferred"] if each["subject"] == "Package"] == [
        "wavelets"
    ]
    unknown = ["cloned", "data_utils", "elsewhere", "latecomer", "namesake", "nowhere"]
    unknown += ["unused", "utils"]
    assert made["unknown_imports"] == unknown
    locked = (alone / "gpu-env/requirements.txt").read_text()
    assert "wavelets==1.0" in locked and "utils" not in locked
    assert "wavelets" in (alone / "gpu-env/envgen.yml").read_text()
    assert not [path for path in index.requests if "utils" in path]


def test_plan_asks_no_index(index, alone):
    project = write(alone / "project", {"train.py": PLAIN + "from wavelets import load"})
    envgen.plan(envgen.Target(gpu="none", os="linux"), from_files=[project])
    assert index.requests == []
