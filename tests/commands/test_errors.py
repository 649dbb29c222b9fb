"""Every failure has its own cause, a hint and the right exit status."""

import json

import pytest

import envgen as api
from envgen.environment.location import require_habitable
from tests.support.indexes import OLD, wheel_bytes
from tests.support.running import COMMAND, LINUX, edit, envgen, run

INSTALL = ("install", "--venv", "--allow-cpu", "--prefix", "env")


def in_shell(line, expect):
    outcome = run("bash", "-c", line.replace("envgen", " ".join(COMMAND)), expect=expect)
    assert "Traceback" not in outcome.err and "Exception ignored" not in outcome.err
    return outcome.err


def test_a_wheel_that_is_no_zip_is_the_indexs_fault(index):
    index.wheels["six-1.16.0-py3-none-any.whl"] = ("six", b"no zip" * 99, OLD)
    assert "serves a damaged file for six" in envgen("make", *LINUX, expect=4).err


@pytest.mark.parametrize("path", ["/simple", "/conda-forge"])
def test_a_login_page_is_not_a_missing_package(index, path):
    index.fault, index.faulty = "login", path
    assert "answers with a login page" in envgen("make", *LINUX, expect=4).err


def test_a_cache_that_cannot_grow(index):
    error = in_shell("ulimit -f 1; envgen make --gpu T4 --os linux", 4)
    assert "no space to write" in error
    assert "_CACHE_DIR" in error


@pytest.mark.exhaustive
def test_a_source_package_that_does_not_build_is_named(made, index):
    index.add_source("native", "1.0", "raise SystemExit('no Fortran compiler')")
    envgen("make", "--add", "native")
    error = envgen(*INSTALL, expect=4).err
    assert "cannot install native: it comes only as source code" in error
    assert "no Fortran compiler" in error
    assert "connection" not in error


@pytest.mark.exhaustive
def test_a_built_package_that_uv_will_not_read_is_left_to_pip(made, index):
    wheel = wheel_bytes("gym", "0.21", ['six (>=3.) ; extra == "all"'])
    name = "gym-0.21-py3-none-any.whl"
    setup = f"def build_wheel(to, *_, **__):\n open(to + '/{name}', 'wb').write({wheel!r})\n"
    index.add_source("gym", "0.21", f"{setup} return '{name}'", metadata="1.0")
    envgen("make", "--add", "gym")
    envgen(*INSTALL, expect=1)  # Its TensorFlow is empty.
    assert list(made.parent.glob("env/lib/*/site-packages/gym-0.21.dist-info"))


def test_a_file_that_changed_since_the_lock_is_named(made, index):
    index.add("six", "1.16.0", files={"other.py": ""})
    error = envgen(*INSTALL, env={"UV_NO_CACHE": "1"}, expect=4).err
    assert "damaged file for six" in error


@pytest.mark.parametrize(
    ("line", "code", "phrase"),
    [
        ("envgen check '~nouser/x'", 2, "home is not known"),
        ("envgen doctor '~nouser/x'", 2, "home is not known"),
        ("ln -s loop loop; envgen install --prefix loop", 2, "symbolic links"),
        ("ln -s loop loop; envgen plan --gpu T4 --os linux --from loop", 2, "symbolic links"),
        ("envgen stacks >&-", 4, "standard output is closed"),
        ("envgen stacks --json >/dev/full", 4, "No space left"),
        ("envgen gpu T4 >/dev/full", 4, "No space left"),
        ("envgen plan --from-smi - <&-", 2, "standard input is closed"),
        ("envgen doctor - <&-", 2, "standard input is closed"),
        ("envgen init <&-", 2, "not answered"),
    ],
)
def test_awkward_paths_and_streams(alone, line, code, phrase):
    error = in_shell(line, code)
    assert phrase in error
    assert "hint: " in error


def test_a_mistyped_option_is_json_too():
    error = envgen("plan", "--json", "--gpus", "T4", expect=2).json["error"]
    assert (error["exit_code"], "--gpus" in error["message"]) == (2, True)


@pytest.mark.parametrize("path", ["x" * 300, "a\0b"])
@pytest.mark.parametrize("function", [api.check, api.update, api.install, api.diagnose])
def test_the_api_raises_only_its_own_errors(alone, function, path):
    with pytest.raises(api.InputError):
        function(path)


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 1)):
            yield from places(value[key], (*path, key))


@pytest.mark.exhaustive
def test_no_wrong_value_in_the_record_is_a_traceback_or_goes_unnoticed(made):
    file = made / "envgen-lock.json"
    text = file.read_text()
    for *parents, key in filter(None, places(json.loads(text))):
        for wrong in (None, 5, "2.22 x", [], {}):
            document = holder = json.loads(text)
            for parent in parents:
                holder = holder[parent]
            if holder[key] == wrong:
                continue
            holder[key] = wrong
            file.write_text(json.dumps(document))
            try:
                assert api.check(), (parents, key, wrong)
                api.plan(bundle=made)
            except api.InputError as error:
                assert error.hint


@pytest.mark.parametrize("name", ["o'neil", "a $b", 'say "x"', "a:b", "back\\slash"])
def test_a_conda_prefix_that_python_cannot_live_in_is_refused_first(made, index, name):
    error = envgen("install", "--allow-cpu", "--prefix", name, expect=2).err
    assert "because of the character" in error
    assert index.requests == []


@pytest.mark.exhaustive
def test_a_venv_takes_quotes_and_dollars(made, alone):
    envgen(*INSTALL[:-1], "o'neil $b", expect=1)
    assert run(alone / "o'neil $b/bin/python", "-c", "import six").code == 0
    require_habitable(alone / "a b é (1)", venv=False)


def test_a_manifest_too_large_to_read_back_is_not_written(index, bundle):
    with pytest.raises(api.InputError, match="would be larger than the limit of 128 KB"):
        api.make(api.Target(gpu="T4", os="linux", add=[f"p{n}{'x' * 95}" for n in range(1500)]))
    assert not bundle.exists()


@pytest.mark.parametrize("value", ["!=2.22.0", "!= 2.21", "!!binary 2.21"])
def test_a_yaml_tag_is_not_dropped(made, value):
    edit(made / "envgen.yml", "os: linux", f"os: linux\ntensorflow: {value}")
    assert "put quotes around it" in envgen("plan", expect=2).err
