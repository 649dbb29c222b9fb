from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envgen import Index, InputError, Target
from envgen.target.dependency import (
    Dependency,
    FromConda,
    FromGit,
    FromPath,
    FromUrl,
    parse_dependency,
)
from envgen.target.typed import as_stored

GIT = "https://127.0.0.1/lab/tools.git"
WHEEL = "lab_tools-1.0-py3-none-any.whl"


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("Lab_Tools[b,a] >= 1", Dependency("lab-tools", ">=1", ("a", "b"))),
        ("six; os_name=='nt'", Dependency("six", marker='os_name == "nt"')),
        ("CONDA:ffmpeg >=6", Dependency("ffmpeg", " >=6", source=FromConda())),
        ("-e .", Dependency("", source=FromPath(".", editable=True))),
        ("--editable=..[gpu]", Dependency("", extras=("gpu",), source=FromPath("..", True))),
        ("-e .. --no-deps", Dependency("", source=FromPath("..", True, with_needs=False))),
        ("-e src", Dependency("", source=FromPath("src", True))),
        ("-e lab @ ../my code/", Dependency("lab", source=FromPath("../my code", True))),
        ("libs\\tools", Dependency("", source=FromPath("libs/tools"))),
        (WHEEL, Dependency("lab-tools", source=FromPath(WHEEL))),
        ("a @ file:///C:/my%20code", Dependency("a", source=FromPath("C:/my code"))),
        (f"a @ git+{GIT}", Dependency("a", source=FromGit(GIT))),
        (f"-e git+{GIT}@fix/it#egg=a", Dependency("a", source=FromGit(GIT, "fix/it"))),
        (f"a@git+{GIT}@v1#subdirectory=py", Dependency("a", source=FromGit(GIT, "v1", "py"))),
        (
            "a @ git+ssh://git@127.0.0.1/a@v1",
            Dependency("a", source=FromGit("ssh://git@127.0.0.1/a", "v1")),
        ),
        (
            f"http://127.0.0.1/{WHEEL} ; os_name == 'nt'",
            Dependency(
                "lab-tools", marker='os_name == "nt"', source=FromUrl(f"http://127.0.0.1/{WHEEL}")
            ),
        ),
    ],
)
def test_each_spelling_has_its_meaning(text, meaning):
    assert parse_dependency(text) == meaning
    assert parse_dependency(str(meaning)) == meaning


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("a @ git+https://ann:secret@127.0.0.1/a", "login"),
        ("a @ git+https://secret@127.0.0.1/a", "login"),
        (f"a @ http://127.0.0.1/{WHEEL}?token=secret", "login"),
        (f"a @ git+{GIT}@--upload-pack=x", "git address"),
        (f"a @ git+{GIT}#subdirectory=../..", "git address"),
        ("a @ hg+https://127.0.0.1/a", "neither"),
        ("a @ https://127.0.0.1/a", "neither"),
        (f"-e {WHEEL}", "only a folder"),
        ("./${HOME}", "cannot read the path"),
    ],
)
def test_what_cannot_be_saved_is_refused(text, phrase):
    with pytest.raises(InputError, match=phrase) as raised:
        parse_dependency(text)
    assert "secret" not in str(raised.value)


PIECES = [
    "-e ",
    "a",
    " @ ",
    "git+",
    "http://h/",
    "file:",
    "../",
    "./",
    "[x]",
    ">=1",
    " ; ",
    "@v1",
    ".whl",
    WHEEL,
    "os_name=='nt'",
    "#egg=b",
    "\\",
    " ",
    "[",
    ":",
]


@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
def test_the_normal_form_reads_back_as_itself(text):
    try:
        normal = str(parse_dependency(text))
    except InputError:
        return
    assert str(parse_dependency(normal)) == normal


def test_paths_are_kept_relative_to_the_bundle(alone, monkeypatch):
    (alone / "analysis").mkdir()
    monkeypatch.chdir(alone / "analysis")
    typed = Target(add=["-e ..[gpu]", f"dist/{WHEEL}", f"a @ {(alone / 'a b').as_uri()}", "six"])
    assert as_stored(typed, Path("../gpu-env")).add == (
        "-e ..[gpu]",
        f"../analysis/dist/{WHEEL}",
        "a @ ../a b",
        "six",
    )


def test_an_index_serves_the_packages_being_added():
    typed = Target(add=["Lab_Tools>=1", "conda:git", "-e ."], indexes=[Index("lab", "file:///s")])
    assert as_stored(typed, Path("gpu-env")).indexes == (Index("lab", "file:///s", ("lab-tools",)),)
