"""The files and variables in which pip, uv and conda keep their settings."""

from __future__ import annotations

import base64
import configparser
import json
import os
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from envgen.base.textfile import read_text
from envgen.base.yamlfile import parse_yaml, read_yaml_text
from envgen.errors import InputError

_UV_VARIABLES = {
    "cache-dir": "UV_CACHE_DIR",
    "keyring-provider": "UV_KEYRING_PROVIDER",
    "link-mode": "UV_LINK_MODE",
    "index-url": "UV_INDEX_URL",
    "default-index": "UV_DEFAULT_INDEX",
}


class Setting(NamedTuple):
    value: str = ""
    # The variable or the file that it was read from.
    place: str = ""


@dataclass
class UvSettings:
    single: dict[str, Setting] = field(default_factory=dict)
    # The first has priority. Each may start with `NAME=`, which ties it to UV_INDEX_NAME_PASSWORD.
    indexes: list[Setting] = field(default_factory=list)
    find_links: list[Setting] = field(default_factory=list)
    insecure_hosts: list[str] = field(default_factory=list)


def words(setting: Setting) -> list[Setting]:
    """Addresses with white space between them. A space before an address's @ is its password's."""
    found = re.findall(r"\S*://(?:(?!://).)*@\S*|\S+", setting.value)
    return [Setting(word, setting.place) for word in found]


def variable(name: str) -> Setting:
    return Setting(os.environ.get(name, ""), name)


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _config_folders(application: str) -> list[Path]:
    """The system's, then the user's."""
    home = Path.home()
    if sys.platform == "win32":
        roots = [os.environ.get(name) for name in ("PROGRAMDATA", "APPDATA")]
    else:
        roots = ["/etc", *(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
        if sys.platform == "darwin":
            roots += ["/Library/Application Support", str(home / "Library/Application Support")]
        roots += [os.environ.get("XDG_CONFIG_HOME") or str(home / ".config")]
    return [Path(root, application) for root in roots if root]


def _readable(paths: Iterable[Path]) -> Iterator[Path]:
    return (path for path in paths if os.access(path, os.R_OK) and path.is_file())


def _pip_files() -> Iterator[Path]:
    windows = sys.platform == "win32"
    name = "pip.ini" if windows else "pip.conf"
    *system, user = _config_folders("pip") or [Path.home()]
    legacy = Path.home() / ("pip" if windows else ".pip")
    system += [] if windows else [Path("/etc")]
    paths = [folder / name for folder in (*system, legacy, user, Path(sys.prefix))]
    if chosen := os.environ.get("PIP_CONFIG_FILE"):
        # A file that exists takes the place of the user's own.
        own = {legacy / name, user / name} if Path(chosen).exists() else set()
        paths = [] if chosen == os.devnull else [*(p for p in paths if p not in own), Path(chosen)]
    return _readable(paths)


def pip_settings() -> dict[str, Setting]:
    sections: dict[str, dict[str, Setting]] = {"global": {}, "install": {}}
    for path in _pip_files():
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read_string(read_text(path), str(path))
        except configparser.Error as error:
            # The parser's own message quotes the line, which may hold a password.
            raise InputError(
                f"pip's settings in {path} cannot be read", hint="`pip config list` shows why"
            ) from error
        for section in filter(parser.has_section, sections):
            for key, value in parser.items(section):
                sections[section][key.replace("_", "-")] = Setting(value, str(path))
    settings = sections["global"] | sections["install"]
    for name, value in os.environ.items():
        if name.startswith("PIP_") and value:
            settings[name[4:].lower().replace("_", "-")] = Setting(value, name)
    return settings


def uv_settings() -> UvSettings:
    settings = UvSettings()
    for path, is_the_users in _uv_files():
        table = _uv_table(path) or {}
        table |= mapping(table.get("pip"))
        if not is_the_users:
            # A cloned project could otherwise bring a cache of unchecked code, or start a program.
            table = {k: v for k, v in table.items() if k not in ("cache-dir", "keyring-provider")}
        _take_uv_table(settings, table, path)
    for key, name in _UV_VARIABLES.items():
        if variable(name).value:
            settings.single[key.replace("default-index", "index-url")] = variable(name)
    settings.indexes[:0] = words(variable("UV_INDEX")) + words(variable("UV_EXTRA_INDEX_URL"))
    links = re.split(r",(?![^/]*@)", variable("UV_FIND_LINKS").value)
    settings.find_links[:0] = [Setting(link, "UV_FIND_LINKS") for link in links if link]
    settings.insecure_hosts += variable("UV_INSECURE_HOST").value.split()
    return settings


def _take_uv_table(settings: UvSettings, table: dict[str, Any], path: Path) -> None:
    def address(text: object, name: object = None) -> Setting:
        """A relative path starts from the file that holds it."""
        whole = str(text) if "://" in str(text) else (path.parent / str(text)).absolute().as_uri()
        return Setting(f"{name}={whole}" if name else whole, str(path))

    for key in table.keys() & {"cache-dir", "keyring-provider", "link-mode", "no-index"}:
        settings.single[key] = Setting(str(table[key]), str(path))
    if "index-url" in table:
        settings.single["index-url"] = address(table["index-url"])
    extra = [address(url) for url in _listed(table.get("extra-index-url"))]
    for index in map(mapping, _listed(table.get("index"))):
        if index.get("explicit") or "url" not in index:
            continue
        if index.get("default"):
            settings.single["index-url"] = address(index["url"], index.get("name"))
        elif index.get("format") == "flat":
            settings.find_links.append(address(index["url"]))
        else:
            extra.append(address(index["url"], index.get("name")))
    settings.indexes[:0] = extra
    settings.find_links += map(address, _listed(table.get("find-links")))
    settings.insecure_hosts += map(str, _listed(table.get("allow-insecure-host")))


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _uv_files() -> list[tuple[Path, bool]]:
    """The most specific last, each with whether it is the user's own and not a project's."""
    if os.environ.get("UV_NO_CONFIG", "0").lower() not in ("0", "false", ""):
        return []
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [(path, True) for path in _readable([Path(chosen)])]
    files = [(path, True) for path in _readable(f / "uv.toml" for f in _config_folders("uv"))]
    nearby = (Path.cwd(), *Path.cwd().parents)
    for path in _readable(f / name for f in nearby for name in ("uv.toml", "pyproject.toml")):
        if _uv_table(path) is not None:
            return [*files, (path, False)]
    return files


def _uv_table(path: Path) -> dict[str, Any] | None:
    """None for a pyproject.toml that says nothing to uv, which then looks further up."""
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        if path.name == "pyproject.toml":
            return None
        raise InputError(f"{path}: not valid TOML: {error}", hint="correct it") from error
    if path.name != "pyproject.toml":
        return table
    tools = mapping(table.get("tool"))
    return mapping(tools["uv"]) if "uv" in tools else None


def _conda_files(folders: Iterable[Path]) -> list[Path]:
    """In the order that conda and mamba read them: a later one wins."""
    return [
        file
        for folder in folders
        for name in (
            ".condarc",
            "condarc",
            "condarc.d/*.y*ml",
            ".mambarc",
            "mambarc",
            "mambarc.d/*.y*ml",
        )
        for file in sorted(folder.glob(name))
    ]


def conda_settings() -> dict[str, Any]:
    home, given = Path.home(), os.environ.get
    roots = [Path(exe).parent.parent for exe in [given("CONDA_EXE")] if exe]
    roots += [Path(root) for root in map(given, ("CONDA_ROOT", "MAMBA_ROOT_PREFIX")) if root]
    system = [] if sys.platform == "win32" else [Path("/var/lib/conda")]
    *shared, own = _config_folders("conda") or [home / ".conda"]
    paths = [*_conda_files([*shared, *system, *roots, own, home / ".conda"]), home / ".condarc"]
    paths += [*_conda_files([*_config_folders("mamba")[-1:], home / ".mamba"]), home / ".mambarc"]
    paths += _conda_files(Path(active) for active in [given("CONDA_PREFIX")] if active)
    for chosen in (Path(path) for path in (given("CONDARC"), given("MAMBARC")) if path):
        paths += [chosen, *sorted(chosen.glob("*.y*ml"))]
    settings: dict[str, Any] = {}
    for path in _readable(paths):
        _merge(settings, mapping(parse_yaml(read_yaml_text(path), str(path)).plain()))
    for key in ("channel_alias", "ssl_verify", "channels"):
        if value := given(f"CONDA_{key.upper()}") or given(f"MAMBA_{key.upper()}"):
            _merge(settings, {key: re.split(r"\s*,\s*", value) if key == "channels" else value})
    return settings


def _merge(settings: dict[str, Any], later: dict[str, Any]) -> None:
    """As conda does: lists and maps are joined, with the later file's entries first."""
    for key, value in later.items():
        earlier = settings.get(key)
        if isinstance(value, list) and isinstance(earlier, list):
            settings[key] = value + earlier
        elif isinstance(value, dict) and isinstance(earlier, dict):
            settings[key] = earlier | value
        elif value is not None:
            settings[key] = value


def mamba_login(channel: str) -> tuple[str, str | None]:
    """The channel's address and Authorization header, as `micromamba auth login` has them."""
    scheme, _, rest = channel.partition("://")
    host, _, path = rest.partition("/")
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = mapping(json.loads((Path.home() / ".mamba/auth/authentication.json").read_bytes()))
        places = [place for place in stored if f"{rest}/".startswith(f"{place.rstrip('/')}/")]
        entry = stored[max(places, key=len)]
        if entry["type"] == "CondaToken":
            return f"{scheme}://{host}/t/{entry['token']}/{path}", None
        if entry["type"] == "BearerToken":
            return channel, f"Bearer {entry['token']}"
        password = quote(base64.b64decode(entry["password"]), safe="")
        return f"{scheme}://{quote(entry['user'], safe='')}:{password}@{rest}", None
    return channel, None
