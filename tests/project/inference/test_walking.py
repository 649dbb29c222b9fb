import os

import pytest

from envgen.errors import InputError
from envgen.project.inference import walking
from envgen.project.inference.survey import survey
from tests.support.repositories import PLAIN, write


@pytest.mark.parametrize(
    "others",
    [
        {"myenv/pyvenv.cfg": "", "myenv/lib/x.py": ""},
        {"conda/conda-meta/history": "", "conda/bin/x.py": ""},
        {"gpu-env/envgen.yml": "", "gpu-env/smoke_test.py": ""},
        {"submodule/.git": "gitdir: elsewhere", "submodule/x.py": ""},
        {"third_party/x.py": "", "lib/vendor/x.py": "", "build/lib/x.py": ""},
        {".ipynb_checkpoints/x.ipynb": "", "__MACOSX/x.py": "", "._train.py": ""},
    ],
)
def test_environments_and_other_peoples_code_are_passed_over(tmp_path, others):
    assert walking.walk(write(tmp_path, {"train.py": "", **others})).code == ["train.py"]


def test_a_folder_called_data_may_hold_code(tmp_path):
    write(tmp_path, {"data/loader.py": "", "data/a.png": ""})
    assert walking.walk(tmp_path).code == ["data/loader.py"]


def test_data_folders_are_not_listed_to_their_end(tmp_path):
    flat = {f"images/{n}.png": "" for n in range(2500)}
    classes = {f"sets/{c}/{n}.png": "" for c in range(100) for n in range(10)}
    listing = walking.walk(write(tmp_path, {"train.py": "", "tools/x.py": "", **flat, **classes}))
    assert listing.code == ["train.py", "tools/x.py"]
    assert listing.entries < 400


def test_past_the_limit_it_says_how_to_narrow(tmp_path, monkeypatch):
    monkeypatch.setattr(walking, "MAX_SOURCES", 3)
    with pytest.raises(InputError, match="limit of 3 source files") as error:
        walking.walk(write(tmp_path, {f"{n}.py": "" for n in range(4)}))
    assert "--from train.py" in error.value.hint


@pytest.mark.skipif(os.name == "nt", reason="needs links and pipes")
def test_loops_pipes_and_dead_links_are_not_followed(tmp_path):
    write(tmp_path, {"train.py": PLAIN})
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "gone.py").symlink_to(tmp_path / "nowhere")
    (tmp_path / "itself.py").symlink_to(tmp_path / "itself.py")
    os.mkfifo(tmp_path / "pipe.py")
    assert [file.path for file in survey(tmp_path).code] == ["train.py"]


def test_one_unreadable_file_costs_only_itself(tmp_path):
    found = survey(write(tmp_path, {"train.py": PLAIN, "broken.ipynb": '{"cells": ['}))
    assert [file.path for file in found.code] == ["train.py"]
    assert found.unread == {"broken.ipynb": "it is damaged, or is not a notebook"}


def test_a_script_brings_only_what_it_imports(tmp_path):
    files = {
        "train.py": "from lab import nets\nimport helpers\n",
        "helpers.py": "",
        "lab/__init__.py": "",
        "lab/nets.py": "from . import blocks\nfrom .more.ops import f\n",
        "lab/blocks.py": "",
        "lab/more/ops.py": "",
        "lab/unused.py": "",
        "other.py": "",
    }
    found = survey(write(tmp_path, files) / "train.py")
    assert {file.path for file in found.code} == files.keys() - {"lab/unused.py", "other.py"}


def test_what_is_the_projects_own(tmp_path):
    files = {
        "main.py": "import tools, os, imp, yaml, tqdm\nimport tensorflow\n",
        "far/away/tools.py": "",
        "tqdm.py": "",
        "pkg/__init__.py": "",
        "pkg/yaml.py": "import yaml\n",
        "tensorflow/example.py": "",
    }
    outside = {f.path: [i.top for i, _ in f.imports] for f in survey(write(tmp_path, files)).code}
    assert outside["main.py"] == ["yaml", "tensorflow"]
    assert outside["pkg/yaml.py"] == ["yaml"]
