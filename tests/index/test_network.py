import shutil
import ssl
import sys

import pytest

import envgen as api
from envgen.base.network import read_network
from envgen.catalog.platforms import platform_of
from envgen.solve.conda import CondaRequest, install_conda, solve_conda
from tests.support.indexes import Index, stock
from tests.support.running import LINUX, contents, envgen, pins, run

NO_VARIABLES = dict.fromkeys(["PIP_INDEX_URL", "PIP_CONFIG_FILE", "ENVGEN_CONDA_CHANNEL"])


def settle(alone, files):
    for name, text in files.items():
        path = alone.parent / "home" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


@pytest.mark.parametrize(
    "files",
    [
        {
            ".config/pip/pip.conf": "[global]\nindex-url = {url}/simple\n",
            ".condarc": "channel_alias: {url}\n",
        },
        {
            ".config/uv/uv.toml": '[[index]]\nname = "us"\nurl = "{url}/simple"\ndefault = true\n',
            ".condarc": "custom_channels:\n  conda-forge: {url}/\n",
        },
        {
            "../uv.toml": 'index-url = "{url}/simple"\n',
            "../work/pyproject.toml": "[project]\nname = 'ours'\n",
            ".conda/condarc.d/mirror.yml": "channel_alias: {url}\n",
        },
        {
            ".pip/pip.conf": "[install]\nindex_url = {url}/simple\n",
            ".mambarc": "mirrored_channels:\n  conda-forge:\n    - {url}/conda-forge\n",
        },
    ],
)
def test_existing_settings_choose_the_indexes(index, alone, bundle, files):
    settle(alone, {name: text.format(url=index.url) for name, text in files.items()})
    envgen("make", *LINUX, env=NO_VARIABLES)
    assert pins(bundle / "requirements.txt")["keras"] == "3.12.0"
    assert "python=3.13.1=0" in (bundle / "environment.yml").read_text()


def logged_in(index, login):
    url = index.url.replace("://", f"://{login}@")
    return {"PIP_INDEX_URL": f"{url}/simple", "ENVGEN_CONDA_CHANNEL": f"{url}/conda-forge"}


def test_credentials_stay_out_and_the_mirror_appears_only_where_it_must(index, bundle):
    index.login = "ada:s3cret"
    outcome = envgen("make", *LINUX, env=logged_in(index, index.login))
    files = contents(bundle)
    assert not any(b"s3cret" in data for data in files.values())
    assert "s3cret" not in outcome.out + outcome.err
    assert [name for name, data in files.items() if b"127.0.0.1" in data] == [
        "conda-lock.yml",
        "envgen-lock.json",
    ]
    assert f"{index.url}/conda-forge".encode() not in files["conda-lock.yml"]
    assert "names your own package index" in outcome.err


@pytest.mark.parametrize("variable", ["PIP_INDEX_URL", "ENVGEN_CONDA_CHANNEL"])
def test_a_refused_password_is_reported_and_not_shown(index, variable):
    index.login = "ada:s3cret"
    env = {**logged_in(index, index.login), variable: logged_in(index, "ada:wr0ng")[variable]}
    error = envgen("make", *LINUX, env=env, expect=4).err
    assert "401" in error
    assert "wr0ng" not in error


def test_an_extra_index_supplies_private_packages(index, bundle):
    private = Index()
    private.add("ours", "1.0")
    envgen("make", *LINUX, "--add", "ours", env={"PIP_EXTRA_INDEX_URL": f"{private.url}/simple"})
    private.close()
    assert pins(bundle / "requirements.txt")["ours"] == "1.0"


def test_uv_settings_that_would_change_the_solution_are_ignored(index, bundle):
    envgen("make", *LINUX, env={"UV_RESOLUTION": "lowest", "UV_EXCLUDE_NEWER": "2001-01-01"})
    assert pins(bundle / "requirements.txt")["numpy"] == "2.2.0"


def test_proxies_from_pip_and_conda_settings_are_used(index, alone):
    behind = Index()
    behind.close()
    pip = f"[global]\nindex-url = {behind.url}/simple\nproxy = {index.url}\n"
    conda = f"channel_alias: {behind.url}\nproxy_servers:\n  http: {index.url}\n"
    settle(alone, {".config/pip/pip.conf": pip, ".condarc": conda})
    envgen("make", *LINUX, env=NO_VARIABLES)
    assert f"{behind.url}/simple/tensorflow/" in index.requests
    assert f"{behind.url}/conda-forge/noarch/repodata.json" in index.requests


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_a_company_certificate_is_trusted_when_settings_name_it(alone):
    new = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1"]
    run(*new, "-subj", "/CN=Company", "-keyout", "ca.key", "-out", "ca.pem")
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-keyout", "host.key", "-out", "host.pem"]
    run(*new, "-subj", "/CN=host", *leaf, *signed)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("host.pem", "host.key")
    index = stock(Index(tls))
    pip, conda = f"[global]\nindex-url = {index.url}/simple\n", f"channel_alias: {index.url}\n"
    settle(alone, {".config/pip/pip.conf": pip, ".condarc": conda})
    assert "Its certificate is not" in envgen("make", *LINUX, env=NO_VARIABLES, expect=4).err
    pip, conda = f"{pip}cert = {alone}/ca.pem\n", f"{conda}ssl_verify: {alone}/ca.pem\n"
    settle(alone, {".config/pip/pip.conf": pip, ".condarc": conda})
    envgen("make", *LINUX, env=NO_VARIABLES)
    index.close()


def test_an_index_without_upload_times_is_used_with_a_warning(index, bundle):
    index.dated = False
    assert "no upload times" in envgen("make", *LINUX).err
    assert pins(bundle / "requirements.txt")["tensorflow"] == "2.22.0"


def test_offline_solves_from_the_cache_or_says_that_it_cannot(index, alone):
    assert "without --offline" in envgen("make", *LINUX, "--offline", expect=4).err
    envgen("make", *LINUX)
    index.requests.clear()
    envgen("make", *LINUX, "--offline", "--out", "again")
    assert contents(alone / "again") == contents(alone / "gpu-env")
    assert "without --offline" in envgen("make", "--add", "tqdm", "--offline", expect=4).err
    assert index.requests == []


def test_a_named_pip_file_takes_the_place_of_the_users(alone, monkeypatch):
    files = {".config/pip/pip.conf": "[global]\nextra-index-url = http://127.0.0.1:1/\n", "own": ""}
    settle(alone, files)
    for name, is_read in (("own", False), ("absent", True)):
        monkeypatch.setenv("PIP_CONFIG_FILE", str(alone.parent / "home" / name))
        assert ("http://127.0.0.1:1/" in read_network().pip_indexes) == is_read


@pytest.mark.slow
def test_stock_conda_reads_a_bundle_behind_a_mirror_of_conda_forge_alone(tmp_path, request):
    network, linux = read_network(), platform_of("linux")
    layer = solve_conda(CondaRequest(linux, ("conda",), glibc="2.28"), network)
    install_conda(layer.packages, linux, tmp_path / "conda", network)
    index = request.getfixturevalue("index")
    envgen("make", *LINUX)
    create = ("env", "create", "--dry-run", "-f", "gpu-env/environment.yml")
    run(tmp_path / "conda/bin/conda", *create, env={"CONDA_CHANNEL_ALIAS": index.url})
    assert {path.split("/")[1] for path in index.requests} == {"conda-forge", "files", "simple"}


def test_a_run_reads_the_channel_once_and_the_next_reads_it_afresh(index, bundle):
    def readings():
        return index.requests.count("/conda-forge/linux-64/repodata.json")

    # pip and conda differ on setuptools at first, so conda solves more than once.
    index.add("fussy", "1.0", ["setuptools>=75"])
    index.add_conda("noarch", "setuptools", "75.0.0", ["python"], noarch="python", timestamp=1)
    target = api.Target(gpu="T4", os="linux", add=("fussy",))
    api.make(target)
    assert readings() == 1
    index.add_conda("linux-64", "python", "3.13.2")
    api.make(target, "another")
    assert readings() == 2
    assert "python=3.13.2" in (bundle.with_name("another") / "environment.yml").read_text()


REFUSED_TWICE = """
import contextlib, os, envgen
for keys in ({"os": "windows", "keras": "3"}, {"os": "linux", "add": ("absent",)}):
    with contextlib.suppress(envgen.NoFitError):
        envgen.make(envgen.Target(gpu="T4", **keys))
os.waitpid(-1, os.WNOHANG)
"""


def test_no_solver_outlives_a_run_that_is_refused(index):
    assert "ChildProcessError" in run(sys.executable, "-c", REFUSED_TWICE, expect=1).err
