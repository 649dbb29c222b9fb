"""Each format's reader, by what envgen.yml gets from one file."""

import time
from pathlib import Path

import pytest

import envgen as api
from envgen import InputError, Target
from tests.project.support import added, adopted, one, relaxed, said
from tests.support.project_files import SAMPLES, write

SAVED_AS = {
    "plain": str.encode,
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no last line end": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_gives_the_same_target_however_it_is_saved(name, saved_as):
    adoption = one(name, SAVED_AS[saved_as](SAMPLES[name]))
    assert adoption.target == Target(tensorflow="2.21.0", add=["tqdm==4.66.0"])
    assert not adoption.relaxed


REQUIREMENTS = """\
Requirements:
tensorflow[and-cuda]==2.15.0 -f http://127.0.0.1/links
Keras~=2.15.0
nvidia-cudnn-cu12==8.9.4.25
pandas>=2 \\
    --hash=sha256:00  # tables
scipy==1.11.0 --config-settings=a=b
numba --no-binary numba
pywin32; sys_platform == "win32"
tensorflow-macos==2.9; sys_platform == "darwin"
--prefer-binary
"""


def test_requirements():
    adoption = one("requirements.txt", REQUIREMENTS)
    kept = ["pandas>=2", "scipy==1.11.0", "numba", 'pywin32; sys_platform == "win32"']
    assert adoption.target == Target(tensorflow="2.15.0", keras="2.15", add=kept)
    assert [each.origin for each in adoption.dependencies][:2] == [
        "requirements.txt:5",
        "requirements.txt:7",
    ]
    for word in ("Requirements:", "nvidia-cudnn-cu12", "--prefer-binary"):
        assert word in said(adoption)
    assert not adoption.relaxed


PIP_LIST = "Package Version\n------- -------\nsix     1.16.0\n"
MICROMAMBA = """\
List of packages in environment: "/envs/cells"

  Name    Version  Build       Channel
────────────────────────────────────────
  python  3.11.9   h0_cpython  conda-forge
  six     1.16.0   pyhd_1      conda-forge
"""
EXPLICIT = "@EXPLICIT\nhttp://127.0.0.1/conda-forge/noarch/six-1.16.0-pyhd_1.conda#00\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{PIP_LIST}\n[notice] A new release of pip is available: 23.0 -> 24.0\n", "six==1.16.0"),
        (f"WARNING: Ignoring invalid distribution -umpy\n{PIP_LIST}", "six==1.16.0"),
        (f"(cells) C:\\work> pip list\n{PIP_LIST}", "six==1.16.0"),
        (MICROMAMBA, "conda:six=1.16.0"),
        (EXPLICIT, "conda:six=1.16.0"),
        ("python=3.9.16=h62_2\nsix=1.16.0=pyhd_1\n", "conda:six=1.16.0"),
        ("dependencies:\n- six\n", "conda:six"),
        ("six @ file:///croot/six_1644875935023/work\n", "six"),
        ("six @ file:///C:/ci/six_1644875935023/work\n", "six"),
    ],
)
def test_lists_as_the_tools_print_them(text, expected):
    assert added(one("list.txt", text)) == [expected]


ENVIRONMENT = """\
name: cells
channels: [defaults, conda-forge]
dependencies:
  - python=3.9.13=h12debd9_1
  - conda-forge::cudnn 8.1.*
  - scipy >=1.9, <=1.11
  - anaconda::pandas=1.5.3=py39_0
  - numba[version=">=0.5,<0.6",build=py*]
  - tensorflow=2.10  # [win]
  - tensorflow=2.15  # [linux or osx]
  - sel(win): pywin32
  - sel(unix): ffmpeg
  - six  # [optional]
  - pip:
      - tqdm  # [not win]
      - -r more.txt
prefix: /home/ada/envs/cells
"""


@pytest.mark.parametrize(
    ("os", "tensorflow", "own"),
    [("linux", "2.15", ["conda:ffmpeg", "tqdm"]), ("windows", "2.10", ["conda:pywin32"])],
)
def test_a_conda_environment_with_selectors(os, tensorflow, own):
    files = {"environment.yml": ENVIRONMENT, "more.txt": "rich\n-r more.txt\n"}
    adoption = adopted(files, "environment.yml", os=os)
    assert adoption.keys == Target(name="cells", python="3.9", tensorflow=tensorflow)
    shared = ["conda:scipy>=1.9,<=1.11", "conda:pandas=1.5.3", "conda:numba>=0.5,<0.6", "conda:six"]
    assert sorted(added(adoption)) == sorted([*shared, *own, "rich"])
    assert not adoption.relaxed


def test_a_private_channels_package_is_not_taken_from_conda_forge():
    adoption = one("environment.yml", "channels: [lab]\ndependencies: [lab::toolz, six]\n")
    assert added(adoption) == ["conda:six"]
    assert relaxed(adoption) == {"the channel lab": None, "toolz": None}


POETRY = """\
[tool.poetry.dependencies]
python = "~3.10"
tensorflow = {version = "2.12.1", python = ">=3.10.1"}
pandas = "^1.3.0"
httpx = {extras = ["http2"], version = "~0.19"}
tomli = {version = "*", python = "<3.11"}
scipy = "~1.8 || ~1.10"
musdb = {version = "^0.4.0", optional = true}
[tool.poetry.extras]
music = ["musdb"]
[tool.poetry.group.dev.dependencies]
pytest = "^6"
"""


def test_poetry():
    adoption = one("pyproject.toml", POETRY, extras=["music"])
    assert adoption.keys == Target(python="3.10", tensorflow="2.12.1")
    assert added(adoption) == [
        "pandas<2.0.0,>=1.3.0",
        "httpx[http2]<0.20,>=0.19",
        'tomli; python_version < "3.11"',
        "scipy!=1.9.*,<1.11,>=1.8",
        "musdb<0.5.0,>=0.4.0",
    ]


PIXI = """\
[workspace]
channels = ["conda-forge"]
[dependencies]
python = "3.11.*"
pandas = ">=2.1,<3"
ffmpeg = "6.*"
[target.win-64.dependencies]
ffmpeg = "5.*"
[target.unix.pypi-dependencies]
rich = { version = ">=13", extras = ["jupyter"] }
[feature.gpu.pypi-dependencies]
tensorflow = "==2.17.*"
[feature.test.dependencies]
pytest = "*"
[environments]
default = ["gpu"]
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [("pixi.toml", PIXI), ("pyproject.toml", PIXI.replace("\n[", "\n[tool.pixi."))],
)
def test_pixi(name, text):
    adoption = one(name, text.replace("[workspace]", "[tool.pixi.workspace]", name != "pixi.toml"))
    add = ["conda:pandas>=2.1,<3", "conda:ffmpeg=6.*", "rich[jupyter]>=13"]
    assert adoption.target == Target(python="3.11", tensorflow="2.17", add=add)
    assert "--group test" in said(adoption)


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
        ("r.txt", "tensorflow==2.6.0\nkeras==2.2.4\n", "2.6.0", "3.9"),
        ("r.txt", "http://127.0.0.1/tensorflow_gpu-2.3.0-cp37-none-any.whl\n", "2.3.0", "3.8"),
        ("e.yml", "dependencies: ['python>=3.8,<3.10', tensorflow]\n", "2.20.0", "3.9"),
        ("e.yml", "dependencies: ['tensorflow 2.10|2.11']\n", "2.11.1", "3.10"),
        ("e.yml", "dependencies: ['tensorflow>=2.8.*,<2.11.*']\n", "2.10.1", "3.10"),
        (
            "e.yml",
            "dependencies:\n- tensorflow[version='>=2.10,<2.13',build=cuda*]",
            "2.12.1",
            "3.11",
        ),
        ("e.yml", "dependencies: [python=3.8, pip: [tensorflow=2.15]]\n", "2.15.1", "3.9"),
    ],
)
def test_tensorflow_and_python_as_the_project_means_them(name, text, tensorflow, python):
    write(Path(), {name: text})
    (plan,) = api.plan(Target(gpu="T4", os="linux"), from_files=[name])
    assert (plan.stack.version, plan.choice.python) == (tensorflow, python)


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("requirements.txt", "six\npandas 2.2\n", 2),
        ("requirements.txt", "six\npandas=2.2\n", 2),
        ("requirements.txt", "six\n-r absent.txt\n", 2),
        ("requirements.txt", "six\n$(id)\n", 2),
        ("requirements.txt", 'six\ntensorflow; os_name ~= "posix"\n', 2),
        ("requirements.txt", 'six\ntqdm; "a" in extras\n', 2),
        ("pyproject.toml", "[project]\n\ndependencies = [six]\n", 3),
        ("pyproject.toml", "[project]\ndependencies = 3\n", 2),
        ("pyproject.toml", '[project]\ndependencies = [\n"six",\n"a b",\n]\n', 4),
        ("pyproject.toml", '[tool.poetry.dependencies]\nsix = "^^1"\n', 2),
        ("Pipfile", "[packages]\nsix = 1\n", 2),
        ("Pipfile", '[packages]\nsix = {index = "lab"}\n', 2),
        ("Pipfile.lock", '{\n"default": {,}}', 2),
        ("setup.py", "import x\nprint 'old'\n", 2),
        ("setup.py", "import x\nsetup(install_requires=open('r').readlines())\n", 2),
        ("setup.cfg", "[options]\ninstall_requires = six\nnonsense\n", 3),
        ("environment.yml", "dependencies:\n  - six\n  - pip\n    - tqdm\n", 3),
        ("environment.yml", "dependencies:\n  - six\n  - a;b\n", 3),
    ],
)
def test_what_cannot_be_read_is_refused_by_line(name, text, line):
    with pytest.raises(InputError, match=rf"{name}:{line}: "):
        one(name, text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Cargo.toml", '[package]\nname = "x"\n[dependencies]\nserde = "1"\n'),
        ("package.json", "{}"),
        ("Gemfile.lock", "GEM\nrake\n"),
        ("labels.csv", "cat\ndog\n"),
        ("apt.txt", "ffmpeg\n"),
        ("runtime.txt", "python-3.7\n"),
        ("mkdocs.yml", "site_name: x\n"),
    ],
)
def test_a_file_of_another_kind_is_refused_as_that(name, text):
    with pytest.raises(InputError, match="does not read a file of this kind"):
        one(name, text)


@pytest.mark.parametrize("name", ["requirements.txt", "pyproject.toml", "uv.lock", "setup.cfg"])
def test_an_empty_file_is_not_taken_for_a_project_without_packages(name):
    with pytest.raises(InputError, match="lists no packages"):
        one(name, "")


@pytest.mark.parametrize("name", SAMPLES)
def test_the_size_limit_holds_for_every_format(name):
    with pytest.raises(InputError, match="larger than the limit"):
        one(name, "#" * 5 * 2**20)


def many(line, count):
    return "".join(line.format(number) for number in range(count))


TOO_LONG = {
    "Pipfile": lambda: {"Pipfile": "[packages]\n" + many('p{} = "*"\n', 40_000)},
    "pyproject": lambda: {
        "pyproject.toml": "[project]\ndependencies = [\n" + many('"p{}",\n', 60_000) + "]"
    },
    "includes": lambda: {
        "requirements.txt": many("-r {}.txt\n", 45),
        **{f"{number}.txt": many("p{}\n", 100_000) for number in range(45)},
    },
    "comments": lambda: {
        "requirements.txt": many("-r {}.txt\n", 45),
        **{f"{number}.txt": f"#{'x' * 2**19}" for number in range(45)},
    },
    "setup.py": lambda: {
        "setup.py": f"A = ['a', 'b']\n{many('x{} = 1;', 3000)}\n"
        f"setup(install_requires=[{'*A,' * 1900}])"
    },
}


@pytest.mark.parametrize("case", TOO_LONG)
def test_a_list_past_the_limits_is_refused_before_the_work(case):
    write(Path(), TOO_LONG[case]())
    start = time.process_time()
    with pytest.raises(InputError, match="the limit of"):
        adopted({})
    assert time.process_time() - start < 5
