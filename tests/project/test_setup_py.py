"""What setup.py's text tells, with none of it run."""

from pathlib import Path

import pytest

from envgen import InputError
from envgen.catalog.platforms import platform_of
from envgen.project.package import read_package
from tests.support.project_files import write


def package(text, os="linux", **others):
    write(Path(), {"setup.py": f"open('ran', 'w')\n{text}", **others})
    found = read_package(Path(), platform_of(os))
    assert not Path("ran").exists()
    return found


BY_SYSTEM = """\
linux = sys.platform.startswith("linux")
if linux:
    setup(install_requires=["a", "b"])
else:
    setup(install_requires=["c"])
"""


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        ('R = ["a"]\nR += ["b"]\nsetup(install_requires=R + ["c"])', "a b c"),
        ('R = ["a", "b"]\nR.insert(0, "c")\nR.remove("a")\nsetup(install_requires=R)', "b c"),
        (
            'kw = dict(install_requires=["a"])\nkw["install_requires"].append("b")\nsetup(**kw)',
            "a b",
        ),
        ('kw = {}\nkw.update(install_requires=["a"])\nsetup(**kw)', "a"),
        ('R = ["a"]\nS = R\nS.append("b")\nsetup(install_requires=R)', "a b"),
        ('R = """\na  # first\nb\n""".splitlines()\nsetup(install_requires=R)', "a b"),
        ('def main():\n  setup(install_requires=["a"])\nif __name__ == "__main__":\n  main()', "a"),
        ('def needs():\n  return ["a"]\nsetup(install_requires=needs())', "a"),
        ('R = ["a"]\nif sys.version_info < (3,):\n  R.append("b")\nsetup(install_requires=R)', "a"),
        ('setup(install_requires=["a" if platform.system() == "Darwin" else "b"])', "b"),
        (BY_SYSTEM, "a b"),
        ('with open("needs.txt") as f:\n  R = f.read().split()\nsetup(install_requires=R)', "x y"),
        ('def read(n):\n  return open(n).read()\nsetup(install_requires=read("needs.txt"))', "x y"),
        (
            'R = []\nfor x in open(HERE / "needs.txt"):\n  R.append(x)\nsetup(install_requires=R)',
            "x y",
        ),
        ('setup(name="none")', ""),
    ],
)
def test_what_can_be_told(text, needs):
    found = package(text, **{"needs.txt": "x\ny\n"})
    assert (sorted(each.name for each in found.needs), found.needs_unknown) == (
        needs.split(),
        False,
    )


def test_the_system_decides_between_calls():
    assert [each.name for each in package(BY_SYSTEM, "macos").needs] == ["c"]


@pytest.mark.parametrize(
    "text",
    [
        'if gpu():\n  setup(install_requires=["a"])\nelse:\n  setup(install_requires=["b"])',
        'R = ["a"]\nif os.environ.get("GPU"):\n  R.append("b")\nsetup(install_requires=R)',
        'R = ["a"]\nif gpu():\n  R = ["b"]\nsetup(install_requires=R)',
        'R = ["a"]\nif sys.version_info < (3, 9):\n  R += ["b"]\nsetup(install_requires=R)',
        'R = ["a", "b"]\nR.pop()\nsetup(install_requires=R)',
        'R = ["a", "b"]\ndel R[0]\nsetup(install_requires=R)',
        'R = ["a", "b"]\nR[0] = "c"\nsetup(install_requires=R)',
        'R = ["a"]\nhelpers.add_gpu(R)\nsetup(install_requires=R)',
        'kw = {"install_requires": ["a"]}\nif gpu():\n  kw.update(more)\nsetup(**kw)',
        "setup(**about)",
        "a = b\nb = a\nsetup(install_requires=a)",
        "def f():\n  return f()\nsetup(install_requires=f())",
        "a = ['x']\n" + "a = a + a\n" * 60 + "setup(install_requires=a)",
        "print 'old'",
    ],
)
def test_what_only_running_it_could_tell_is_said_to_be_unknown(text):
    assert package(text).needs_unknown


def test_a_package_tells_all_that_locking_needs():
    pyproject = """\
[project]
name = "Lab_Tools"
version = "1.2"
requires-python = ">=3.9"
dependencies = ["six", "helper"]
optional-dependencies = {plot = ["seaborn"], all = ["lab-tools[plot]", "rich"], none = []}
[tool.uv.sources]
helper = {path = "helper"}
"""
    folder = write(Path("lab").absolute(), {"pyproject.toml": pyproject})
    found = read_package(folder, platform_of("linux"))
    assert (found.name, found.version, found.python) == ("lab-tools", "1.2", ">=3.9")
    assert [str(each) for each in found.needs] == ["six", f"helper @ {folder.as_posix()}/helper"]
    extras = {name: [each.name for each in needs] for name, needs in found.extras.items()}
    assert extras == {"plot": ["seaborn"], "all": ["seaborn", "rich"], "none": []}
    assert not (found.runs_setup_py or found.needs_unknown)


def test_needs_that_a_build_tool_works_out_are_unknown():
    write(Path(), {"pyproject.toml": '[project]\nname = "x"\ndynamic = ["dependencies"]\n'})
    assert read_package(Path(), platform_of("linux")).needs_unknown


def test_a_folder_that_is_no_package_is_refused():
    with pytest.raises(InputError, match="is not a package"):
        read_package(Path(), platform_of("linux"))
