"""The login for an address, from the places where uv and pip look for one."""

from __future__ import annotations

import base64
import os
import re
import shutil
import sys
import threading
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from requests.utils import get_netrc_auth

from envgen.base import process
from envgen.base.addresses import split_login

_KEYRING_SECONDS = 60


@dataclass(frozen=True)
class _Known:
    address: str
    user: str | None
    # None where only the user's name is known.
    authorization: str | None


class Logins:
    """A login is only ever sent to the server that it was given for."""

    def __init__(self, indexes: Iterable[tuple[str | None, str]], *, uses_keyring: bool) -> None:
        """Each index comes after its name, which ties it to UV_INDEX_NAME_PASSWORD."""
        self._indexes = [_known(name, address) for name, address in indexes]
        self._stored = _stored_by_uv()
        self._uses_keyring = uses_keyring
        self._from_keyring: dict[str, str | None] = {}
        self._asking = threading.Lock()

    def authorization(self, url: str) -> str | None:
        given = (known.authorization for known in _closest(self._indexes, url))
        if found := split_login(url)[1] or next(filter(None, given), None):
            return found
        if in_netrc := get_netrc_auth(url):
            return _basic(*in_netrc)
        stored = (known.authorization for known in _closest(self._stored, url))
        if found := next(stored, None) or self._from_keyring.get(_server(url)):
            return found
        # A token often stands alone in the place of the user's name.
        users = (known.user for known in _closest(self._indexes, url))
        return _basic(user, "") if (user := next(filter(None, users), None)) else None

    def ask_keyring(self, url: str) -> None:
        """Once for each server, and only after it has refused: a keyring may ask its owner."""
        indexes, server = _closest(self._indexes, url), _server(url)
        with self._asking:
            if self._uses_keyring and indexes and server not in self._from_keyring:
                self._from_keyring[server] = _from_keyring(indexes[0])


def _known(name: str | None, address: str) -> _Known:
    parts, (bare, authorization) = urlsplit(address), split_login(address)
    if parts.password is not None:
        return _Known(bare, None, authorization)
    variable = f"UV_INDEX_{re.sub('[^A-Z0-9]', '_', (name or '').upper())}"
    user = os.environ.get(f"{variable}_USERNAME") or unquote(parts.username or "")
    if (password := os.environ.get(f"{variable}_PASSWORD")) is not None:
        return _Known(bare, user, _basic(user, password))
    return _Known(bare, user or None, None)


def _server(url: str) -> str:
    return "/".join(split_login(url)[0].lower().split("/")[:3])


def _closest(known: Iterable[_Known], url: str) -> list[_Known]:
    """Those on the same server. The one that shares most of the path comes first."""
    bare = split_login(url)[0]
    near = (each for each in known if _server(each.address) == _server(url))
    return sorted(near, key=lambda each: -_in_common(each.address, bare))


def _in_common(one: str, other: str) -> int:
    parts = zip(one.split("/"), other.split("/"), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], parts)))


def _basic(user: str, password: str) -> str:
    return f"Basic {base64.b64encode(os.fsencode(f'{user}:{password}')).decode()}"


def _from_keyring(index: _Known) -> str | None:
    program = shutil.which("keyring")
    for service in (index.address, urlsplit(index.address).netloc) if program else ():
        asked = [str(program), "get", service, index.user or "--mode=creds"]
        result = process.run(asked, timeout=_KEYRING_SECONDS, private=True)
        if result.ok and (lines := result.stdout.splitlines()):
            return _basic(index.user or lines[0], lines[-1])
    return None


def _stored_by_uv() -> list[_Known]:
    """What `uv auth login` has saved."""
    if sys.platform == "win32":
        usual = Path(os.environ.get("APPDATA", ""), "uv", "data", "credentials")
    else:
        usual = Path(
            os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "uv/credentials"
        )
    file = Path(os.environ.get("UV_CREDENTIALS_DIR") or usual, "credentials.toml")
    with suppress(OSError, ValueError, KeyError):
        return [
            _Known(
                entry["service"],
                None,
                f"Bearer {entry['token']}"
                if "token" in entry
                else _basic(entry.get("username", ""), entry.get("password", "")),
            )
            for entry in tomllib.loads(file.read_text(encoding="utf-8"))["credential"]
        ]
    return []
