"""What is read of pip's, uv's and conda's settings. No server is asked."""

import pytest

from envgen.base.network import read_network
from envgen.errors import redact

MIRROR = "https://mirror.example/conda-forge"


@pytest.fixture
def settle(alone):
    def settle(files):
        for name, text in files.items():
            path = alone.parent / "home" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    return settle


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (f"channels: [{MIRROR}]", "channels: [bioconda]"),
        ("custom_channels: {conda-forge: 'https://mirror.example'}", "custom_channels: {a: b}"),
    ],
)
def test_condas_files_are_merged(settle, earlier, later):
    settle({".conda/condarc": earlier, ".condarc": later})
    assert read_network().channel == MIRROR


def test_condas_variables_are_read_and_expanded(settle, alone, monkeypatch):
    condarc = (
        "proxy_servers: {https: 'http://${WHO}:${PASS}@proxy.example'}\nssl_verify: $HOME/ca.pem"
    )
    settle({".condarc": condarc, "ca.pem": ""})
    for name, value in {"WHO": "ada", "PASS": "pw", "CONDA_CHANNELS": f"a,{MIRROR}"}.items():
        monkeypatch.setenv(name, value)
    network = read_network()
    assert (network.channel, network.conda_proxy) == (MIRROR, "http://ada:pw@proxy.example")
    assert network.conda_certificates == str(alone.parent / "home/ca.pem")


def test_settings_for_reaching_an_index_are_passed_to_uv(settle, monkeypatch):
    uv = 'link-mode = "copy"\nkeyring-provider = "subprocess"\n'
    settle({".config/uv/uv.toml": uv, ".config/pip/pip.conf": "[global]\ntimeout = 44.5\n"})
    monkeypatch.delenv("PIP_CONFIG_FILE")
    variables = read_network().uv_variables()
    names = ("UV_LINK_MODE", "UV_KEYRING_PROVIDER", "UV_HTTP_TIMEOUT")
    assert [variables[name] for name in names] == ["copy", "subprocess", "45"]


def test_a_project_chooses_neither_the_cache_nor_a_keyring(alone):
    (alone / "uv.toml").write_text('cache-dir = "ours"\nkeyring-provider = "subprocess"\n')
    assert (read_network().uv_cache, read_network().uses_keyring) == (None, False)


def test_only_a_retired_index_is_passed_over(alone, monkeypatch):
    kept = "https://lab.example/a.ngc.nvidia.com"
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"https://any.ngc.nvidia.com {kept}")
    assert read_network().pip_indexes == (kept,)


@pytest.mark.parametrize(
    "token", ["Zx81kQp7LmN2", "tok-abcdef123456", "0f3a9c1b7d2e4f60", "xkQpLmNzRtYw", "SECRET"]
)
def test_a_token_in_an_indexs_path_is_hidden(token):
    for text in (
        f"https://x.example/{token}/lab/python/simple/six/",
        f"-f http://x.example/{token}/",
    ):
        assert token not in redact(text)


@pytest.mark.parametrize(
    "address",
    [
        "https://x.example/api/v4/projects/1234/packages/pypi/simple",
        "https://x.example/artifactory/api/pypi/pypi-remote/simple",
        "https://x.example/root/lab_group/+simple/",
        "git+https://x.example/owner/repo@v1",
        "git+ssh://git@x.example/owner/repo.git@main",
    ],
)
def test_an_ordinary_address_is_shown_whole(address):
    assert redact(address) == address
