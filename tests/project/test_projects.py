"""`--from`: every format's reader, and the fitting of its pins, on a loopback index."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement
from packaging.version import Version

import envgen as api
from envgen import InputError, Target
from envgen.model.conflict import Conflict
from envgen.project.files import project_files
from envgen.project.ranges import from_conda
from envgen.resolve.loosening import Loosening
from tests.project.test_adopt import adopted
from tests.support.indexes import LINUX as LINUX_WHEEL
from tests.support.indexes import WINDOWS as WINDOWS_WHEEL
from tests.support.running import LINUX, WINDOWS, envgen, pins

PYPROJECT = """\
[project]
requires-python = ">=3.9"
dependencies = ["pandas>=2", "pywin32; sys_platform == 'win32'"]
[project.optional-dependencies]
tf = ["tensorflow>=2.4,<2.16"]
docs = ["mkdocs"]
"""
POETRY = """\
[tool.poetry.dependencies]
python = "~3.10"
tensorflow = "2.12.1"
pandas = "^1.3.0"
httpx = {extras = ["http2"], version = "~0.19"}
tomli = {version = "*", python = "<3.11"}
musdb = {version = "^0.4.0", optional = true}
[tool.poetry.group.dev.dependencies]
pytest = "^6"
"""
PIPFILE = """\
[[source]]
url = "http://127.0.0.1:9/simple"
[packages]
seaborn = "*"
tensorflow = ">=2.0"
ours = {git = "http://127.0.0.1:9/ours.git"}
[dev-packages]
black = "*"
[requires]
python_version = "3.7"
"""
SETUP_PY = """\
import setuptools
open("ran", "w")
NEEDS = ["numba", "scipy>=1.4"]
NEEDS += ["tqdm"]
if setuptools.old:
    NEEDS.append("enum34")
setuptools.setup(install_requires=NEEDS + ["six"], extras_require={"tf": ["tensorflow<2.11"]})
"""
SETUP_CFG = "[options]\ninstall_requires =\n    numba\n    tensorflow~=2.9.0  # ours\n"
EXPORT = "# platform: win-64\npython=3.9.16=h62_2\nsix=1.16.0=pyhd_1\ntqdm=4.66.0=pypi_0\n"
FREEZE = "six @ file:///croot/six_1644875935023/work\ntensorflow==2.8.0\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text", "keys", "added"),
    [
        (
            "pyproject.toml",
            PYPROJECT,
            {"tensorflow": "<2.16,>=2.4"},
            ["pandas>=2", 'pywin32; sys_platform == "win32"'],
        ),
        (
            "pyproject.toml",
            POETRY,
            {"python": "3.10", "tensorflow": "2.12.1"},
            ["pandas<2.0.0,>=1.3.0", "httpx[http2]<0.20,>=0.19", 'tomli; python_version < "3.11"'],
        ),
        ("Pipfile", PIPFILE, {"python": "3.7", "tensorflow": ">=2.0"}, ["seaborn"]),
        ("setup.py", SETUP_PY, {"tensorflow": "<2.11"}, ["numba", "scipy>=1.4", "tqdm", "six"]),
        ("setup.cfg", SETUP_CFG, {"tensorflow": "~=2.9.0"}, ["numba"]),
        ("requirements.txt", EXPORT, {"python": "3.9"}, ["conda:six=1.16.0", "tqdm==4.66.0"]),
        ("requirements.txt", FREEZE, {"tensorflow": "2.8.0"}, ["six"]),
        ("list.txt", "Package Version\n------- -------\nsix     1.16.0\n", {}, ["six==1.16.0"]),
        ("env.txt", "dependencies:\n- python='3.10'\n- six\n", {"python": "3.10"}, ["conda:six"]),
    ],
)
def test_each_format_becomes_a_target(alone, name, text, keys, added, encoding):
    assert adopted(alone, name, text, encoding=encoding).target == Target(**keys, add=added)
    assert not (alone / "ran").exists()


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("pyproject.toml", "[project]\n\ndependencies = [six]\n", 3),
        ("pyproject.toml", "[project]\ndependencies = 3\n", 2),
        ("pyproject.toml", '[project]\ndependencies = [\n"six",\n"a b",\n]\n', 4),
        ("pyproject.toml", '[tool.poetry.dependencies]\nsix = "^^1"\n', 2),
        ("Pipfile", "[packages]\nsix = 1\n", 2),
        ("setup.py", "import x\nprint 'old'\n", 2),
        ("setup.py", "import x\nsetup(install_requires=open('r').readlines())\n", 2),
        ("setup.py", "a = b\nb = a\nsetup(install_requires=a)\n", 3),
        ("setup.cfg", "[options]\ninstall_requires = six\nnonsense\n", 3),
        ("requirements.txt", 'six\ntensorflow; os_name ~= "posix"\n', 2),
        ("requirements.txt", 'six\ntqdm; "a" in extras\n', 2),
        ("environment.yml", "dependencies:\n  - six\n  - pip\n    - tqdm\n", 3),
    ],
)
def test_what_cannot_be_read_is_refused_by_line(tmp_path, name, text, line):
    with pytest.raises(InputError, match=rf"{name}:{line}: "):
        adopted(tmp_path, name, text)


@pytest.mark.parametrize("name", ["pyproject.toml", "Pipfile", "setup.py", "setup.cfg"])
def test_the_size_limit_holds_for_every_format(tmp_path, name):
    with pytest.raises(InputError, match="larger than the limit"):
        adopted(tmp_path, name, "#" * 2**21)


def test_a_long_address_is_hidden_before_it_is_cut(tmp_path):
    line = f"ours @ git+https://ada:{'s3cret' * 30}@127.0.0.1/ours.git\nsix\n"
    adoption = adopted(tmp_path, "requirements.txt", line)
    assert "s3cret" not in f"{adoption.report}{adoption.relaxed}"


def test_a_folder_gives_its_best_file(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.black]\n")
    (tmp_path / "mkdocs.yml").write_text("site_name: x\n")
    with pytest.raises(InputError, match="found no list of packages"):
        project_files(tmp_path)
    for name in ("setup.cfg", "requirements.txt", "requirements-dev.txt", "requirements-gpu.txt"):
        (tmp_path / name).write_text(SETUP_CFG if name == "setup.cfg" else "six\n")
    found = [path.name for path in project_files(tmp_path)]
    assert found == ["requirements-gpu.txt", "requirements.txt", "setup.cfg"]


MIXED = """\
tensorflow==2.10.1; sys_platform == "win32" and python_version < "3.11"
tensorflow==2.13.1; python_version < "3.9"
tensorflow==2.18.0; sys_platform == "linux" and python_version >= "3.9"
"""


@pytest.mark.parametrize(
    ("name", "text", "tensorflow", "python"),
    [
        ("r.txt", MIXED, "2.18.0", "3.12"),
        ("r.txt", "tensorflow>=2.10\ntensorflow<2.16\n", "2.15.1", "3.11"),
        ("r.txt", "tensorflow==2.0.0-beta1\n", "2.0.4", "3.7"),
        ("r.txt", "Requirements\ntensorflow==2.6.0\nkeras==2.2.4\n", "2.6.0", "3.9"),
        ("r.txt", "http://127.0.0.1/tensorflow_gpu-2.3.0-cp37-none-any.whl\n", "2.3.0", "3.8"),
        ("e.yml", "dependencies: ['python>=3.8,<3.10', tensorflow]\n", "2.20.0", "3.9"),
        ("e.yml", "dependencies: ['tensorflow 2.10|2.11']\n", "2.11.1", "3.10"),
        ("e.yml", "dependencies: ['tensorflow>=2.8.*,<2.11.*']\n", "2.10.1", "3.10"),
        ("e.yml", "dependencies: [python=3.8, pip: [tensorflow=2.15]]\n", "2.15.1", "3.9"),
    ],
)
def test_tensorflow_and_python_as_the_project_means_them(alone, name, text, tensorflow, python):
    (alone / name).write_text(text)
    (plan,) = api.plan(Target(gpu="T4", os="linux"), from_files=[name])
    assert (plan.stack.version, plan.choice.python) == (tensorflow, python)


def test_tensorflow_1_on_ampere_is_refused_with_the_ways_out(alone):
    (alone / "requirements.txt").write_text("tensorflow-gpu==1.15.0\n")
    error = envgen("plan", "--gpu", "RTX 3090", "--os", "linux", "--from", ".", expect=3).err
    assert "nvidia-tensorflow" in error
    assert "container" in error


@given(st.lists(st.integers(0, 12), min_size=1, max_size=4), st.integers(0, 13))
def test_condas_alternatives_allow_just_those_series(minors, tried):
    specifier = from_conda("|".join(f"2.{minor}" for minor in minors))
    assert specifier.contains(f"2.{tried}.1") == (tried in minors)


@given(st.lists(st.tuples(*[st.integers(1, 9)] * 3), min_size=1, max_size=5))
def test_each_pin_moves_to_the_nearest_version_that_fits_and_no_other_moves(rows):
    allowed = {f"p{n}": range(min(row[1:]), max(row[1:]) + 1) for n, row in enumerate(rows)}
    written = {f"p{n}": row[0] for n, row in enumerate(rows)}

    def attempt(texts, prefer):
        found = {}
        for each in map(Requirement, texts):
            fitting = [str(v) for v in allowed[each.name] if str(v) in each.specifier]
            if not fitting:
                return Conflict("versions", (), (each.name,))
            found[each.name] = (
                prefer[each.name] if prefer.get(each.name) in fitting else fitting[-1]
            )
        return found

    wanted = {name: [Requirement(f"{name}=={version}")] for name, version in written.items()}
    offered = [Version(str(version)) for version in range(1, 10)]
    loosening = Loosening(wanted, lambda _: offered, attempt, float("inf"))
    nearest = {n: min(allowed[n], key=lambda v: abs(v - written[n])) for n in written}
    assert loosening.run() == {name: str(version) for name, version in nearest.items()}
    assert set(loosening.freed) == {name for name in written if nearest[name] != written[name]}


def adopt(alone, text, *options, name="requirements.txt", expect=0):
    (alone / name).write_text(text)
    return envgen("make", *options, "--from", name, "--json", expect=expect)


def relaxed(outcome):
    return {each["was"]: each["now"] for each in json.loads(outcome.out)["relaxed"]}


def test_the_fewest_pins_move_by_the_least_and_are_saved(index, alone, bundle):
    for version in ("1.0", "1.1", "1.2", "1.3", "1.4"):
        index.add("helper", version)
    index.add("tool", "2.0", ["helper>=1.2"])
    index.add("opencv", "3.4.4.19")
    index.add("opencv", "4.0.0")
    index.add("pywinpty", "0.5", platforms=[WINDOWS_WHEEL])
    text = "tool==2.0\nhelper==1.0\nopencv==3.4.4\npywinpty==0.5\ntqdm==4.66.0\nabsent\n"
    outcome = adopt(alone, text, *LINUX)
    assert relaxed(outcome) == {
        "helper==1.0": "helper==1.2",
        "opencv==3.4.4": "opencv==3.4.4.*",
        "pywinpty==0.5": None,
        "absent": None,
    }
    assert "the nearest that fits tool" in outcome.err
    assert "up to date" in envgen("make", "--from", "requirements.txt").out
    (alone / "requirements.txt").unlink()
    (bundle / "envgen-lock.json").unlink()
    (bundle / "envgen.yml").rename(alone / "envgen.yml")
    envgen("make", "--out", ".")
    assert pins(alone / "requirements.txt")["helper"] == "1.2"


def test_a_pin_given_with_add_is_never_loosened(index, alone):
    outcome = adopt(alone, "numpy==1.26.4\ntqdm\n", *WINDOWS, "--add", "numpy==2.2.0", expect=3)
    assert "numpy==2.2.0 does not fit" in outcome.err


def test_a_dump_comes_from_pip_without_its_native_libraries(index, alone, bundle):
    basics = "- openssl=3=h0\n- zlib=1=h0\n- xz=5=h0\n- libpng=1.6=h0\n"
    text = f"dependencies:\n{basics}- python=3.11.2=h0\n- tqdm=4.66.0=py311_0\n"
    outcome = adopt(alone, text, *LINUX, "--strict", name="environment.yml")
    assert "libpng=1.6: left out" in outcome.err
    assert pins(bundle / "requirements.txt")["tqdm"] == "4.66.0"


def test_on_windows_a_pin_that_needs_a_compiler_takes_the_next_wheel(index, alone):
    index.add_source("fast", "1.0")
    for version in ("1.1", "2.0"):
        index.add("fast", version, platforms=[LINUX_WHEEL, WINDOWS_WHEEL])
    assert relaxed(adopt(alone, "fast==1.0\n", *WINDOWS)) == {"fast==1.0": "fast==1.1"}
    assert relaxed(adopt(alone, "fast==1.0\n", *LINUX, "--out", "linux")) == {}


def test_old_pins_date_the_packages_that_have_none(index, alone, bundle):
    index.add("shapes", "1.8", uploaded="2022-10-01T00:00:00Z")
    index.add("shapes", "2.1", uploaded="2025-04-01T00:00:00Z")
    outcome = adopt(alone, "tensorflow==2.10.1\nshapes\n", *WINDOWS)
    assert "taken as of 2022-12" in outcome.err
    assert pins(bundle / "requirements.txt")["shapes"] == "1.8"
    assert 'as-of: "2022-12' in (bundle / "envgen.yml").read_text()
