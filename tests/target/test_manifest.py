import codecs
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envgen import Index, InputError, Target
from envgen.catalog.stacks import TENSORFLOW_ON_GPU
from envgen.target import values
from envgen.target.manifest import (
    Manifest,
    as_team,
    parse_manifest,
    read_manifest,
    with_keys,
    without_packages,
)
from envgen.target.osnames import parse_os
from envgen.target.spec import parse_target
from envgen.target.values import platform
from tests.support.running import envgen

CLEAN = 'gpu:\n  - Quadro T1000\nos: linux\npython: "3.10"\ntensorflow: "2.20"\nadd:\n  - tqdm\n'


def read(folder, content):
    (folder / "envgen.yml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_manifest(folder)


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        ("# caf\xe9\n" + CLEAN).encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("  ", "\t").replace(": ", ":\t"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.upper().replace("TQDM", "tqdm"),
        CLEAN.replace(":\n  -", ":"),
        CLEAN.replace('"', ""),
        f"---\n{CLEAN}keras:\n...\n",
    ],
)
def test_files_as_people_save_them_mean_the_same(tmp_path, content):
    spec = parse_target(read(tmp_path, content).common)
    assert (spec.gpus[0].name, spec.os, spec.python) == ("Quadro T1000", "linux", "3.10")
    assert (str(spec.tensorflow), spec.added) == ("==2.20.*", ("tqdm",))


@pytest.mark.parametrize(
    ("content", "phrases"),
    [
        ("os: linux\npyhton: 3.10\n", ["envgen.yml:2", "did you mean python?"]),
        ("format: 99\nnew-key: 1\n", ["envgen.yml:1", "format 99 is newer", "upgrade envgen"]),
        ("os: linux\nos: wsl\n", ["envgen.yml:2", "twice"]),
        ("os: linux\nOS: wsl\n", ["envgen.yml:2", "twice"]),
        ("os: linux\ntensorflow: >=2.16\n", ["envgen.yml:2", "quotes"]),
        ("gpu: T1000\npython: [3.9, 3.10]\n", ["envgen.yml:2", "plain text"]),
        ("os: linux\n\ngpu: Titan X\n", ["envgen.yml:3", "Titan X"]),
        ("os: plan9\npython: three\n", ["2 problems", "envgen.yml:1", "envgen.yml:2"]),
        ("- os\n", ["envgen.yml:1", "keys and values"]),
        ("os: linux\n<<<<<<< HEAD\n", ["envgen.yml:2", "merge conflict"]),
        ("os: linux\n---\nos: wsl\n", ["second YAML document"]),
        ("targets:\n  ../up: {os: linux}\n", ["envgen.yml:2", "name"]),
        ("targets:\n  a: {}\n  A: {}\n", ["envgen.yml:3", "twice"]),
        ("name: !!python/object/apply:os.getcwd []\n", ["envgen.yml:1", "plain text"]),
        ("indexes: [lab]\n", ["envgen.yml:1", "lab: {url: URL"]),
        ("indexes:\n  lab: {packages: [a]}\n", ["envgen.yml:2", "takes a url"]),
        ("indexes:\n  lab: {url: 'http://u:pw@127.0.0.1/'}\n", ["****@", "login", ".netrc"]),
        ("indexes:\n  lab: {url: 'http://127.0.0.1/', packages: a>1}\n", ["name alone"]),
        (
            "indexes:\n  a: {url: 'file:///a', packages: x_y}\n"
            "  b: {url: 'file:///b', packages: X-Y}\n",
            ["envgen.yml:3", "x-y is under two"],
        ),
        ("with-r: maybe\n", ["true or false"]),
        ("os: \x01\n", ["envgen.yml:1", "not valid YAML"]),
        (b"\x89PNG\0\0\x01\x02", ["not a text file"]),
    ],
)
def test_a_fault_is_reported_with_file_line_and_cause(tmp_path, content, phrases):
    with pytest.raises(InputError) as raised:
        read(tmp_path, content)
    assert [phrase for phrase in phrases if phrase not in str(raised.value)] == [], raised.value


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    "content",
    [
        "#" * 2**21,
        "add: " + "[" * 50_000,
        BOMB,
        "a: &a x\nb: [" + "*a, " * 600 + "]",
        "targets:\n" + "".join(f"  t{n}:\n" for n in range(101)),
    ],
    ids=["size", "depth", "expansion", "aliases", "targets"],
)
def test_a_file_past_a_limit_is_refused_quickly(tmp_path, content):
    started = time.process_time()
    with pytest.raises(InputError, match="limit of"):
        read(tmp_path, content)
    assert time.process_time() - started < 3


def test_named_targets_build_on_the_top_level_and_on_anchors():
    text = "add: tqdm\npython: 3.9\ntargets:\n  a: &a {gpu: T4, os: linux}\n"
    targets = parse_manifest(text + "  b: {<<: *a, python: 3.10, add: [conda: git]}\n").targets()
    assert targets["a"] == Target(gpu="T4", os="linux", python="3.9", add="tqdm")
    assert targets["b"] == Target(gpu="T4", os="linux", python="3.10", add=["tqdm", "conda:git"])


def test_saving_options_keeps_comments_and_spelling():
    text = (
        "# ours\nGPU:\n  - T4  # cloud\n  - L4  # spare\n# the system\n"
        "OS: linux  # cluster\npython: 3.10\ntensorflow: 2.20\nadd: tqdm  # bars\n# end\n"
    )
    saved = with_keys(parse_manifest(text), Target(gpu="A100", os="wsl", add="pandas", name="x"))
    assert saved.common == Target(
        gpu="A100", os="wsl", python="3.10", tensorflow="2.20", add=["tqdm", "pandas"], name="x"
    )
    for kept in ("# ours", "# cloud", "# spare", "# the system", "# cluster", "# bars", "# end"):
        assert kept in saved.text
    assert "OS: wsl" in saved.text


HOSTILE = ['a"b', "a'b", "a\nb", "$(id)", "{{ 7 }}", '../"up', "-rf", "a b", "a;b", "`id`", ""]


@pytest.mark.parametrize("text", HOSTILE)
@pytest.mark.parametrize("key", ["name", "add", "python", "tensorflow", "for", "os", "driver"])
def test_text_that_could_become_syntax_is_refused(key, text):
    with pytest.raises(InputError):
        values.validate(key, text)


@pytest.mark.parametrize(
    "text",
    [
        "six --index-url x",
        "six; os_name == '$(id)'",
        "six @ http://127.0.0.1/six.whl --index-url x",
        "conda:--channel x",
        "conda:bioconda::samtools",
        "conda:git[url=x]",
    ],
)
def test_a_requirement_cannot_carry_options(text):
    with pytest.raises(InputError):
        values.validate("add", text)


@given(st.sampled_from(["name", "add", "python", "tensorflow", "os", "cuda"]), st.text(max_size=12))
def test_whatever_is_accepted_is_saved_and_read_back(key, text):
    try:
        values.validate(key, text)
    except InputError:
        return
    saved = with_keys(Manifest(), Target.from_keys({key: text})).common
    assert saved == Target.from_keys({key: text.strip()})


@given(st.text(alphabet="ab:-[]{}&*!|>'\"#%? \n,<", max_size=40))
def test_any_text_is_read_or_refused_cleanly(text):
    try:
        assert isinstance(parse_manifest(text), Manifest)
    except InputError as error:
        assert error.hint


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Linux", ("linux", None)),
        ("linux-64", ("linux", None)),
        ("win10", ("windows", None)),
        ("Windows 11 Pro", ("windows", None)),
        ("WSL2", ("wsl", None)),
        ("Ubuntu 22.04", ("linux", "2.35")),
        ("ubuntu2004", ("linux", "2.31")),
        ("Ubuntu 18.04.6 LTS", ("linux", "2.27")),
        ("WSL2 Ubuntu 24.04 on Windows 11", ("wsl", "2.39")),
        ("CentOS Linux 7.9", ("linux", "2.17")),
        ("Rocky Linux 9", ("linux", "2.34")),
        ("Red Hat Enterprise Linux 8", ("linux", "2.28")),
        ("bookworm", ("linux", "2.36")),
        ("Amazon Linux 2", ("linux", "2.26")),
        ("Fedora 40", ("linux", None)),
        ("Mac OS X", ("macos", None)),
        ("darwin", ("macos", None)),
        ("Ubuntu 22.04.3 LTS (Jammy Jellyfish) x86_64", ("linux", "2.35")),
        ("Windows 11, WSL2, Ubuntu 20.04", ("wsl", "2.31")),
        ("Windows Subsystem for Linux", ("wsl", None)),
        ("Windows 10 Home 22H2 64-bit", ("windows", None)),
        ("win-64", ("windows", None)),
        ("win32", ("windows", None)),
        ("Pop!_OS 22.04", ("linux", "2.35")),
        ("Debian GNU/Linux 12 (bookworm)", ("linux", "2.36")),
        ("macOS Sonoma 14.2 on Apple M2 arm64", ("macos", None)),
        ("osx-arm64", ("macos", None)),
    ],
)
def test_systems_as_people_name_them(text, expected):
    assert parse_os(text)[:4] == (*expected, None, ())


@pytest.mark.parametrize(
    "text",
    [
        "wsl1",
        "Alpine Linux",
        "FreeBSD",
        "wine",
        "linux aarch64",
        "Ubuntu 20.04 WLS2",
        "Ubuntu 22.04 on Windows 11",
        "Windows 11 arm64",
        "Windows on ARM",
        "RHEL 8 ppc64le",
        "Windows 7 32-bit",
        "Windows 10 x86",
        "WSL2 Ubuntu aarch64",
        "Debian i386",
        "Ubuntu riscv64",
        "Intel Mac",
        "Ubuntu on macOS",
    ],
)
def test_systems_without_a_stack_are_refused(text):
    with pytest.raises(InputError):
        platform(text, TENSORFLOW_ON_GPU)


@pytest.mark.parametrize(
    ("text", "word"), [("Ubuntu 22.04 loft", "loft"), ("Ubuntu 23.10", "23.10")]
)
def test_a_word_of_a_system_that_is_not_understood_is_said(text, word):
    assert f"'{word}' was not understood" in envgen("plan", "--gpu", "T4", "--os", text).err


@pytest.mark.parametrize(
    "text", ["tf 2.12.0", "tensorflow==2.12.0", "TensorFlow-2.12.0", "=2.12.0"]
)
def test_tensorflow_as_people_name_it(text):
    assert str(values.tensorflow(text)) == "==2.12.0"


@pytest.mark.parametrize(
    ("os", "glibc"), [("wsl", "2.28"), ("Fedora", "2.28"), ("Linux", "2.17"), ("Debian 12", "2.36")]
)
def test_a_saved_glibc_goes_with_its_system(alone, bundle, os, glibc):
    bundle.mkdir()
    (bundle / "envgen.yml").write_text('gpu: T4\nos: linux\nglibc: "2.17"  # the old cluster\n')
    assert envgen("plan", "--os", os, "--json").json["targets"][0]["glibc"] == glibc


@pytest.mark.parametrize(
    "entry",
    [
        "- conda: ripgrep",
        "- conda:ripgrep  # finds",
        '- "conda:ripgrep"',
        "- {conda: ripgrep}",
        "- conda:\n      ripgrep",
        "-\n    conda:ripgrep",
        "- >-\n    conda:ripgrep",
        "-\n  - conda: ripgrep",
    ],
)
def test_a_package_is_removed_however_its_entry_is_spelled(entry):
    manifest = parse_manifest(f"add:\n  - tqdm\n  {entry}\n  - six\nos: linux\n")
    assert manifest.common.add == ("tqdm", "conda:ripgrep", "six")
    left = without_packages(manifest, None, ["conda:ripgrep"])
    assert left.common == Target(add=["tqdm", "six"], os="linux")


@pytest.mark.parametrize(
    ("keys", "number"),
    [
        ({"add": ["pandas", "conda:git"], "export": "pylock"}, 1),
        ({"gpu": "none"}, 2),
        ({"add": "-e .."}, 3),
        ({"add": "a @ git+https://127.0.0.1/a@v1"}, 3),
        ({"export": "uv"}, 3),
        ({"indexes": [Index("lab", "http://127.0.0.1/simple")]}, 3),
    ],
)
def test_the_format_rises_only_as_far_as_the_keys_need(keys, number):
    assert with_keys(Manifest(), Target(**keys)).format.number == number


def test_an_index_gains_packages_and_keeps_its_address_and_comments():
    text = "format: 3\nindexes:\n  lab:  # ours\n    url: http://127.0.0.1/s\n    packages: [a]\n"
    saved = with_keys(parse_manifest(text), Target(indexes=[Index("lab", "", ("B_c",))]))
    assert saved.common.indexes == (Index("lab", "http://127.0.0.1/s", ("a", "b-c")),)
    assert "# ours" in saved.text


def test_an_unknown_index_needs_its_address():
    with pytest.raises(InputError, match="--index lab=URL"):
        with_keys(Manifest(), Target(indexes=[Index("lab", "", ("a",))]))


def test_one_machine_becomes_a_teams_first_target():
    alone = parse_manifest("# ours\ngpu: T4  # cloud\nos: linux\ndriver: 535\nadd: [tqdm]\n")
    team = as_team(alone)
    assert team.common == Target(add="tqdm")
    assert team.named == {"main": Target(gpu="T4", os="linux", driver="535")}
    assert "# ours" in team.text and "# cloud" in team.text
