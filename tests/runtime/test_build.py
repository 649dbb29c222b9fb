import ast
import collections
import hashlib
import io
import random
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.utils import parse_wheel_filename

from envgen.backends.tensorflow import SMOKE_PARTS
from envgen.base.data import TEMPLATES
from envgen.base.joining import join_parts
from envgen.bundle import runtime
from envgen.catalog.tensorflow1 import tensorflow_1
from envgen.doctor.diagnosis import diagnose_text

SETTINGS = {"platform": "linux", "cuda_from": "wheels", "libraries": ["libcudart.so.12"]}
SOURCES = sorted((TEMPLATES / "runtime").rglob("*.py"))


@pytest.fixture
def templates(tmp_path, monkeypatch):
    copy = shutil.copytree(TEMPLATES / "runtime", tmp_path / "runtime")
    monkeypatch.setattr(runtime, "_RUNTIME", copy)
    return copy


def smoke_test(expected):
    return runtime.smoke_test(expected, SMOKE_PARTS)


def load(text):
    namespace = {"__name__": "smoke_test"}
    exec(text, namespace)
    return namespace


def test_the_wheels_version_follows_its_contents():
    version, name, data = runtime.hook_wheel(SETTINGS)
    assert str(parse_wheel_filename(name)[1]) == version
    assert runtime.hook_wheel(dict(reversed(SETTINGS.items()))) == (version, name, data)
    assert runtime.hook_wheel({**SETTINGS, "cuda_from": "conda"})[0] != version


def test_the_wheel_holds_nothing_that_differs_between_machines():
    entries = zipfile.ZipFile(io.BytesIO(runtime.hook_wheel(SETTINGS)[2])).infolist()
    assert {(one.compress_type, one.create_system, one.date_time) for one in entries} == {
        (zipfile.ZIP_STORED, 3, (1980, 1, 1, 0, 0, 0))
    }


def test_a_checkout_with_windows_line_ends_gives_the_same_bytes(templates):
    before = runtime.hook_wheel(SETTINGS), smoke_test({})
    for path in [*templates.rglob("*.py"), *templates.glob("*.pth")]:
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode())
    assert (runtime.hook_wheel(SETTINGS), smoke_test({})) == before


def test_uv_installs_the_wheel_by_its_hash(bare):
    version, name, data = runtime.hook_wheel(SETTINGS)
    (bare.folder / name).write_bytes(data)
    requirements = bare.folder / "requirements.txt"
    digest = hashlib.sha256(data).hexdigest()
    requirements.write_text(f"envgen-hook=={version} --hash=sha256:{digest}\n")
    command = [sys.executable, "-m", "uv", "pip", "install", "--no-cache", "--no-index"]
    options = ["-p", bare.prefix, "--require-hashes", "-f", ".", "-r", requirements.name]
    subprocess.run([*command, *options], cwd=bare.folder, check=True)
    assert bare.python("-c", "import sys; print('envgen_hook' in sys.modules)").stdout == "True\n"


def test_only_a_wheel_for_tensorflow_1s_api_holds_that_package(tmp_path):
    def names(data):
        return zipfile.ZipFile(io.BytesIO(data)).namelist()

    assert not [name for name in names(runtime.hook_wheel(SETTINGS)[2]) if "tf1" in name]
    for host in tensorflow_1().host:
        _, name, data = runtime.hook_wheel(SETTINGS, host)
        assert {"envgen_tf1.pth", "envgen_tf1/views.py", "envgen_tf1/names.json"} <= {*names(data)}
        (tmp_path / name).write_bytes(data)
        assert runtime.is_current_hook(tmp_path / name)
    (tmp_path / name).write_bytes(runtime.hook_wheel(SETTINGS, replace(host, unserved=("nn",)))[2])
    assert not runtime.is_current_hook(tmp_path / name)


def test_any_text_in_the_expected_data_stays_text():
    chance = random.Random(1)
    pieces = ['"', '"""', "'''", "\\", "\n", "\r", "\0", "é", "\u2028", "{}", "); exit(); ("]
    texts = ["".join(chance.choices(pieces, k=chance.randrange(6))) for _ in range(500)]
    expected = {"name": texts, "packages": dict(zip(texts, reversed(texts), strict=True))}
    script = smoke_test(expected)
    assert script.isascii()
    assert load(script)["EXPECTED"] == expected


def test_a_front_ends_part_adds_its_stage_only_when_asked_for(templates):
    part = templates / "smoke/front_ends/some_tool.py"
    part.parent.mkdir(exist_ok=True)
    part.write_text(
        '"""A tool."""\nfrom ..core import stage\n@stage("tool")\ndef check_tool(run): pass\n'
    )

    def stages(*front_ends):
        return [name for name, _ in load(smoke_test({"front_ends": front_ends}))["STAGES"]]

    usual = (
        "interpreter versions hook import libraries driver device matmul train xla save packages"
    )
    assert stages("python") == usual.split()
    assert stages("some-tool=6") == [*usual.split(), "tool"]


def test_the_joined_parts_define_each_name_once():
    front_ends = [path.stem for path in SOURCES if path.parent.name == "front_ends"]
    names = collections.Counter()
    for node in ast.parse(smoke_test({"front_ends": front_ends})).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names[node.name] += 1
        elif isinstance(node, ast.Assign):
            names.update(one.id for one in ast.walk(node.targets[0]) if isinstance(one, ast.Name))
    assert [name for name, count in names.items() if count > 1] == []
    assert "main" in names


def newer_than_python_35(source):
    """Its lines. `feature_version` misses a comma after a starred parameter, and some f-strings."""
    try:
        nodes = list(ast.walk(ast.parse(source, feature_version=(3, 5))))
    except SyntaxError as error:
        return [error.lineno]
    lines = source.splitlines()
    starred = [
        node.kwarg or (node.kwonlyargs[-1] if node.kwonlyargs else node.vararg)
        for node in nodes
        if isinstance(node, ast.arguments)
    ]
    return [node.lineno for node in nodes if isinstance(node, ast.JoinedStr)] + [
        node.lineno
        for node in starred
        if node and lines[node.end_lineno - 1][node.end_col_offset :].startswith(",")
    ]


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_sources_parse_as_python_35(path: Path):
    assert newer_than_python_35(path.read_text()) == []


@pytest.mark.parametrize("source", ["f'{1}'", "def f(*a,): pass", "def f(**a,): pass"])
def test_the_python_35_check_sees_newer_syntax(source):
    assert newer_than_python_35(source) == [1]


def test_a_part_cannot_rename_what_it_takes_from_another(tmp_path):
    (tmp_path / "part.py").write_text('"""A part."""\nfrom .core import stage as step\n')
    with pytest.raises(ValueError, match="none can be renamed"):
        join_parts([tmp_path / "part.py"])


CAUSES = [
    ("Illegal instruction (core dumped)", "cpu-instructions"),
    ("failed to allocate 2.00G from device: CUDA_ERROR_OUT_OF_MEMORY: out of memory", "gpu-memory"),
    ("CUDA driver version is insufficient for CUDA runtime version", "driver-too-old"),
    ("'cuModuleLoadData' failed with 'CUDA_ERROR_UNSUPPORTED_PTX_VERSION'", "driver-too-old"),
    (
        "Ignoring visible gpu device (device: 0, name: Quadro K600, compute capability: 3.0) with "
        "Cuda compute capability 3.0. The minimum required Cuda capability is 3.5.",
        "gpu-too-old",
    ),
    ("Loaded runtime CuDNN library: 9.1.0 but source was compiled with: 9.3.0.", "cudnn-mismatch"),
    ("INTERNAL: libdevice not found at ./libdevice.10.bc", "libdevice-ptxas"),
    ("ImportError: /lib/libstdc++.so.6: version `GLIBCXX_3.4.29' not found", "glibcxx"),
    (
        "ImportError: DLL load failed while importing _pywrap_tensorflow_internal: "
        "A dynamic link library (DLL) initialization routine failed.",
        "windows-dll-init",
    ),
]


@pytest.mark.parametrize(("log", "code"), CAUSES)
def test_the_smoke_test_and_doctor_give_a_log_the_same_cause(log, code):
    rows = load(smoke_test({}))["_KNOWN_FAILURES"]
    assert next(own for own, pattern, *_ in rows if re.search(pattern, log)) == code
    assert diagnose_text(log)[0].code == code
    assert {row[0] for row in rows} - {None} == {code for _, code in CAUSES}
