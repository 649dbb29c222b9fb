"""The index, mirror, proxy and certificate settings that the user has for pip, uv and conda."""

from __future__ import annotations

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from envgen.base import networksettings as files
from envgen.base.addresses import checked, local_path, split_login
from envgen.base.data import read_matrix
from envgen.base.folders import user_path
from envgen.base.networksettings import Setting, mapping, variable, words
from envgen.errors import keep_secret, tokens_in

CHANNEL = "conda-forge"
# uv variables that say how to reach an index. The others could change what is solved.
_UV_TRANSPORT = ("UV_CACHE_DIR", "UV_NO_CACHE", "UV_HTTP_", "UV_CONCURRENT_", "UV_CREDENTIALS_DIR")


@dataclass(frozen=True)
class Network:
    # The addresses of uv's indexes may start with `NAME=`.
    index: str | None = None
    no_index: bool = False
    # uv takes a package from the first of these that has it; pip takes the best from any.
    uv_indexes: tuple[str, ...] = ()
    pip_indexes: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    # Each of those addresses, and the conda channel's, with the variable or file that set it.
    set_in: tuple[tuple[str, str], ...] = ()
    # More addresses that hold logins. No package is looked for at them.
    logins: tuple[str, ...] = ()
    insecure_hosts: tuple[str, ...] = ()
    pip_proxy: str | None = None
    pip_certificates: str | None = None
    client_certificate: str | None = None
    uses_keyring: bool = False
    channel: str | None = None
    # An Authorization header, for a login that an address cannot hold.
    channel_authorization: str | None = None
    conda_proxy: str | None = None
    conda_certificates: str | None = None
    conda_insecure: bool = False
    uv_cache: str | None = None
    link_mode: str | None = None
    conda_cache: str | None = None
    # Seconds of silence after which to give up on a server. None leaves it to each kind of request.
    timeout: int | None = None
    # How many requests one uv may have open. None leaves it to uv.
    connections: int | None = None
    offline: bool = False

    def uv_variables(self, *, folders: bool = False) -> dict[str, str | None]:
        """uv's environment. Addresses travel here, as a command line would show credentials.

        Extra folders on this machine are left out unless asked for: no teammate can reach them.
        """

        def wanted(addresses: Iterable[str]) -> list[str]:
            return [a for a in addresses if folders or self.no_index or not local_path(a)]

        extras = wanted(self.pip_indexes)
        variables: dict[str, str | None] = {
            name: None
            for name in os.environ
            if name.startswith("UV_")
            and not name.startswith(_UV_TRANSPORT)
            and not name.endswith(("_USERNAME", "_PASSWORD"))
        }
        settings = {
            "UV_DEFAULT_INDEX": self.index,
            "UV_INDEX": " ".join([*self.uv_indexes, *extras]),
            "UV_INDEX_STRATEGY": "unsafe-best-match" if extras and not self.uv_indexes else None,
            "UV_FIND_LINKS": ",".join(wanted(self.find_links)),
            "UV_INSECURE_HOST": " ".join(self.insecure_hosts),
            "UV_KEYRING_PROVIDER": "subprocess" if self.uses_keyring else None,
            "SSL_CLIENT_CERT": self.client_certificate,
            "UV_CACHE_DIR": self.uv_cache,
            "UV_LINK_MODE": self.link_mode,
            "UV_HTTP_TIMEOUT": str(self.timeout or ""),
            "UV_CONCURRENT_DOWNLOADS": os.environ.get("UV_CONCURRENT_DOWNLOADS")
            or str(self.connections or ""),
            "UV_OFFLINE": "1" if self.offline else None,
            "UV_SYSTEM_CERTS": "1",
            "UV_PYTHON_DOWNLOADS": "never",
        }
        variables.update({name: value for name, value in settings.items() if value})
        return variables | _transport(self.pip_proxy, self.pip_certificates)

    def conda_variables(self) -> dict[str, str]:
        return _transport(self.conda_proxy, self.conda_certificates)

    @property
    def addresses(self) -> list[tuple[str | None, str]]:
        """The user's own indexes and find-links, each after the name that uv knows it by."""
        own = (self.index, *self.uv_indexes, *self.pip_indexes, *self.find_links)
        return [split_name(address) for address in own if address]

    def is_mirror_address(self, url: str) -> bool:
        """Whether a file's address belongs to one of the user's own indexes."""
        hosts = {urlsplit(address).hostname for _, address in self.addresses} - {None}
        return urlsplit(url).hostname in hosts


def split_name(index: str) -> tuple[str | None, str]:
    """uv's `NAME=URL`."""
    named = re.fullmatch(r"(?s)([\w.-]+)=(.+)", index)
    return (named[1], named[2]) if named else (None, index)


def read_network(*, offline: bool = False) -> Network:
    """uv's settings win over pip's, and variables over files, as in those tools."""
    pip, uv_files = defaultdict(Setting, files.pip_settings()), files.uv_settings()
    uv, conda = defaultdict(Setting, uv_files.single), files.conda_settings()
    set_in: list[tuple[str, str]] = []

    def addresses(*settings: Setting) -> tuple[str, ...]:
        found = [(_address(each), each.place) for each in settings if each.value]
        set_in.extend((split_login(split_name(address)[1])[0], place) for address, place in found)
        return tuple(address for address, _ in found)

    def first(*settings: Setting) -> str | None:
        return next((addresses(each)[0] for each in settings if each.value), None)

    links = (*uv_files.find_links, *words(pip["find-links"]))
    channel = first(variable("ENVGEN_CONDA_CHANNEL"), Setting(_conda_mirror(conda), ".condarc"))
    channel, authorization = files.mamba_login(channel) if channel else (None, None)
    verify = os.path.expandvars(str(conda.get("ssl_verify", "")))
    bundles = (_existing(os.environ.get(name)) for name in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"))
    authorities = next(filter(None, bundles), None)
    proxies = mapping(conda.get("proxy_servers"))
    conda_proxy = os.path.expandvars(str(proxies.get("https") or proxies.get("http") or ""))
    keyring = uv["keyring-provider"].value or pip["keyring-provider"].value
    return Network(
        index=first(uv["index-url"], pip["index-url"]),
        no_index=_is_on(uv["no-index"]) or _is_on(pip["no-index"]),
        uv_indexes=addresses(*filter(_is_open, uv_files.indexes)),
        pip_indexes=addresses(*filter(_is_open, words(pip["extra-index-url"]))),
        find_links=tuple(
            str(local_path(link) or link)
            for link in addresses(*links)
            if not (folder := local_path(link)) or folder.exists()
        ),
        set_in=tuple(set_in),
        insecure_hosts=(*uv_files.insecure_hosts, *pip["trusted-host"].value.split()),
        pip_proxy=_proxy(pip["proxy"]),
        pip_certificates=_existing(pip["cert"].value) or authorities,
        client_certificate=_existing(variable("SSL_CLIENT_CERT").value or pip["client-cert"].value),
        uses_keyring=keyring in ("subprocess", "import"),
        channel=channel,
        channel_authorization=authorization,
        conda_proxy=_proxy(Setting(conda_proxy, ".condarc")),
        conda_certificates=_existing(verify) or authorities,
        conda_insecure=verify.lower() in ("false", "no", "off"),
        uv_cache=str(user_path(cache).absolute()) if (cache := uv["cache-dir"].value) else None,
        link_mode=uv["link-mode"].value or None,
        timeout=_seconds(variable("UV_HTTP_TIMEOUT"), pip["timeout"], pip["default-timeout"]),
        offline=offline,
    )


def _address(setting: Setting) -> str:
    name, address = split_name(setting.value.strip())
    if "://" not in address:
        address = user_path(address).absolute().as_uri()
    address = checked(address, setting.place)
    if not local_path(address):
        keep_secret(tokens_in(urlsplit(address).path))
    return f"{name}={address}" if name else address


def _is_open(index: Setting) -> bool:
    server = re.split("[:/]", index.value.partition("://")[2].rpartition("@")[2])[0]
    return not server.endswith(tuple(read_matrix("indexes.toml", dict[str, list[str]])["retired"]))


def _is_on(setting: Setting) -> bool:
    return setting.value.lower() in ("1", "true", "yes", "on")


def _seconds(*settings: Setting) -> int | None:
    given = (each.value for each in settings if re.fullmatch(r"\d+(\.\d*)?", each.value))
    return math.ceil(float(next(given, "0"))) or None


def _proxy(setting: Setting) -> str | None:
    """pip takes one without a scheme."""
    text = setting.value
    return checked(text if "://" in text else f"http://{text}", setting.place) if text else None


def _transport(proxy: str | None, certificates: str | None) -> dict[str, str]:
    variables = {"SSL_CERT_FILE": certificates} if certificates else {}
    if proxy:
        names = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
        variables.update(dict.fromkeys(names, proxy))
    return variables


def _existing(path: str | None) -> str | None:
    file: Path | None = user_path(path) if path else None
    return str(file.absolute()) if file and file.is_file() else None


def _conda_mirror(settings: dict[str, Any]) -> str:
    """Where the user's conda would look for conda-forge, if not at its public address."""
    listed = [
        *(mapping(settings.get("mirrored_channels")).get(CHANNEL) or []),
        *(mapping(settings.get("custom_multichannels")).get(CHANNEL) or []),
        *(c for c in settings.get("channels") or [] if str(c).rstrip("/").endswith(f"/{CHANNEL}")),
    ]
    root = mapping(settings.get("custom_channels")).get(CHANNEL) or settings.get("channel_alias")
    expanded = (os.path.expandvars(str(a)) for a in [*listed, f"{str(root).rstrip('/')}/{CHANNEL}"])
    return next((address for address in expanded if "://" in address), "")
