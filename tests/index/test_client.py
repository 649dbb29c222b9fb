"""However the index is reached, uv and envgen's own client read the same, or the solve stops."""

import base64
import os
import shutil
import ssl

import pytest

from envgen.base import process
from envgen.base.network import read_network
from envgen.base.uv import UV
from envgen.errors import ToolError
from envgen.index.releases import PackageIndex
from tests.index.solving import another_index, solve, versions
from tests.support.indexes import Index
from tests.support.running import LINUX, envgen, pins, run

EXPECTED = {"old": "1.0", "six": "1.16.0"}
KEYRING = '#!/bin/sh\n[ "$3" = ada ] && echo s3cret\n'


@pytest.fixture
def old(index):
    """It has no wheel, so both uv and envgen's own client must read the index."""
    index.add_source("old", "1.0", requires=["six"])
    return index


def log_in(way, index, home, monkeypatch):
    index.login, url = "ada:s3cret", f"{index.url}/simple"
    if way == "address":
        monkeypatch.setenv("PIP_INDEX_URL", url.replace("//", "//ada:s3cret@"))
    elif way == "netrc":
        (home / ".netrc").write_text("machine 127.0.0.1 login ada password s3cret\n")
    elif way == "variables":
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"lab={url}")
        monkeypatch.setenv("UV_INDEX_LAB_USERNAME", "ada")
        monkeypatch.setenv("UV_INDEX_LAB_PASSWORD", "s3cret")
    elif way == "uv auth":
        run(UV, "auth", "login", index.url, "--username=ada", "--password=s3cret")
    else:
        (home / "keyring").write_text(KEYRING)
        (home / "keyring").chmod(0o755)
        monkeypatch.setenv("PATH", f"{home}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setenv("PIP_INDEX_URL", url.replace("//", "//ada@"))
        monkeypatch.setenv(way, "subprocess")


WAYS = ["address", "netrc", "variables", "uv auth", "UV_KEYRING_PROVIDER", "PIP_KEYRING_PROVIDER"]


@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_log_in_gives_one_lock(old, alone, monkeypatch, way):
    expected, said = solve("old"), []
    shutil.rmtree(alone.parent / "home/.cache")
    log_in(way, old, alone.parent / "home", monkeypatch)
    monkeypatch.setattr(process, "_watchers", [said.append])
    assert solve("old") == expected
    assert "s3cret" not in "".join(said)


def test_what_a_package_forgot_to_declare_is_found_behind_a_login(
    index, alone, bundle, monkeypatch
):
    code = "import tensorflow\nimport tf_keras\nimport tqdm\n"
    index.add(
        "oldnet",
        "1.0",
        ["tensorflow"],
        files={"oldnet/__init__.py": code},
        uploaded="2026-12-01T00:00:00Z",
    )
    log_in("netrc", index, alone.parent / "home", monkeypatch)
    envgen("make", *LINUX, "--add", "oldnet")
    assert {"tf-keras", "tqdm"} <= set(pins(bundle / "requirements.txt"))


@pytest.mark.parametrize("fault", ["redirect", "busy"])
def test_a_redirect_or_one_429_gives_the_same_lock(old, fault):
    old.html, old.fault, old.faulty = True, fault, "/simple/old"
    found = solve("old")
    assert versions(found) == EXPECTED
    folder = "/moved/files" if fault == "redirect" else "/files"
    assert found["old"].files[0].url == f"{old.url}{folder}/old-1.0.tar.gz"
    assert found["six"].files[0].size == len(old.wheels["six-1.16.0-py3-none-any.whl"][1])


@pytest.mark.parametrize("faulty", ["/simple/old", "/files/old"])
@pytest.mark.parametrize("fault", ["error", "cut", "login"])
def test_what_stays_unreadable_stops_the_solve(old, fault, faulty):
    old.fault, old.faulty = fault, faulty
    with pytest.raises(ToolError):
        solve("old")


def test_a_login_goes_to_no_other_server(old, monkeypatch):
    with another_index() as other:
        other.add("six", "1.0")
        other.login = "ada:s3cret"
        monkeypatch.setenv("PIP_INDEX_URL", f"{old.url}/simple".replace("//", "//ada:s3cret@"))
        with pytest.raises(ToolError, match="refused access"):
            PackageIndex(read_network()).on(f"{other.url}/simple", "six")


def test_a_dead_extra_index_is_named_with_its_file(old, alone, monkeypatch):
    with another_index() as dead:
        (alone / "pip.conf").write_text(f"[global]\nextra-index-url = {dead.url}/simple\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(alone / "pip.conf"))
    with pytest.raises(ToolError, match=f"set in {alone}/pip.conf"):
        solve("six")


def test_a_large_wheel_is_read_in_pieces(index):
    filler = base64.b64encode(os.urandom(2**21)).decode()
    index.add("large", "1.0", ["six"], files={"large/data": filler})
    index.ranges = True
    projects = PackageIndex(read_network())
    assert projects.metadata(projects.get("large").files[0]).requires == ("six",)
    assert index.bytes_sent < 2**20


@pytest.fixture
def company(alone):
    """An authority with no key usage, a server's certificate from it, and a client's."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make a certificate")
    new = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
    ]
    run(*new, "-subj", "/CN=Company", "-keyout", "ca.key", "-out", "ca.pem")
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    for name in ("host", "ada"):
        signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-keyout", "key", "-out", "pem"]
        run(*new, "-subj", f"/CN={name}", *leaf, *signed)
        (alone / f"{name}.pem").write_text(
            (alone / "pem").read_text() + (alone / "key").read_text()
        )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("host.pem")
    tls.load_verify_locations("ca.pem")
    return tls


@pytest.mark.parametrize(
    ("wants_ours", "settings", "complaint"),
    [
        (False, {"PIP_TRUSTED_HOST": "127.0.0.1"}, "Its certificate is not"),
        (False, {"SSL_CERT_FILE": "ca.pem"}, "Its certificate is not"),
        (True, {"PIP_CLIENT_CERT": "ada.pem"}, "cannot read the package index"),
    ],
)
def test_trust_and_client_certificates(company, monkeypatch, wants_ours, settings, complaint):
    for name in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.delenv(name, raising=False)
    if wants_ours:
        company.verify_mode = ssl.CERT_REQUIRED
        monkeypatch.setenv("PIP_CERT", "ca.pem")
    index = Index(company)
    index.add_source("old", "1.0", requires=["six"])
    index.add("six", "1.16.0")
    monkeypatch.setenv("PIP_INDEX_URL", f"{index.url}/simple")
    with pytest.raises(ToolError, match=complaint):
        solve("old")
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    assert versions(solve("old")) == EXPECTED
    index.close()
