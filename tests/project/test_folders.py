"""A folder's files, merged."""

import json

import pytest

from envgen import InputError, Target
from tests.project.support import added, adopted, one, relaxed, said
from tests.support.project_files import SAMPLES

SETUP = 'setup(name="cells", install_requires=["tensorflow==2.15.0", "pandas"])'


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": '[dependency-groups]\ndev = ["pytest"]\n', "setup.py": SETUP},
        {
            "requirements-gpu.txt": "tensorflow-gpu",
            "requirements.txt": "tensorflow==2.15.0\npandas",
        },
        {"requirements.in": "tensorflow\npandas", "requirements/tf.txt": "tensorflow==2.15.0"},
        {"requirements.txt": "pandas", "requirements-gpu.txt": "tensorflow-gpu==2.15.0"},
        {"requirements.txt": "pandas", "environment.yml": "dependencies: [tensorflow=2.15.0]"},
    ],
)
@pytest.mark.parametrize("gpu", ["T4", "none"])
def test_no_file_is_passed_over(files, gpu):
    adoption = adopted(files, gpu=gpu)
    assert adoption.target == Target(tensorflow="2.15.0", add=["pandas"])
    assert not adoption.relaxed


VARIANTS = {
    "requirements.txt": "six",
    "requirements-gpu.txt": "-r requirements.txt\ntensorflow==2.15.0\ncupy",
    "requirements_cpu.txt": "tensorflow-cpu==2.22.0",
    "requirements-macos.txt": "appscript",
    "requirements-dev.txt": "-r requirements.txt\npytest",
    "docs-requirements.txt": "not a requirement",
    "mkdocs.yml": "site_name: x",
    "Chart.yaml": "apiVersion: v2\ndependencies:\n- name: redis\n",
}


def test_each_machine_takes_its_own_lists():
    assert adopted(VARIANTS).target == Target(tensorflow="2.15.0", add=["six", "cupy"])
    on_cpu = adopted(VARIANTS, gpu="none")
    assert on_cpu.target == Target(tensorflow="2.22.0", add=["six"])
    assert "not taken: --group docs, --group dev, --group gpu and --group macos" in said(on_cpu)


def test_a_list_for_developers_is_a_group():
    adoption = adopted(VARIANTS, gpu="none", groups=["dev"])
    assert added(adoption) == ["six", "pytest"]
    assert "requirements-dev.txt" in map(str, adoption.files)
    assert adopted(VARIANTS, groups=["docs"]).relaxed


def test_lines_about_one_package_become_one():
    files = {
        "requirements.txt": "pandas==2.2.0\nhttpx[http2]>=0.2\nsix==1.16.0\n",
        "setup.py": 'setup(install_requires=["pandas>=2", "httpx[cli]<1", "six<1.10"])',
    }
    adoption = adopted(files)
    assert added(adoption) == ["pandas==2.2.0", "httpx[cli,http2]<1,>=0.2", "six==1.16.0"]
    assert relaxed(adoption) == {"six<1.10": "six==1.16.0"}


def test_a_file_for_another_tensorflow_only_adds_packages():
    needs = ["tensorflow-macos==2.9.2", "numpy==1.22.4", "scipy==1.10", "rich"]
    files = {
        "requirements.txt": "tensorflow~=2.5.0\nnumpy~=1.19.2\nscipy\n",
        "setup.py": f'setup(install_requires={needs}, python_requires="==3.10.5")',
    }
    adoption = adopted(files)
    assert adoption.target == Target(tensorflow="~=2.5.0", add=["numpy~=1.19.2", "scipy", "rich"])
    assert relaxed(adoption) == {"tensorflow-macos==2.9.2": None}


def test_a_setup_py_that_cannot_be_followed_is_a_loss_beside_a_list():
    adoption = adopted({"requirements.txt": "six", "setup.py": "setup(install_requires=needs())"})
    assert added(adoption) == ["six"]
    assert "--add" in adoption.relaxed[0].why


def test_constraints_hold_and_bring_nothing_in():
    files = {"requirements.txt": "-c c.txt\ntensorflow\npandas>=2\nsix==1.16\n"}
    adoption = adopted({**files, "c.txt": "tensorflow==2.15.0\npandas<2.2\nrich<13\nsix<1\n"})
    assert adoption.target == Target(tensorflow="2.15.0", add=["pandas<2.2,>=2", "six==1.16"])
    assert list(map(str, adoption.limits)) == ["rich<13"]
    assert relaxed(adoption) == {"six<1 in c.txt": None}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tensorflow", Target()),
        ("tensorflow-cpu==2.15.*", Target(tensorflow="2.15")),
        ("tensorflow==2.10", Target(tensorflow="==2.10")),
        ("tensorflow>=2.8,<2.11", Target(tensorflow="<2.11,>=2.8")),
        ("keras<3", Target(keras="2")),
        ("keras>=3", Target(keras="3")),
        ("keras>=3.0,<3.4", Target(keras="3", add=["keras<3.4,>=3.0"])),
        ("tf-keras", Target(keras="2")),
        ("tf-keras==2.16.0", Target(keras="2", add=["tf-keras==2.16.0"])),
        ("keras==3.13.2\ntf_keras==2.21.0", Target(keras="3.13.2", add=["tf-keras==2.21.0"])),
        ("nvidia-ml-py\nkeras-tuner", Target(add=["nvidia-ml-py", "keras-tuner"])),
        ("sklearn==0.0\nscikit-learn<2", Target(add=["scikit-learn<2"])),
    ],
)
def test_no_limit_on_tensorflow_or_keras_is_lost(text, expected):
    adoption = one("requirements.txt", text)
    assert (adoption.target, adoption.relaxed) == (expected, ())


def test_one_of_the_builds_that_share_their_files_is_kept():
    text = "opencv-python-headless==4.1\nopencv-contrib-python==4.1\nopencv-python==4.1\n"
    adoption = one("requirements.txt", text)
    assert added(adoption) == ["opencv-contrib-python==4.1"]
    assert len(adoption.relaxed) == 2


def test_another_back_end_reports_the_tensorflow_that_it_loses():
    assert relaxed(one("r.txt", "tensorflow\nsix", backend="jax")) == {"tensorflow": None}


OPTIONAL = """\
[project]
name = "cells"
dependencies = ["six"]
[project.optional-dependencies]
tf = ["tensorflow<2.16"]
Plot_Tools = ["seaborn"]
all = ["cells[plot-tools]", "rich"]
[dependency-groups]
test = ["pytest"]
dev = [{include-group = "test"}, "ruff"]
"""


@pytest.mark.parametrize(
    ("options", "more"),
    [
        ({}, []),
        ({"extras": ["plot_tools"]}, ["seaborn"]),
        ({"extras": ["all"]}, ["seaborn", "rich"]),
        ({"groups": ["dev"]}, ["pytest", "ruff"]),
    ],
)
def test_extras_and_groups(options, more):
    expected = Target(tensorflow="<2.16", add=["six", *more])
    assert one("pyproject.toml", OPTIONAL, **options).target == expected


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"groups": ["tests"]}, "did you mean test?"),
        ({"extras": ["dev"]}, "did you mean --group dev?"),
        ({"extras": ["zz"]}, "it has --extra tf, "),
    ],
)
def test_an_unknown_extra_or_group_is_refused(options, hint):
    with pytest.raises(InputError, match="the project has no") as raised:
        one("pyproject.toml", OPTIONAL, **options)
    assert raised.value.hint.startswith(hint)


LOOSE = '[project]\nname = "cells"\ndependencies = ["tensorflow>=2.18", "tqdm"]\n'


@pytest.mark.parametrize(
    ("name", "text", "lock"),
    [
        ("pyproject.toml", LOOSE, "uv.lock"),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntqdm = "^4"\n', "poetry.lock"),
        ("Pipfile", '[packages]\ntqdm = "*"\n', "Pipfile.lock"),
        ("requirements.txt", "tqdm\n", "pylock.toml"),
        ("environment.yml", "dependencies: [pip: [tqdm]]\n", "conda-lock.yml"),
        ("pixi.toml", '[pypi-dependencies]\ntqdm = "*"\n', "pixi.lock"),
    ],
)
def test_a_lock_supplies_the_versions(name, text, lock):
    expected = Target(tensorflow="2.21.0", add=["tqdm==4.66.0"])
    assert adopted({lock: SAMPLES[lock]}).target == expected
    assert adopted({name: text}).target == expected
    assert adopted({}, name).target == expected


def locked(name, version, more=""):
    return f'[[package]]\nname = "{name}"\nversion = "{version}"\n{more}\n'


def test_a_lock_lists_nothing_of_its_own_and_follows_the_python():
    forks = [("1.26.4", "< '3.10'"), ("2.2.0", ">= '3.10'")]
    lock = SAMPLES["uv.lock"] + locked("six", "1.16.0")
    for version, pythons in forks:
        lock += locked("numpy", version, f'resolution-markers = ["python_full_version {pythons}"]')
    adoption = adopted({"pyproject.toml": LOOSE, "uv.lock": lock})
    assert added(adoption) == ["tqdm==4.66.0"]
    assert adoption.locked == {"six": "1.16.0", "numpy": "2.2.0"}
    assert adoption.pythons[-1] == "3.10"
    assert added(adopted({}, "uv.lock")) == ["tqdm==4.66.0"]


def test_a_stale_lock_gives_way_and_is_reported():
    files = {"pyproject.toml": LOOSE.replace("tqdm", "tqdm>=4.67"), "uv.lock": SAMPLES["uv.lock"]}
    adoption = adopted(files)
    assert added(adoption) == ["tqdm>=4.67"]
    assert relaxed(adoption) == {"tqdm==4.66.0 in uv.lock": None}


BUILT = '[build-system]\nrequires = ["hatchling"]\n'


@pytest.mark.parametrize(
    ("files", "is_package"),
    [
        ({"pyproject.toml": LOOSE + BUILT, "src/cells/__init__.py": ""}, True),
        ({"setup.py": SETUP, "cells.py": ""}, True),
        ({"setup.py": SETUP, "cells.py": "", "requirements.txt": "-e .\ncells"}, True),
        ({"pyproject.toml": LOOSE, "cells/__init__.py": ""}, False),
        ({"pyproject.toml": LOOSE + BUILT, "tests/__init__.py": ""}, False),
        ({"pyproject.toml": f"{LOOSE}{BUILT}[tool.uv]\npackage = false", "cells.py": ""}, False),
        (
            {"pyproject.toml": "[tool.ruff]", "requirements.txt": "six", "cells/__init__.py": ""},
            False,
        ),
    ],
)
def test_a_project_that_is_a_package_becomes_importable(files, is_package):
    own = [text for text in added(adopted(files)) if text.startswith("-e") or "cells" in text]
    assert own == (["-e .. --no-deps"] if is_package else [])


def test_a_list_that_installs_the_project_takes_its_needs_and_extras():
    files = {"requirements/base.txt": "-e .[all]\n", "pyproject.toml": OPTIONAL}
    adoption = adopted(files, "requirements/base.txt")
    assert added(adoption) == ["six", "seaborn", "rich", "-e .. --no-deps"]


def installed(name, version, needs="", **more):
    record = f"env/lib/python3.11/site-packages/{name}-{version}.dist-info"
    about = f"Name: {name}\nVersion: {version}\n" + (f"Requires-Dist: {needs}\n" if needs else "")
    return {f"{record}/{file}": text for file, text in {"METADATA": about, **more}.items()}


@pytest.mark.parametrize("marked", [("tensorflow", "pandas"), (), ("tensorflow", "pandas", "six")])
def test_a_venv_gives_what_was_asked_for(marked):
    files = {"env/pyvenv.cfg": "version = 3.11.9\n"}
    for name, version in {"tensorflow": "2.15.0", "pandas": "2.2.0", "six": "1.16.0"}.items():
        more = {"REQUESTED": ""} if name in marked else {}
        files |= installed(name, version, "six>=1" if name != "six" else "", **more)
    adoption = adopted(files, "env")
    assert adoption.target == Target(python="3.11", tensorflow="2.15.0", add=["pandas==2.2.0"])
    assert adoption.locked == {"six": "1.16.0"}


def test_a_conda_environment_gives_what_its_history_asked_for():
    history = "# update specs: ['python=3.11', \"ffmpeg[version='>=6']\", 'rich']\n"
    commit = {"url": "http://127.0.0.1/ours.git", "vcs_info": {"commit_id": "abc1234"}}
    files = {
        "env/conda-meta/history": history + "# remove specs: ['rich']\n",
        **{
            f"env/conda-meta/{name}-0.json": "{}"
            for name in ("python-3.11.9", "ffmpeg-6.1", "x264-1.0", "rich-13.0")
        },
        **installed("rich", "13.0", INSTALLER="conda", REQUESTED=""),
        **installed("ours", "1.0", REQUESTED="", **{"direct_url.json": json.dumps(commit)}),
    }
    add = ["conda:ffmpeg=6.1", "ours @ git+http://127.0.0.1/ours.git@abc1234"]
    assert adopted(files, "env").target == Target(python="3.11", add=add)
