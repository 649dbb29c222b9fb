"""Where a project says that a package comes from is kept, and never a public namesake."""

import pytest

from envgen import InputError
from envgen.target.options import Index
from tests.project.support import added, adopted, one, relaxed, said
from tests.support.indexes import wheel_bytes

GIT, LAB = "http://127.0.0.1/toolz.git", "http://127.0.0.1:9/simple"
WHEEL = "wheels/toolz-1.0-py3-none-any.whl"
LOCAL = {"libs/toolz/pyproject.toml": '[project]\nname = "toolz"\n', WHEEL: b""}
UV = '[project]\ndependencies = ["toolz>=1"]\n[tool.uv.sources]\ntoolz = '
POETRY = "[tool.poetry.dependencies]\ntoolz = "
PIPFILE = "[packages]\ntoolz = "


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("r.txt", "-e libs/toolz\ntoolz", "-e ../libs/toolz"),
        ("r.txt", "toolz @ file:libs/toolz", "toolz @ ../libs/toolz"),
        ("r.txt", WHEEL, f"../{WHEEL}"),
        ("r.txt", "--find-links wheels\ntoolz", f"../{WHEEL}"),
        ("r.txt", f"toolz\n-e git+{GIT}@v1#egg=toolz", f"toolz @ git+{GIT}@v1"),
        ("r.txt", "toolz @ git+http://ada:s3cret@127.0.0.1/toolz.git", f"toolz @ git+{GIT}"),
        ("r.txt", "git+git@127.0.0.1:lab/toolz.git", "git+ssh://git@127.0.0.1/lab/toolz.git"),
        ("r.txt", f"http://127.0.0.1/{WHEEL}", f"toolz @ http://127.0.0.1/{WHEEL}"),
        (
            "pyproject.toml",
            UV + '{path = "libs/toolz", editable = true}',
            "-e toolz @ ../libs/toolz",
        ),
        ("pyproject.toml", UV + f'{{git = "{GIT}", tag = "v1"}}', f"toolz @ git+{GIT}@v1"),
        (
            "pyproject.toml",
            UV + '{workspace = true}\n[tool.uv.workspace]\nmembers = ["libs/*"]',
            "-e toolz @ ../libs/toolz",
        ),
        (
            "pyproject.toml",
            POETRY + '{path = "libs/toolz", develop = true}',
            "-e toolz @ ../libs/toolz",
        ),
        ("pyproject.toml", POETRY + f'{{git = "{GIT}", rev = "abc"}}', f"toolz @ git+{GIT}@abc"),
        ("Pipfile", PIPFILE + f'{{git = "{GIT}", ref = "v1"}}', f"toolz @ git+{GIT}@v1"),
        ("Pipfile", PIPFILE + f'{{file = "{WHEEL}"}}', f"../{WHEEL}"),
        ("environment.yml", "dependencies: [pip: [./libs/toolz]]", "../libs/toolz"),
    ],
)
def test_a_path_or_an_address_is_kept(name, text, expected):
    adoption = adopted({**LOCAL, name: text}, name)
    assert (added(adoption), adoption.relaxed) == ([expected], ())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "pyproject.toml",
            f'{UV}{{index = "lab"}}\n[[tool.uv.index]]\nname = "lab"\nurl = "{LAB}"',
        ),
        (
            "pyproject.toml",
            f'{POETRY}{{version = ">=1", source = "lab"}}\n'
            f'[[tool.poetry.source]]\nname = "lab"\nurl = "{LAB}"',
        ),
        (
            "Pipfile",
            f'{PIPFILE}{{version = ">=1", index = "lab"}}\n'
            f'[[source]]\nname = "lab"\nurl = "{LAB.replace("//", "//${USER}:s3cret@")}"',
        ),
    ],
)
def test_a_named_index_is_saved_with_its_packages_and_no_login(name, text):
    adoption = one(name, text)
    assert (added(adoption), adoption.keys.indexes) == (
        ["toolz>=1"],
        (Index("lab", LAB, ("toolz",)),),
    )
    assert "s3cret" not in f"{adoption.target}{said(adoption)}"


def test_an_index_with_a_token_in_its_path_is_refused_without_showing_it():
    url = "http://127.0.0.1/Xy7Kq2Lm9Pz4Rt8V/simple"
    with pytest.raises(InputError, match="cannot be saved") as raised:
        one("Pipfile", f'{PIPFILE}{{index = "lab"}}\n[[source]]\nname = "lab"\nurl = "{url}"')
    assert "Xy7K" not in str(raised.value)


def test_a_lock_keeps_the_sources_of_what_is_not_listed():
    lock = f"""\
[[package]]
name = "toolz"
version = "1.0"
source = {{ git = "{GIT}?tag=v1#{"a" * 40}" }}
[[package]]
name = "private"
version = "2.0"
source = {{ registry = "{LAB}" }}
[[package]]
name = "helper"
version = "3.0"
source = {{ url = "http://127.0.0.1/helper-3.0.tar.gz" }}
"""
    adoption = adopted({"pyproject.toml": UV + f'{{git = "{GIT}", tag = "v1"}}', "uv.lock": lock})
    expected = [f"toolz @ git+{GIT}@{'a' * 40}", "helper @ http://127.0.0.1/helper-3.0.tar.gz"]
    assert added(adoption) == expected
    assert adoption.keys.indexes == (Index("127-0-0-1", LAB, ("private",)),)


@pytest.mark.parametrize(
    "line",
    [
        "utils @ file:///home/ann/work/utils",
        "utils @ file:///home/ann/miniconda/ci/utils",
        "utils @ hg+http://127.0.0.1/utils",
        "-e ../utils",
    ],
)
def test_a_source_that_cannot_be_had_is_left_out_and_not_replaced(line):
    adoption = one("r.txt", f"six\n{line}\n")
    assert (added(adoption), relaxed(adoption)) == (["six"], {line: None})


def test_nor_does_another_line_bring_its_namesake():
    files = {"requirements.txt": "utils @ file:///home/ann/utils\nsix", "setup.py": ""}
    files["setup.py"] = 'setup(install_requires=["utils"])'
    assert added(adopted(files)) == ["six"]


def test_what_a_folders_wheel_needs_comes_from_that_folder_too():
    files = {
        "wheels/ours-1.0-py3-none-any.whl": wheel_bytes("ours", "1.0", ["toolz", "six"]),
        "wheels/ours-2.0-py3-none-win_amd64.whl": b"",
        WHEEL: wheel_bytes("toolz", "1.0"),
        "requirements.txt": "-f wheels\nours\n",
    }
    assert added(adopted(files)) == ["../wheels/ours-1.0-py3-none-any.whl", f"../{WHEEL}"]


def test_a_bundle_that_uv_lists_is_passed_over():
    sources = '[tool.uv.sources]\nenvgen-pins = {path = "gpu-env"}\n'
    files = {
        "pyproject.toml": f'[project]\ndependencies = ["six", "envgen-pins"]\n{sources}',
        "gpu-env/pyproject.toml": '[project]\nname = "envgen-pins"\n',
        "gpu-env/envgen.yml": "",
    }
    adoption = adopted(files)
    assert (added(adoption), adoption.relaxed) == (["six"], ())


def test_a_long_login_is_hidden_before_the_line_is_cut():
    adoption = one("r.txt", f"ours @ svn+https://ada:{'s3cret' * 30}@127.0.0.1/ours\nsix\n")
    assert "s3cret" not in f"{said(adoption)}{adoption.relaxed}"
