"""Passwords reach the server, and nothing else."""

import base64
import random
import shutil
import string
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

import envgen as api
from envgen.base.addresses import checked, split_login
from envgen.errors import redact
from tests.support.running import LINUX, envgen

AWKWARD = "/@:#?%&=+,;'\"\\ []{}<>$é日"


def password(chance, awkward=AWKWARD):
    """Its runs of letters are what a leak is known by."""
    count = chance.choice([1, 2, 3, 12])
    runs = ["".join(chance.choices(string.ascii_letters + "0189", k=9)) for _ in range(count)]
    return runs, "".join(run + chance.choice(awkward) for run in runs)[:-1]


def leaks(runs, text):
    return [run for run in runs if run.lower() in text.lower()]


def test_any_password_is_hidden_wherever_it_stands():
    chance = random.Random(11)
    for _ in range(2000):
        runs, secret = password(chance)
        around = chance.choice(["{}", "see `{}` now", "a\n{!r}\nb", "http://x.example/a {} b"])
        assert leaks(runs, redact(around.format(f"https://ci:{secret}@x.example/simple"))) == []


@pytest.mark.parametrize(
    "text",
    [
        "http://127.0.0.1:8080/simple and ada@x.example",
        "at http://x.example:80.",
        "git+https://x.example/ours.git@v1",
        "file:///home/ada@corp/x",
        "http://[::1]:80/x",
    ],
)
def test_an_address_without_a_login_is_left_alone(text):
    assert redact(text) == text


@given(st.text(st.characters(codec="utf-8"), min_size=1))
def test_an_escaped_password_reaches_the_server_as_it_is(secret):
    address = checked(f"https://ci:{quote(secret, safe='')}@x.example/feed@Local/simple", "x")
    url, login = split_login(address)
    assert url == "https://x.example/feed@Local/simple"
    assert base64.b64decode(login.removeprefix("Basic ")).decode() == f"ci:{secret}"


def test_a_slash_in_a_password_gets_the_hint_to_escape_it(index):
    address = index.url.replace("//", "//ci:s3cr/3t@") + "/simple"
    error = envgen("make", *LINUX, env={"PIP_INDEX_URL": address}, expect=2).err
    assert ("%2F" in error, "s3cr" in error) == (True, False)


def everything_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "given" not in path.parts)
    return "".join(path.read_bytes().decode("latin-1") + path.name for path in files)


SETTINGS = {
    "PIP_INDEX_URL": "simple",
    "PIP_EXTRA_INDEX_URL": "simple",
    "PIP_FIND_LINKS": "simple/six/",
    "PIP_PROXY": "",
    "UV_DEFAULT_INDEX": "simple",
    "UV_INDEX": "simple",
    "ENVGEN_CONDA_CHANNEL": "conda-forge",
    "CONDA_CHANNEL_ALIAS": "",
}


@pytest.mark.exhaustive
@pytest.mark.parametrize("variable", SETTINGS)
@pytest.mark.parametrize("escaped", [True, False])
def test_a_password_in_a_setting_is_in_no_output_bundle_or_cache(index, alone, variable, escaped):
    runs, secret = password(random.Random(f"{variable}{escaped}"))
    login = f"//ci:{quote(secret, safe='') if escaped else secret}@"
    env = {variable: f"{index.url.replace('//', login)}/{SETTINGS[variable]}"}
    if variable == "CONDA_CHANNEL_ALIAS":
        env["ENVGEN_CONDA_CHANNEL"] = None
    outcome = envgen("make", *LINUX, "--verbose", "--json", env=env, expect=None)
    assert outcome.code == 0 or (not escaped and outcome.code in (2, 4))
    as_sent = base64.b64encode(f"ci:{secret}".encode()).decode()[4:20]
    assert leaks([*runs, as_sent], outcome.out + outcome.err + everything_in(alone.parent)) == []


def test_a_token_in_a_channels_path_is_sent_and_not_kept(index, alone):
    index.token = "/t/tk-0123456789abcdef"
    envgen("make", *LINUX, env={"ENVGEN_CONDA_CHANNEL": f"{index.url}{index.token}/conda-forge"})
    assert f"{index.token}/conda-forge/noarch/repodata.json" in index.requests
    # This stand-in also puts the token in its pip pages' links, which uv keeps as it got them.
    shutil.rmtree(alone.parent / "home/.cache/uv")
    assert "0123456789abcdef" not in everything_in(alone.parent)


class Everything(api.Reporter):
    def __init__(self):
        self.said = []
        self.notice = self.warning = self.step = self.said.append


def test_a_password_in_a_file_or_an_option_is_in_no_message(alone):
    chance, here = random.Random(12), {"gpu": "T4", "os": "linux"}
    (alone / "b").mkdir()
    files = {
        "requirements.txt": ["--extra-index-url {}\nsix", "-i {}\nsix", "x @ {}\nsix", "x y {}"],
        "environment.yml": ["channels:\n- {}\ndependencies: [six]", "dependencies:\n- {}::six"],
        "b/envgen.yml": ["add: {}", "{}: 1", "os: {}", "gpu: {}", "format: {}"],
    }
    for _ in range(25):
        runs, secret = password(chance, AWKWARD.replace(" ", ""))
        address, reporter = f"https://ci:{secret}@x.example/simple", Everything()
        attempts = [{"target": api.Target(**{**here, k: address})} for k in ("gpu", "os", "add")]
        for name, forms in files.items():
            (alone / name).write_text(chance.choice(forms).format(address))
            source = {"bundle": "b"} if "/" in name else {"from_files": [name]}
            attempts.append({"target": api.Target(**here), **source})
        for attempt in attempts:
            try:
                api.plan(**attempt, reporter=reporter)
            except api.EnvgenError as error:
                reporter.said.append(str(error))
        log = f"Looking in indexes: {address} ERROR: No matching distribution found for tensorflow"
        assert leaks(runs, repr([reporter.said, api.diagnose(text=log)])) == [], reporter.said


def test_a_password_in_a_misplaced_argument_is_not_echoed():
    outcome = envgen("stacks", "https://ci:hunter2@x.example", "--json", expect=2)
    assert "hunter2" not in outcome.out + outcome.err
